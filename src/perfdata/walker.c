#include "perfdata/walker.h"

enum walk_step walker_take_extra(struct walker *walker, const struct perf_record *record)
{
	struct cursor body = perf_record_body(record);
	uint64_t size = 0;

	if (record->type == RECORD_AUXTRACE)
		size = cursor_u64(&body);
	if (record->type == RECORD_TRACING_DATA) {
		size = cursor_u32(&body);
		/* Old versions of simpleperf count the data in the record's size. */
		if (size && size <= cursor_remaining(&body) && cursor_remaining(&body) > 4) {
			walker->extra = cursor_slice(&body, size);
			return WALK_RECORD;
		}
	}
	if (size > walker->end - walker->offset) {
		walker->offset -= record->size;
		return WALK_CUT;
	}
	walker->extra = cursor_over(walker->input->bytes + walker->offset, size);
	walker->offset += size;
	return WALK_RECORD;
}

bool walker_at_text(const struct walker *walker)
{
	/* A record's first four bytes hold zeros, but fewer than that tell nothing. */
	if (walker->end - walker->offset < 4)
		return false;
	for (size_t at = walker->offset; at < walker->end; at++) {
		char character = (char)walker->input->bytes[at];

		if (!g_ascii_isprint(character) && !g_ascii_isspace(character))
			return false;
	}
	return true;
}
