#pragma once

/*
 * The source name of a C++, Rust or OCaml symbol, without parameters as perf shows it, or NULL for
 * a name that is not mangled. @plt is kept, a version is not. Free it with g_free().
 */
char *demangle(const char *name);
