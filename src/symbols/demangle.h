#pragma once

/*
 * The source name of a C++ or Rust symbol, without parameters as perf shows it, or NULL for a name
 * that is not mangled. A suffix such as @plt is kept. Free it with g_free().
 */
char *demangle(const char *name);
