/*
 * The mappings of a process or of the kernel over time. A new one takes the place of what it
 * overlaps, and remembers that, so an address can be looked up for any time.
 */
#pragma once

#include "machine/dso.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the file */
	struct dso *dso;
	bool anonymous;	  /* what runs here was generated */
	bool shared_code; /* and forked children share it */
	uint64_t since;
	struct address_space *replaced; /* what was here before that time, or NULL */
	unsigned references;
};

/* A zeroed struct is an empty space. Mappings never change, so spaces share them. */
struct address_space {
	struct mapping **mappings; /* the latest ones, in address order */
	size_t count;
	size_t capacity;
	unsigned references; /* only for one that a mapping has replaced */
};

void address_space_deinit(struct address_space *space);

/* Into an empty space. */
void address_space_copy(struct address_space *space, const struct address_space *from);

/* Returns false where the space already said the same of those addresses. */
bool address_space_add(struct address_space *space, const struct mapping *mapping);

/* Whether every address that `earlier` maps still means the same. */
bool address_space_extends(const struct address_space *space, const struct address_space *earlier);

/* Drops the mappings of generated code for which `exists` is false. */
void address_space_prune(struct address_space *space,
			 bool (*exists)(void *context, uint64_t start, uint64_t end),
			 void *context);

/* Sets `in_use` in each mapped dso. */
void address_space_mark_dsos(const struct address_space *space);

/* The index of the first mapping that ends after an address, or `count`. */
size_t address_space_first_after(const struct address_space *space, uint64_t address);

/* The latest mapping at an address, or NULL. The result lasts until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/*
 * The one that was there at a time. If a later one is known, `*until` comes down to its time;
 * `until` may be NULL.
 */
const struct mapping *address_space_at(const struct address_space *space, uint64_t address,
				       uint64_t time, uint64_t *until);

/* For a run without end. Each mapping that has replaced others then counts for their time too. */
void address_space_forget_past(struct address_space *space);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}
