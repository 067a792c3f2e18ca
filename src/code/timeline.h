/*
 * Answers "which body was at this address at this time" for one process. It takes sightings and
 * copies of memory in any order and at any moment, also between queries.
 *
 * A name counts from when it was last known to be absent, until another covers the address or the
 * code vanishes. A runtime's own word beats a perf map's. The first name that a perf map gives an
 * address reaches back for as long as the bytes were the same, because some writers buffer. Code
 * that was copied but never named becomes a body named by its range.
 */
#pragma once

#include "base/scoped.h"
#include "code/body.h"
#include "code/page_history.h"

struct timeline;

/* Bodies take their ids from `*next_id`, which timelines may share; NULL numbers them from 1. */
struct timeline *timeline_create(int32_t pid, uint64_t *next_id);

/* Timelines are counted references, as a child keeps its parent's. */
struct timeline *timeline_ref(struct timeline *timeline);
void timeline_unref(struct timeline *timeline);
DEFINE_SCOPED(timeline, timeline_unref)

/* The process was forked at this time, with the names that its parent had then. */
void timeline_inherit(struct timeline *timeline, struct timeline *parent, uint64_t time);

/*
 * Keeps a copy. Where a runtime reports a living body again, with the same address, size, tier and
 * symbol, that only adds details to it.
 */
void timeline_add(struct timeline *timeline, const struct sighting *sighting);

void timeline_remove(struct timeline *timeline, uint64_t address, uint64_t time);
bool timeline_add_copy(struct timeline *timeline, const struct page_copy *copy);

/* Records were lost, so what the process had at [start, end) during [from, until) is unknown. */
struct doubt {
	uint64_t start;
	uint64_t end;
	uint64_t from;
	uint64_t until;
};

void timeline_add_doubt(struct timeline *timeline, const struct doubt *doubt);

/* An array of all its struct doubt. */
const GArray *timeline_doubts(const struct timeline *timeline);

/* Whether a doubt holds. `*until` comes down to when that next changes; it may be NULL. */
bool timeline_is_in_doubt(const struct timeline *timeline, uint64_t address, uint64_t time,
			  uint64_t *until);

/* A sink that adds to the timeline. */
struct sighting_sink timeline_sink(struct timeline *timeline);

/* Whether nothing has been added to it, or to those that it inherits from. */
bool timeline_is_empty(const struct timeline *timeline);

/* The sighting that names an address, without working out bytes. Its address identifies it. */
const struct sighting *timeline_sighting(struct timeline *timeline, uint64_t address,
					 uint64_t time);

/* The same for an interpreted function, by its identity. `until` is as below. */
const struct sighting *timeline_function(const struct timeline *timeline, uint64_t identity,
					 uint64_t time, uint64_t *until);

/* The body that stands for such a function, or NULL. */
const struct code_body *timeline_find_function(struct timeline *timeline, uint64_t identity,
					       uint64_t time, uint64_t *until);

/*
 * The body, which lives as long as the timeline, or NULL. `until` may be NULL; otherwise it is set
 * to a time before which the answer stays the same, unless more is added. With `named_only`, no
 * body is made for unnamed code.
 */
const struct code_body *timeline_find(struct timeline *timeline, uint64_t address, uint64_t time,
				      bool named_only, uint64_t *until);

/* Every version of every body that is known, in the order of arrival. Free only the array. */
GPtrArray *timeline_bodies(struct timeline *timeline);

/* The same for what has arrived since the last call with this `position`, which starts at 0. */
GPtrArray *timeline_bodies_since(struct timeline *timeline, size_t *position);

/* Whether it has doubled in size since timeline_copy_since() made it, and is no longer small. */
bool timeline_has_grown(const struct timeline *timeline);

/*
 * A new timeline that answers for the times after `time` alone. It leaves out the code that was
 * replaced or gone by then, and, unless it is new, that for which `exists` is false.
 */
struct timeline *timeline_copy_since(struct timeline *timeline, uint64_t time,
				     bool (*exists)(void *context, const struct sighting *code),
				     void *context);
