#include "record/shedding.h"

#include "record/synthesize.h"

enum {
	/* With a few words left, the unwinder marks the stack as cut at the end of its copy. */
	KEPT_STACK = 64
};

static uint8_t *put(uint8_t *to, const void *bytes, size_t size)
{
	return (uint8_t *)memmove(to, bytes, size) + size;
}

/* A copy lies between two words: the room that it was given, and how much of that is valid. */
static size_t shorten_copy(const struct perf_record *record, const struct perf_sample *sample,
			   uint8_t *to)
{
	const uint64_t kept = KEPT_STACK;
	uint8_t *end =
		put(to, record->start, (size_t)(sample->stack.at - record->start) - sizeof(kept));

	end = put(end, &kept, sizeof(kept));
	end = put(end, sample->stack.at, kept);
	end = put(end, &kept, sizeof(kept));
	end = put(end, sample->rest.at, cursor_remaining(&sample->rest));

	uint16_t size = (uint16_t)(end - to);

	put(to + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return size;
}

size_t shed_record(const struct perf_record *record, enum shed_level level, uint8_t *to,
		   struct shed_counts *counts)
{
	struct perf_sample sample;

	if (level != SHED_NOTHING && record->type == PERF_RECORD_SAMPLE &&
	    perf_sample_parse(record, &sample)) {
		if (level == SHED_SAMPLES) {
			intmap_claim(&counts->samples, (uintptr_t)sample.event)->value++;
			return 0;
		}
		if (cursor_remaining(&sample.stack) > KEPT_STACK) {
			counts->stack_copies++;
			return shorten_copy(record, &sample, to);
		}
	}
	put(to, record->start, record->size);
	return record->size;
}

uint64_t shed_counts_pack(struct shed_counts *counts, GByteArray *to, uint64_t time)
{
	uint64_t total = 0;

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&counts->samples, slot));) {
		synthesize_lost_samples(to, (const struct recorded_event *)(uintptr_t)slot->key,
					slot->value, time);
		total += slot->value;
	}
	intmap_deinit(&counts->samples);
	return total;
}
