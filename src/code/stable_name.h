/*
 * Runtimes and libraries put addresses and serial numbers into the names that they generate, and
 * those differ from run to run. A function goes without them, so that two runs can be compared.
 */
#pragma once

#include "base/arena.h"

#include <glib.h>

/* The JVM makes a class for each lambda and method reference, and this is in its name. */
#define LAMBDA_CLASS_MARK "$$Lambda"

/* Where such a class is inlined, this and the function that it stands for follow its name. */
#define LAMBDA_ARROW " -> "

/* "App$$Lambda$2/0x00007f6a24000c48.run()" becomes "App$$Lambda.run()". */
void name_make_stable(GString *name);

/* The same as a copy in `arena`; or `name` itself, where that is stable already. */
const char *name_stable(struct arena *arena, const char *name);
