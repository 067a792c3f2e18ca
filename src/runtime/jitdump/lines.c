#include "runtime/jitdump/lines.h"

#include "base/compare.h"

enum {
	/* V8 and LLVM give lines the addresses that they get behind the header of an ELF file. */
	ELF_SHIFT = 0x40,
	/* V8 up to node 20 writes file names from freed memory, which spoils this many bytes. */
	V8_SPOILED = 16,
	/* Erlang's first lines lie a little before the code. Much further off, it is garbage. */
	SLACK = 1 << 16,
};

struct parser {
	struct cursor cur;
	const struct sighting *code;
	bool from_v8;
	struct arena *arena;
	/* The last name as it was written, and what it was taken to mean. */
	const char *written;
	size_t written_length;
	const char *file;
};

static bool is_near_code(const struct parser *parser, uint64_t address)
{
	return address - parser->code->address + SLACK <= parser->code->size + 2 * (uint64_t)SLACK;
}

/* A spoiled name can hold NULs. Its real end is the one that the next entry follows. */
static size_t name_length(const struct parser *parser, bool last)
{
	struct cursor cur = parser->cur;
	size_t length = strlen(cursor_string(&cur));

	for (size_t start = length + 1; parser->from_v8 && start <= V8_SPOILED;
	     start = length + 1) {
		struct cursor next = cur;
		bool ends_here =
			last ? cursor_remaining(&cur) < 8 : is_near_code(parser, cursor_u64(&next));

		if (ends_here || !cursor_remaining(&cur))
			break;
		length = start + strlen(cursor_string(&cur));
	}
	return length;
}

/* A V8 symbol ends with its script's name: "JS:*hot /app/hot.js:1:13". */
static const char *name_from_symbol(const struct parser *parser)
{
	const char *symbol = parser->code->symbol, *end = symbol + strlen(symbol);
	size_t length = parser->written_length, spoiled = MIN(length, V8_SPOILED);

	for (const char *at = end; at > symbol && (at[-1] == ':' || g_ascii_isdigit(at[-1])); at--)
		end = at[-1] == ':' ? at - 1 : end;
	if ((size_t)(end - symbol) <= length || end[-(ptrdiff_t)length - 1] != ' ' ||
	    memcmp(end - length + spoiled, parser->written + spoiled, length - spoiled) != 0)
		return NULL;
	return arena_copy(parser->arena, end - length, length);
}

static bool is_clean(const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (g_ascii_iscntrl(name[i]))
			return false;
	}
	return length && g_utf8_validate(name, (gssize)length, NULL);
}

static void take_file(struct parser *parser, bool last)
{
	const char *name = (const char *)parser->cur.at;

	if (parser->written && parser->written_length < cursor_remaining(&parser->cur) &&
	    memcmp(name, parser->written, parser->written_length + 1) == 0) {
		cursor_bytes(&parser->cur, parser->written_length + 1);
		return;
	}

	size_t length = name_length(parser, last);

	/* The byte 0xff alone stands for the name before. */
	if (!cursor_bytes(&parser->cur, length + 1) || (length == 1 && name[0] == '\xff'))
		return;
	parser->written = name;
	parser->written_length = length;
	if (is_clean(name, length))
		parser->file = name;
	else
		parser->file = parser->from_v8 ? name_from_symbol(parser) : NULL;
}

static int lower_offset_first(const void *left, const void *right)
{
	const struct code_line *a = left, *b = right;

	return compare_u64(a->offset, b->offset);
}

/* LLVM's dumps bear no mark, but it gives each function's first instruction a line. */
static uint64_t shift_of(struct jitdump_writer *writer, uint64_t first_line, uint64_t code)
{
	writer->has_true_addresses |= !writer->is_v8 && first_line < code + ELF_SHIFT;
	return writer->is_v8 || (!writer->has_true_addresses && first_line == code + ELF_SHIFT)
		       ? ELF_SHIFT
		       : 0;
}

void jitdump_lines_parse(struct cursor record, const struct sighting *code,
			 struct jitdump_writer *writer, GArray *lines, struct arena *arena)
{
	struct parser parser = { record, code, writer->is_v8, arena };
	uint64_t start = 0;
	uint32_t highest = 0;
	bool sorted = true;

	g_array_set_size(lines, 0);
	if (cursor_u64(&parser.cur) != code->address)
		return;
	for (uint64_t left = cursor_u64(&parser.cur); left; left--) {
		uint64_t address = cursor_u64(&parser.cur);

		start = start ?: code->address + shift_of(writer, address, code->address);

		struct code_line line = { (uint32_t)(address - MIN(address, start)),
					  cursor_u32(&parser.cur) };

		cursor_u32(&parser.cur);
		take_file(&parser, left == 1);
		if (parser.cur.overrun || !is_near_code(&parser, address))
			break;
		line.file = parser.file;
		sorted &= line.offset >= highest;
		highest = line.offset;
		if (line.offset < code->size)
			g_array_append_val(lines, line);
	}
	if (!sorted)
		g_array_sort(lines, lower_offset_first);
}
