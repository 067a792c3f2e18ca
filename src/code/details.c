#include "code/details.h"

#include "base/intmap.h"

static const struct code_line *keep_lines(struct arena *arena, const struct code_line *lines,
					  size_t count)
{
	struct code_line *kept = arena_copy(arena, lines, count * sizeof(*lines));

	for (size_t i = 0; i < count; i++) {
		bool same_file = i && lines[i].file == lines[i - 1].file;

		kept[i].file = same_file ? kept[i - 1].file : arena_string(arena, lines[i].file);
		kept[i].inlined = arena_string(arena, lines[i].inlined);
		kept[i].text = arena_string(arena, lines[i].text);
	}
	return kept;
}

/* A few texts make up most remarks, and those that are alike mostly come as the same pointer. */
static const struct code_remark *keep_remarks(struct arena *arena,
					      const struct code_remark *remarks, size_t count)
{
	struct code_remark *kept = arena_copy(arena, remarks, count * sizeof(*remarks));
	struct intmap texts = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct intmap_slot *slot = intmap_claim(&texts, (uintptr_t)remarks[i].text);

		if (!slot->pointer)
			slot->pointer = (char *)arena_string(arena, remarks[i].text);
		kept[i].text = slot->pointer;
	}
	intmap_deinit(&texts);
	return kept;
}

static const struct code_discard *keep_discard(struct arena *arena,
					       const struct code_discard *discard)
{
	struct code_discard *kept = arena_copy(arena, discard, sizeof(*discard));

	kept->file = arena_string(arena, discard->file);
	kept->reason = arena_string(arena, discard->reason);
	return kept;
}

void details_keep(struct arena *arena, struct sighting *sighting, const struct code_details *more)
{
	struct code_details *details = arena_new(arena, struct code_details);

	if (sighting->details)
		*details = *sighting->details;
	sighting->details = details;
	details->machine = more->machine ? more->machine : details->machine;
	details->hides_inlined = more->hides_inlined || (more->discard && details->hides_inlined);
	if (more->function)
		details->function = arena_string(arena, more->function);
	if (more->bytes)
		details->bytes = more->bytes_last ? more->bytes
						  : arena_copy(arena, more->bytes, sighting->size);
	if (more->line_count) {
		details->lines = keep_lines(arena, more->lines, more->line_count);
		details->line_count = more->line_count;
	}
	if (more->unwind_size) {
		details->unwind = arena_copy(arena, more->unwind, more->unwind_size);
		details->unwind_size = more->unwind_size;
	}
	if (more->remark_count) {
		details->remarks = keep_remarks(arena, more->remarks, more->remark_count);
		details->remark_count = more->remark_count;
	}
	if (more->discard)
		details->discard = keep_discard(arena, more->discard);
}
