#include "runtime/cpython/lines.h"

#include "code/line_marks.h"

struct builder {
	GArray *lines;
	const char *file;
	uint32_t offset;
	uint32_t line;
};

static void add_line(struct builder *builder, uint32_t line)
{
	GArray *lines = builder->lines;
	struct code_line entry = { builder->offset, line, builder->file };

	if (lines->len &&
	    g_array_index(lines, struct code_line, lines->len - 1).offset == entry.offset)
		g_array_set_size(lines, lines->len - 1);
	if (!lines->len || g_array_index(lines, struct code_line, lines->len - 1).line != line)
		g_array_append_val(lines, entry);
}

/* 3.9: each pair of bytes moves on in the bytecode, and then in the source. */
static void parse_steps(struct cursor table, struct builder *builder)
{
	add_line(builder, builder->line);
	while (cursor_remaining(&table) >= 2) {
		builder->offset += cursor_u8(&table);
		builder->line += (uint32_t)(int8_t)cursor_u8(&table);
		add_line(builder, builder->line);
	}
}

/* 3.10: each pair has the size of a stretch, and its distance from the line before. */
static void parse_stretches(struct cursor table, struct builder *builder)
{
	while (cursor_remaining(&table) >= 2) {
		uint8_t size = cursor_u8(&table);
		int distance = (int)(int8_t)cursor_u8(&table);

		builder->line += distance == INT8_MIN ? 0 : (uint32_t)distance;
		add_line(builder, distance == INT8_MIN ? 0 : builder->line);
		builder->offset += size;
	}
}

/* Six bits in each byte, the lowest first. The lowest of all is the sign. */
static uint32_t take_distance(struct cursor *table)
{
	uint32_t value = 0;

	for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/*
 * From 3.11 on: only the first byte of an entry has its top bit set. That byte has the entry's
 * form, and how many instructions of two bytes it covers. What follows the line is about columns.
 */
static void parse_locations(struct cursor table, struct builder *builder)
{
	enum {
		SAME_LINE = 10, /* the two forms after it are one and two lines further */
		FIRST_WITH_DISTANCE = 13,
		NO_LINE = 15,
	};

	while (cursor_remaining(&table)) {
		uint8_t first = cursor_u8(&table), form = first >> 3 & 0xf;

		if (!(first & 0x80))
			continue;
		if (form >= FIRST_WITH_DISTANCE && form != NO_LINE)
			builder->line += take_distance(&table);
		else if (form > SAME_LINE && form != NO_LINE)
			builder->line += form - SAME_LINE;
		add_line(builder, form == NO_LINE ? 0 : builder->line);
		builder->offset += ((first & 7U) + 1) * 2;
	}
}

GArray *python_lines_parse(struct cursor table, unsigned minor, uint32_t first_line,
			   const char *file)
{
	struct builder builder = { g_array_new(FALSE, FALSE, sizeof(struct code_line)), file, 0,
				   first_line };
	struct code_line start = { MARK_START, first_line, file, .approximate = true };

	(minor == 9    ? parse_steps
	 : minor == 10 ? parse_stretches
		       : parse_locations)(table, &builder);
	/* The table may have been cut short, so its last line must not reach on for ever. */
	if (minor > 9)
		add_line(&builder, 0);
	return g_array_append_val(builder.lines, start);
}
