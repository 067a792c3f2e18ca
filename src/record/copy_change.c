#include "record/copy_change.h"

static uint8_t *put(uint8_t *to, const void *bytes, size_t size)
{
	return mempcpy(to, bytes, size);
}

/*
 * A copy lies between two words: the room that it was given, and how much of that is valid. Room
 * that is left over shows that the stack has ended.
 */
size_t sample_change_copy(const struct perf_record *record, const struct perf_sample *sample,
			  struct cursor stack, bool is_full, uint8_t *to)
{
	const size_t word = sizeof(uint64_t);
	size_t before = (size_t)(sample->stack.at - record->start) - word;
	size_t most = RECORD_MAX_SIZE - before - cursor_remaining(&sample->rest) - 3 * word;
	uint64_t valid = MIN(cursor_remaining(&stack), most) / word * word;
	uint64_t room = is_full || cursor_remaining(&stack) > most ? valid : valid + word;
	uint8_t *end = put(to, record->start, before);

	end = put(end, &room, word);
	end = put(end, stack.at, valid);
	end = put(end, &(uint64_t){ 0 }, room - valid);
	end = put(end, &valid, word);
	end = put(end, sample->rest.at, cursor_remaining(&sample->rest));

	uint16_t size = (uint16_t)(end - to);

	put(to + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return size;
}
