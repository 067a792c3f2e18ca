/* What the fuzz targets share. tests/test_fuzz.py makes their seeds and runs them. */
#pragma once

#include "code/timeline.h"

/* It divides an input that has several parts. */
static const char fuzz_mark[4] = "\xfeJL\xfe";

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory with these bytes. There is one such file. */
const char *fuzz_file(const void *data, size_t size);

/*
 * The same for a recording that is made from these bytes, or NULL if they are too few. They are an
 * event's attribute, and then pieces. A piece is the mark, a note's kind and its payload, or the
 * mark, the kind 0 and ordinary records.
 */
const char *fuzz_pieces(const uint8_t *data, size_t size);

/* Runs a command of jitlens, whose words have a space between them. */
void fuzz_command(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Runs one of the commands that read a recording; `choice` may be any number. */
void fuzz_view(const char *path, unsigned choice);

/* Works out every body with its bytes and lines, and looks each up again. */
void fuzz_timeline(struct timeline *timeline);
