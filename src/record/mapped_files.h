/*
 * Keeps hold of the very files that the recorded processes map, whatever happens at their paths.
 *
 * A file without a build id is known by its inode, which stays the same when it is overwritten. So
 * the record of each such mapping is given the file's stamp: see elf_file_stamp().
 */
#pragma once

#include "record/jit_capture.h"

struct mapped_files;

/* `clock` is that of the records. */
struct mapped_files *mapped_files_create(struct machine *machine, struct jit_capture *jit_capture,
					 clockid_t clock);
void mapped_files_destroy(struct mapped_files *files);

/* Takes each record but the samples, before the machine does. It may change the record's bytes. */
void mapped_files_see(struct mapped_files *files, const struct perf_record *record);

/* A new image of a mapping's file. It fails as mapped_elf_find() does. */
struct elf_image *mapped_files_open(struct mapped_files *files, const struct process_handle *handle,
				    const struct mapping *mapping, GError **error);

/* A new descriptor for a held file, or -1. Any thread may ask, with a dso of any machine. */
int mapped_files_descriptor(struct mapped_files *files, const struct dso *dso);

/* For a run without end. Closes the files whose dsos the machine has long forgotten. */
void mapped_files_forget(struct mapped_files *files);
