#include "code/body.h"

#include "base/clock.h"
#include "base/search.h"
#include "code/page_history.h"

#include <string.h>

bool bodies_are_versions(const struct code_body *a, const struct code_body *b)
{
	return a->address == b->address && a->size == b->size && a->pid == b->pid &&
	       a->seen == b->seen && strcmp(a->symbol, b->symbol) == 0 &&
	       (a->origin != ORIGIN_ANONYMOUS || a->start_time == b->start_time);
}

bool bodies_are_twins(const struct code_body *a, const struct code_body *b)
{
	if (!bodies_are_versions(a, b))
		return false;

	g_autofree uint8_t *first = body_bytes(a), *second = body_bytes(b);

	return first && second ? memcmp(first, second, a->size) == 0 : first == second;
}

const char *bytes_state_name(enum bytes_state state)
{
	static const char *const names[] = { "missing", "partial", "captured", "patched" };

	return names[state];
}

uint8_t *body_bytes(const struct code_body *body)
{
	if (body->bytes_state == BYTES_MISSING)
		return NULL;
	if (!body->from_history)
		return g_memdup2(body->details->bytes, body->size);

	uint8_t *bytes = g_malloc0(body->size);

	for (size_t done = 0, piece; done < body->size; done += piece) {
		uint64_t address = body->address + done;
		uint64_t look = page_history_first_look(body->history, address, body->first_look,
							body->last_look + 1);

		piece = MIN(body->size - done, CODE_PAGE_SIZE - address % CODE_PAGE_SIZE);
		if (look != TIME_NEVER)
			page_history_read(body->history, address, piece,
					  MAX(look, body->bytes_time), bytes + done);
	}
	return bytes;
}

const struct code_line *body_lines_at(const struct code_body *body, uint64_t address, size_t *count)
{
	const struct code_line *lines = body->details->lines;
	size_t end = search_first(i, 0, body->details->line_count,
				  lines[i].offset > address - body->address);

	*count = end > 0;
	while (*count < end && lines[end - *count - 1].inlined &&
	       lines[end - *count - 1].offset == lines[end - 1].offset)
		(*count)++;
	return end ? &lines[end - *count] : NULL;
}

const struct code_remark *body_remark_before(const struct code_body *body, uint64_t address)
{
	const struct code_remark *remarks = body->details->remarks;
	size_t after = search_first(i, 0, body->details->remark_count,
				    remarks[i].offset > address - body->address);

	return after ? &remarks[after - 1] : NULL;
}

uint64_t body_first_look(const struct code_body *body)
{
	if (!body->from_history)
		return 0;

	uint64_t look = page_history_first_look(body->history, body->address, body->first_look,
						body->last_look + 1);

	return look == TIME_NEVER ? 0 : MAX(look, body->bytes_time);
}
