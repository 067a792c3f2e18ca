/*
 * The object that holds a regular expression's pattern, its flags and its code: a plain array up to
 * node 22, and an IrRegExpData since.
 */
#pragma once

#include "runtime/v8/code.h"

/* One is for subjects with one byte to a character, and the other for those with two. */
enum {
	REGEXP_CODES = 2
};

/* The type of those objects, or 0. */
uint32_t regexp_data_type(struct v8_heap *heap);

/*
 * Gives the data that is this object or that it wraps, or 0. `codes` gets what stands for its code
 * there, as regexp_code_key() would give it.
 */
uint64_t regexp_data_read(struct v8_heap *heap, uint32_t type, uint64_t object,
			  uint64_t codes[REGEXP_CODES]);

/* The data of a JSRegExp, or 0. */
uint64_t regexp_data_of(struct v8_heap *heap, uint32_t type, uint64_t object);

/* A quick test for the first three words of an object of that type. */
bool regexp_data_may_begin(const struct v8_heap *heap, const uint64_t *words);

uint64_t regexp_code_key(struct v8_heap *heap, const struct v8_code *code);

/* An object in the space of the heap where long-lived data ends up. */
uint64_t regexp_code_neighbour(struct v8_heap *heap, const struct v8_code *code);

/* The symbol that V8's perf map gives the data's code, or NULL. */
char *regexp_data_symbol(struct v8_heap *heap, uint64_t data);
