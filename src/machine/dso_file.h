/* Finds the file of a dso, and makes sure that it is the one that was recorded. */
#pragma once

#include "machine/dso.h"

/* NULL where there is none. It says so where the file has changed and the names go with it. */
struct elf_image *dso_file_open(const struct dso *dso);

/* perf lists the files that have samples, so their symbols can be loaded beside the reading. */
void dso_files_preload(struct dso_set *set, const struct perf_meta *meta);
