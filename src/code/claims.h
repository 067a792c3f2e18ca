/*
 * A claim is a sighting that has been kept: a name for a range of addresses from some time on.
 * The index finds, for each address, the claims in the order of their times, however they arrived.
 */
#pragma once

#include "base/intmap.h"
#include "code/sighting.h"

#include <glib.h>

struct claim {
	struct sighting sighting;
	uint64_t vanished; /* or TIME_NEVER */
	uint64_t id;	   /* unique among the claims of a recording */
	uint32_t serial;   /* among claims of equal time, the later one wins */
};

static inline uint64_t claim_end(const struct claim *claim)
{
	return claim->sighting.address + claim->sighting.size;
}

static inline bool claim_holds(const struct claim *claim, uint64_t address)
{
	return address - claim->sighting.address < claim->sighting.size;
}

/* A zeroed struct is an empty index. It does not own the claims. */
struct claim_index {
	struct intmap shelves; /* by page */
	struct claim_shelf *large;
};

void claim_index_deinit(struct claim_index *index);
void claim_index_add(struct claim_index *index, struct claim *claim);

/* Of the claims that hold an address: the last that began by `time`, and the first after that. */
struct claim_pair {
	struct claim *current;
	struct claim *next;
};

struct claim_pair claim_index_find(const struct claim_index *index, uint64_t address,
				   uint64_t time);

/* Of the claims that hold an address, the last that came before `later`. */
const struct claim *claim_index_before(const struct claim_index *index, uint64_t address,
				       const struct claim *later);

/* The last claim that starts at this very address and began by `time`. */
struct claim *claim_index_starting_at(const struct claim_index *index, uint64_t address,
				      uint64_t time);

/*
 * The first later claim that takes its place. One that lies inside it is a part, not a successor.
 */
const struct claim *claim_index_successor(const struct claim_index *index,
					  const struct claim *claim);

/* Shrinks [*start, *end), around an address that no claim holds, to where none holds any. */
void claim_index_gap(const struct claim_index *index, uint64_t address, uint64_t *start,
		     uint64_t *end);
