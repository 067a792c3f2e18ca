#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	BUILD_ID_MAX = 20
};

/* A longer id is cut to 20 bytes, as in a recording. */
struct build_id {
	uint8_t size; /* 0: there is none */
	uint8_t bytes[BUILD_ID_MAX];
};

/* Old recordings pad short ids with zeros and do not give the size, so padding does not count. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

char *build_id_text(const struct build_id *id);

/* Finds it among ELF notes in this machine's byte order. */
bool build_id_from_notes(const void *notes, size_t size, struct build_id *id);

/* The running kernel's. */
bool build_id_of_kernel(struct build_id *id);
