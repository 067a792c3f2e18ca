/* The samples of one event that pass the filters: what is exported or compared. */
#pragma once

#include "profile/filter.h"
#include "profile/traces.h"

/* What to keep beside the stacks. */
enum selection_detail {
	SELECT_TIMES = 1,     /* `samples` */
	SELECT_HITS = 2,      /* the profile's `hits` */
	SELECT_ADDRESSES = 4, /* `traces`, with source lines */
};

struct selection_options {
	const char *event; /* NULL: the first that has samples */
	uint64_t max_stack;
	unsigned details;
};

struct timed_sample {
	uint64_t time;
	uint64_t period;
	uint32_t entry;
	uint32_t offset; /* in the sampled function */
};

struct selected_thread {
	int32_t pid;
	int32_t tid;
	const char *comm; /* the last name that it had */
	struct weight weight;
	GArray *samples; /* indexes into the selection's */
};

struct selection {
	struct replay *replay;
	struct profile *profile;
	const struct recorded_event *event;
	struct weight total;
	/* The first and the last sample of the recording, whether they are selected or not. */
	uint64_t start_time;
	uint64_t end_time;
	GArray *entries; /* indexes into the profile's */
	GArray *threads; /* the heaviest first */
	GArray *samples; /* in time order */
	struct traces *traces;
	uint32_t *thread_of_context;
};

/*
 * Reads the rest of a recording, which must outlive the result. A filter on functions looks at the
 * sampled one. Fails where the event has no samples, but not where the filters leave none.
 */
struct selection *selection_create(struct replay *replay, const struct filter_options *filters,
				   const struct selection_options *options, GError **error);
void selection_destroy(struct selection *selection);
DEFINE_SCOPED(selection, selection_destroy)

static inline const struct profile_entry *selection_entry(const struct selection *selection,
							  guint index)
{
	return profile_entry(selection->profile,
			     g_array_index(selection->entries, uint32_t, index));
}

static inline struct selected_thread *selection_thread(const struct selection *selection,
						       guint index)
{
	return &g_array_index(selection->threads, struct selected_thread, index);
}

static inline const struct timed_sample *selection_sample(const struct selection *selection,
							  guint index)
{
	return &g_array_index(selection->samples, struct timed_sample, index);
}

static inline const struct timed_sample *
thread_sample(const struct selection *selection, const struct selected_thread *thread, guint index)
{
	return selection_sample(selection, g_array_index(thread->samples, uint32_t, index));
}

/* The bodies that were compiled in the selected processes during the recording, in time order. */
GPtrArray *selection_compilations(const struct selection *selection);

/* Whether the event's periods are nanoseconds. */
bool selection_counts_time(const struct selection *selection);

/* The wall clock at `start_time`, or 0 where the recording does not tell. */
uint64_t selection_date(const struct selection *selection);
