#include "perfdata/deferred.h"

#include "perfdata/chain.h"

enum {
	ATTR_FLAGS_WORD = 5,
	DEFER_CALLCHAIN_BIT = 38, /* newer than our headers may be */
	MOST_HELD_BYTES = 64 << 20,
};

/* The samples of one thread since it last entered the kernel. */
struct waiting {
	uint64_t cookie;
	GByteArray *samples;
};

struct deferred_chains {
	const struct perf_meta *meta;
	struct intmap threads; /* of struct waiting */
	size_t held;
	GByteArray *ready;
	size_t taken;
};

struct deferred_chains *deferred_chains_create(const struct perf_meta *meta)
{
	for (unsigned i = 0; i < meta->event_count; i++) {
		if (load_u64(&meta->events[i]->attr, ATTR_FLAGS_WORD) >> DEFER_CALLCHAIN_BIT & 1) {
			struct deferred_chains chains = { meta, .ready = g_byte_array_new() };

			return g_memdup2(&chains, sizeof(chains));
		}
	}
	return NULL;
}

void deferred_chains_destroy(struct deferred_chains *chains)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&chains->threads, slot));) {
		g_byte_array_unref(((struct waiting *)slot->pointer)->samples);
		g_free(slot->pointer);
	}
	intmap_deinit(&chains->threads);
	g_byte_array_unref(chains->ready);
	g_free(chains);
}

/* The marker and the cookie at the end of the sample's chain give way to the user's frames. */
static void pack_joined(GByteArray *to, const struct perf_record *record, struct cursor user)
{
	const size_t word = sizeof(uint64_t);
	struct perf_sample sample;

	perf_sample_parse(record, &sample);

	const uint8_t *after = sample.chain + sample.chain_length * word;
	size_t count = MIN(cursor_remaining(&user), (size_t)RECORD_MAX_SIZE - record->size) / word;
	uint16_t size = (uint16_t)(record->size - word + count * word);

	pack_bytes(to, record->start, offsetof(struct perf_event_header, size));
	pack_u16(to, sample.swap ? __builtin_bswap16(size) : size);
	pack_bytes(to, record->start + RECORD_HEADER_SIZE,
		   (size_t)(sample.chain - word - record->start) - RECORD_HEADER_SIZE);
	user = cursor_slice(&user, count * word);
	chain_pack(to, &sample, sample.chain_length - 2, &user);
	pack_bytes(to, after, (size_t)(record->start + record->size - after));
}

static void release(struct deferred_chains *chains, struct waiting *waiting, struct cursor user)
{
	for (size_t at = 0; at < waiting->samples->len;) {
		struct perf_record record =
			perf_record_at(chains->meta, waiting->samples->data + at);

		pack_joined(chains->ready, &record, user);
		at += record.size;
	}
	chains->held -= waiting->samples->len;
	g_byte_array_set_size(waiting->samples, 0);
}

/* Its user frames were lost. */
static void give_up(struct deferred_chains *chains, struct waiting *waiting)
{
	if (waiting)
		release(chains, waiting, cursor_over(NULL, 0));
}

static void give_up_all(struct deferred_chains *chains)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&chains->threads, slot));)
		give_up(chains, slot->pointer);
}

static bool hold(struct deferred_chains *chains, const struct perf_record *record)
{
	struct perf_sample sample;

	if (!perf_sample_parse(record, &sample) || sample.chain_length < 2 ||
	    sample_chain_entry(&sample, sample.chain_length - 2) != CONTEXT_USER_DEFERRED)
		return false;
	if (chains->held > MOST_HELD_BYTES)
		give_up_all(chains);

	struct intmap_slot *slot = intmap_claim(&chains->threads, (uint32_t)sample.tid);
	uint64_t cookie = sample_chain_entry(&sample, sample.chain_length - 1);

	if (!slot->pointer)
		slot->pointer = g_memdup2(&(struct waiting){ cookie, g_byte_array_new() },
					  sizeof(struct waiting));

	struct waiting *waiting = slot->pointer;

	if (waiting->cookie != cookie)
		give_up(chains, waiting);
	waiting->cookie = cookie;
	pack_bytes(waiting->samples, record->start, record->size);
	chains->held += record->size;
	return true;
}

static void complete(struct deferred_chains *chains, const struct perf_record *record)
{
	struct cursor body = perf_record_body(record);
	uint64_t cookie = cursor_u64(&body), count = cursor_u64(&body);
	const uint8_t *frames = cursor_array(&body, count, sizeof(uint64_t));
	struct perf_sample trailer;
	struct waiting *waiting = frames && perf_trailer_parse(record, &trailer)
					  ? intmap_pointer(&chains->threads, (uint32_t)trailer.tid)
					  : NULL;

	if (waiting && waiting->cookie == cookie)
		release(chains, waiting, cursor_over(frames, count * sizeof(uint64_t)));
}

void deferred_chains_put(struct deferred_chains *chains, const struct perf_record *record)
{
	struct task_record task;

	if (!record) {
		give_up_all(chains);
	} else if (record->type == RECORD_CALLCHAIN_DEFERRED) {
		complete(chains, record);
	} else if (record->type != PERF_RECORD_SAMPLE || !hold(chains, record)) {
		if (record->type == PERF_RECORD_EXIT && task_record_parse(record, &task))
			give_up(chains, intmap_pointer(&chains->threads, (uint32_t)task.tid));
		pack_bytes(chains->ready, record->start, record->size);
	}
}

bool deferred_chains_take(struct deferred_chains *chains, struct perf_record *record)
{
	if (chains->taken == chains->ready->len) {
		chains->taken = g_byte_array_set_size(chains->ready, 0)->len;
		return false;
	}
	*record = perf_record_at(chains->meta, chains->ready->data + chains->taken);
	record->time = perf_record_time(record);
	chains->taken += record->size;
	return true;
}
