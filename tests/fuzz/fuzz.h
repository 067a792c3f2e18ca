/* What the fuzz targets share. tests/test_fuzz.py makes their seeds and runs them. */
#pragma once

#include "code/timeline.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory with these bytes. There is one such file. */
const char *fuzz_file(const void *data, size_t size);

/* Runs a command of jitlens, whose words have a space between them, with "-i PATH". */
void fuzz_command(const char *words, const char *path);

/* Runs one of the commands that read a recording; `choice` may be any number. */
void fuzz_view(const char *path, unsigned choice);

/* Works out every body with its bytes and lines, and looks each up again. */
void fuzz_timeline(struct timeline *timeline);
