/* Finds out before a launch which Erlang emulator a command will start. */
#pragma once

#include <stdbool.h>

/*
 * Whether the command is seen to start Erlang, and only emulators that have the JIT. Any other
 * emulator refuses to start with +JPperf, so in doubt the answer is no.
 */
bool erlang_launch_has_jit(char **argv, char **envp);
