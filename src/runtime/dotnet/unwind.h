/* Unwinds compiled, precompiled and stub code alike, from its instructions alone. */
#pragma once

#include "unwind/unwinder.h"

code_rule_finder dotnet_code_rule;
