/*
 * Works out bodies from what timelines hold, and remembers them. The timelines do not change for
 * it, and the answers do not depend on the order of the questions. So each thread, or each report,
 * has a cache of its own.
 */
#pragma once

#include "code/timeline.h"

/* Gives a symbol's function for g_free(), and its tier. */
typedef char *symbol_parser(const char *symbol, enum code_tier *tier);

struct body_cache;

struct body_cache *body_cache_create(symbol_parser *parse);
void body_cache_destroy(struct body_cache *cache);
DEFINE_SCOPED(body_cache, body_cache_destroy)

/* May give a body another `function` and other `details`, whenever it is worked out. */
typedef void body_filter(void *context, struct code_body *body);

/* Call it before the first question. */
void body_cache_set_filter(struct body_cache *cache, body_filter *filter, void *context);

/*
 * The body at an address and a time, or NULL. It lasts as long as the cache, which keeps a
 * reference to the timeline, and it is brought up to date when it is found again. Code that was
 * copied but never named is a body named by its range, unless `named_only`. Where several bodies
 * may have held the address, the result has `candidates`.
 *
 * `*until` comes down to a time before which the answer stays the same; `until` may be NULL.
 */
const struct code_body *body_cache_find(struct body_cache *cache, struct timeline *timeline,
					uint64_t address, uint64_t time, bool named_only,
					uint64_t *until);

/* The same for an interpreted function. */
const struct code_body *body_cache_function(struct body_cache *cache, struct timeline *timeline,
					    uint64_t identity, uint64_t time, uint64_t *until);

/* The body that stands for some of another's candidates, given by the bits of `chosen`. */
const struct code_body *body_cache_narrow(struct body_cache *cache, struct timeline *timeline,
					  const struct code_body *several, uint32_t chosen);

/*
 * Every version of each body that the timeline names, in the order of arrival, and of the others
 * that have been found in it: inherited and unnamed ones. Free only the array.
 */
GPtrArray *body_cache_list(struct body_cache *cache, struct timeline *timeline);

/* The named ones that have arrived since the last call with this `position`, which starts at 0. */
GPtrArray *body_cache_list_since(struct body_cache *cache, struct timeline *timeline,
				 size_t *position);

/* Without a cache: a copy for g_free() of the bytes that the code at an address had, or NULL. */
uint8_t *named_code_bytes(const struct timeline *timeline, uint64_t address, uint64_t time);
