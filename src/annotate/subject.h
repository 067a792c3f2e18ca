/* The sampled functions of a profile, each compilation on its own, ready to be listed. */
#pragma once

#include "annotate/listing.h"
#include "profile/filter.h"

#define ONLY_INTERPRETED \
	"it ran in an interpreter, so it has no machine code; report --sort srcline shows its lines"

struct subject {
	struct routine *routine;
	uint32_t event;
	int32_t pid; /* -1 for the kernel, and for native code that several processes ran */
	struct weight weight;
	const struct hit *hits; /* by rising offset; several threads may share one */
	size_t hit_count;
	/* If set, the hits are only those of this function, which was inlined into `routine`. */
	struct routine *inlined;
};

struct subjects {
	GArray *all; /* of struct subject: by event, then the hottest first */
	GArray *hits;
};

/* The profile must have hits. `filter` may be NULL. Addresses that have no name are left out. */
struct subjects *subjects_create(const struct profile *profile, struct filter *filter);
void subjects_destroy(struct subjects *subjects);
DEFINE_SCOPED(subjects, subjects_destroy)

/* Orders `all` again after it has changed. */
void subjects_sort(struct subjects *subjects);

/* How many of its samples are not those of an inlined function. */
uint64_t subject_own_samples(const struct subject *subject, struct resolver *resolver);

/* The address that its listing starts at: for a native function, the one in its file. */
uint64_t routine_address(const struct routine *routine);

/*
 * `machine` is the recording's. Fails with ERROR_MISSING, and the reason, where the bytes are not
 * to be had.
 */
struct listing *subject_listing(const struct subject *subject, struct resolver *resolver,
				unsigned machine, enum disasm_syntax syntax, GError **error);

/*
 * The function that code of `from` reaches at an address, with `routine` NULL where none is known.
 */
struct frame routine_target(struct resolver *resolver, const struct routine *from,
			    uint64_t address);
