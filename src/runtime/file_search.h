/*
 * Finds a process's perf map or jitdump where nothing announces it: among the files that it has
 * open, in the folders that its settings name, in its working directory and in /tmp. Where the user
 * has named a file, only that one counts.
 */
#pragma once

#include "runtime/code_file.h"
#include "runtime/runtime.h"

struct file_search;

/* Notes the folders now, so that the search can go on after the process has gone. */
struct file_search *file_search_create(const struct jit_target *target, enum code_file kind);
void file_search_destroy(struct file_search *search);
DEFINE_SCOPED(file_search, file_search_destroy)

/*
 * Tells it of an executable mapping. Forked workers that share their code, as PHP's do, go on
 * writing to their parent's file, so then an open file counts whatever pid is in its name.
 */
void file_search_mapped(struct file_search *search, const struct process_mapping *mapping);

/*
 * The path in the process's root, or NULL. Files older than the process are passed over. Unless
 * `now` is set, it looks ever more rarely, so it may be called in every poll.
 */
char *file_search_look(struct file_search *search, bool now);
