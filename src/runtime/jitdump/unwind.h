/* Unwinds through code that has an unwinding record in its jitdump. */
#pragma once

#include "unwind/unwinder.h"

body_rule_finder jitdump_frame_rule;
