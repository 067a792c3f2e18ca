#pragma once

#include "base/error.h"

/*
 * An array of int: the ids of our threads as tracepoints have them, which are those of the first
 * pid namespace, whichever we are in.
 */
GArray *own_threads_as_traced(GError **error);
