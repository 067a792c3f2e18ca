/* Asks Erlang, PHP, Mono, Ruby's ZJIT and Dolphin for their perf maps or jitdumps. */
#pragma once

#include "runtime/launch.h"

#include <stdbool.h>

void runtime_settings_prepare(struct jit_launch *launch);

/*
 * Whether it is only because of us that a launched runtime names its code, going by the arguments
 * and the environment that it got.
 */
typedef bool runtime_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp);

runtime_setting_is_ours erlang_setting_is_ours;
runtime_setting_is_ours php_setting_is_ours;
runtime_setting_is_ours mono_setting_is_ours;
runtime_setting_is_ours ruby_setting_is_ours;
runtime_setting_is_ours dolphin_setting_is_ours;
