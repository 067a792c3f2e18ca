#include "runtime/jitdump/jitdump.h"

#include "base/cursor.h"
#include "base/files.h"
#include "base/intmap.h"
#include "runtime/jitdump/lines.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#define JITDUMP_MAGIC 0x4a695444u
/* V8 fills the header's padding with this. */
#define V8_PADDING 0xdeadbeefu

enum {
	HEADER_SIZE = 40,
	RECORD_HEADER = 16,
	READ_SIZE = 256 << 10,
	LARGEST_RECORD = 128 << 20,
	/* A record is read in one piece, so a larger one does not fit into a turn. */
	LARGEST_WITHIN_BUDGET = 16 << 20,
	FLAG_CYCLES = 1,
};

enum record_kind {
	CODE_LOAD,
	CODE_MOVE,
	CODE_DEBUG_INFO,
	CODE_CLOSE,
	CODE_UNWINDING_INFO,
};

struct jitdump {
	int fd;
	char *path;
	jitdump_clock *clock;
	void *clock_context;
	struct notices *notices;
	bool broken;
	bool is_behind;
	uint32_t largest_record;

	bool swap;
	bool cycles;
	uint16_t machine;
	int32_t pid;
	struct jitdump_writer writer;

	uint64_t offset; /* of the next record; 0 before the header */
	uint8_t *window;
	size_t window_size;
	size_t window_capacity;
	uint64_t window_offset;
	struct cursor mapped; /* see jitdump_map() */

	/* Records of lines and unwinding come before their load. A move reads all three again. */
	uint64_t group_offset;
	struct intmap groups; /* a load's index to its group's offset */
	/* LLVM's ORC writes the debug records of a batch of functions, and then their loads. */
	GByteArray *debug_info;
	struct intmap
		debug_places; /* by the code's address: a record's offset in that, and its size */
	bool batch_has_loads;
	GByteArray *unwinding;
	GArray *lines;
	struct arena file_names;
};

struct dump_record {
	uint32_t kind;
	uint32_t size;
	uint64_t stamp;
	struct cursor body;
};

bool path_is_jitdump(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	/* JavaScriptCore puts a thread's id, the pid and six random letters in the name. */
	return fnmatch("jit-[0-9]*.dump", name, 0) == 0 ||
	       fnmatch("jit-[0-9]*-[0-9]*-??????", name, 0) == 0;
}

struct jitdump *jitdump_create(int fd, const char *path, jitdump_clock *clock, void *context,
			       struct notices *notices)
{
	struct jitdump *dump = g_new0(struct jitdump, 1);

	dump->fd = fd;
	dump->path = g_strdup(path);
	dump->clock = clock;
	dump->clock_context = context;
	dump->notices = notices;
	dump->mapped = cursor_over(NULL, 0);
	dump->debug_info = g_byte_array_new();
	dump->unwinding = g_byte_array_new();
	dump->lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	return dump;
}

void jitdump_destroy(struct jitdump *dump)
{
	fd_close(&dump->fd);
	intmap_deinit(&dump->groups);
	intmap_deinit(&dump->debug_places);
	g_byte_array_unref(dump->debug_info);
	g_byte_array_unref(dump->unwinding);
	g_array_unref(dump->lines);
	arena_deinit(&dump->file_names);
	g_free(dump->window);
	g_free(dump->path);
	g_free(dump);
}

int32_t jitdump_pid(const struct jitdump *dump)
{
	return dump->pid;
}

void jitdump_use_mapping(struct jitdump *dump, const void *contents, size_t size)
{
	dump->mapped = cursor_over(contents, size);
}

static void fill_window(struct jitdump *dump, uint64_t offset, size_t size)
{
	struct stat status;

	dump->window_size = 0;
	if (fstat(dump->fd, &status) < 0 || offset + size > (uint64_t)status.st_size)
		return;
	size = MAX(size, READ_SIZE);
	if (size > dump->window_capacity) {
		g_free(dump->window);
		dump->window = g_malloc(size);
		dump->window_capacity = size;
	}
	dump->window_offset = offset;
	dump->window_size = (size_t)MAX(read_at(dump->fd, dump->window, size, offset), 0);
}

/* A part of the file, until the next call. It has `overrun` set where the file is shorter. */
static struct cursor bytes_at(struct jitdump *dump, uint64_t offset, size_t size)
{
	if (offset < dump->window_offset || offset + size > dump->window_offset + dump->window_size)
		fill_window(dump, offset, size);

	struct cursor window = cursor_over(dump->window, dump->window_size);

	window.swap = dump->swap;
	cursor_bytes(&window, offset - dump->window_offset);
	return cursor_slice(&window, size);
}

static bool read_header(struct jitdump *dump, GError **error)
{
	struct cursor cur = bytes_at(dump, 0, HEADER_SIZE);
	uint32_t magic = cursor_u32(&cur);

	if (cur.overrun)
		return true;
	if (magic != JITDUMP_MAGIC && magic != __builtin_bswap32(JITDUMP_MAGIC))
		return fail(error, ERROR_UNSUPPORTED, "%s is not a jitdump", dump->path);
	dump->swap = cur.swap = magic != JITDUMP_MAGIC;
	cursor_u32(&cur);

	uint32_t size = cursor_u32(&cur);

	dump->machine = (uint16_t)cursor_u32(&cur);
	dump->writer.is_v8 = cursor_u32(&cur) == V8_PADDING;
	dump->pid = (int32_t)cursor_u32(&cur);
	cursor_u64(&cur);
	dump->cycles = cursor_u64(&cur) & FLAG_CYCLES;
	dump->offset = dump->group_offset = MAX(size, HEADER_SIZE);
	return true;
}

/* Leaves `record->size` 0 where the record is not all there yet. */
static bool read_record(struct jitdump *dump, uint64_t offset, struct dump_record *record,
			GError **error)
{
	struct cursor header = bytes_at(dump, offset, RECORD_HEADER);
	uint32_t kind = cursor_u32(&header);
	uint32_t size = cursor_u32(&header);

	*record = (struct dump_record){ .kind = kind, .stamp = cursor_u64(&header) };
	if (header.overrun)
		return true;
	if (size < RECORD_HEADER || size > dump->largest_record)
		return fail(error, ERROR_CORRUPT,
			    "%s: offset %" PRIu64
			    ": a record cannot be %u bytes, so the rest is not used",
			    dump->path, offset, size);
	record->body = bytes_at(dump, offset + RECORD_HEADER, size - RECORD_HEADER);
	record->size = record->body.overrun ? 0 : size;
	return true;
}

static uint64_t time_of(const struct jitdump *dump, uint64_t stamp)
{
	if (dump->clock)
		return dump->clock(dump->clock_context, stamp, dump->cycles);
	return dump->cycles ? 0 : stamp;
}

static struct cursor take_debug_info(struct jitdump *dump, uint64_t address)
{
	uint64_t place = intmap_get(&dump->debug_places, address);
	struct cursor all = cursor_over(dump->debug_info->data, dump->debug_info->len);

	intmap_remove(&dump->debug_places, address);
	dump->batch_has_loads = true;
	all.swap = dump->swap;
	cursor_bytes(&all, place >> 32);
	return cursor_slice(&all, (uint32_t)place);
}

/* Reports a load, at its own address or at `moved_to`. Gives its index. */
static uint64_t report_load(struct jitdump *dump, struct cursor cur, uint64_t time,
			    uint64_t moved_to, const struct sighting_sink *sink)
{
	cursor_bytes(&cur, 16); /* pid, tid and a second address */

	uint64_t address = cursor_u64(&cur);
	uint64_t size = cursor_u64(&cur);
	uint64_t index = cursor_u64(&cur);
	const char *symbol = cursor_string(&cur);
	const uint8_t *bytes = cursor_bytes(&cur, size);

	if (cur.overrun) {
		notice(dump->notices, "%s: skipped code that is longer than its record",
		       dump->path);
		return index;
	}

	struct cursor debug_info = take_debug_info(dump, address);

	arena_deinit(&dump->file_names);
	jitdump_lines_parse(debug_info,
			    &(struct sighting){ address, (uint32_t)size, .symbol = symbol },
			    &dump->writer, dump->lines, &dump->file_names);

	struct cursor mapped = dump->mapped;

	cursor_bytes(&mapped, dump->window_offset + (uint64_t)(bytes - dump->window));

	const uint8_t *lasting = cursor_bytes(&mapped, size);
	struct code_details details = {
		.bytes = lasting ?: bytes,
		.bytes_last = lasting,
		.machine = dump->machine,
		.lines = (const struct code_line *)dump->lines->data,
		.line_count = dump->lines->len,
		.unwind = dump->unwinding->data,
		.unwind_size = dump->unwinding->len,
	};
	struct sighting sighting = {
		.address = moved_to ? moved_to : address,
		.size = (uint32_t)size,
		.origin = ORIGIN_JITDUMP,
		.absent = time,
		.seen = time,
		.symbol = symbol,
		.details = &details,
	};

	if (size)
		sink->appeared(sink->context, &sighting);
	return index;
}

static void keep_debug_info(struct jitdump *dump, struct cursor record)
{
	GByteArray *kept = dump->debug_info;
	guint size = (guint)cursor_remaining(&record);

	if (dump->batch_has_loads || kept->len + size > dump->largest_record) {
		g_byte_array_set_size(kept, 0);
		intmap_deinit(&dump->debug_places);
		dump->batch_has_loads = false;
	}
	g_byte_array_append(kept, record.at, size);
	intmap_claim(&dump->debug_places, cursor_u64(&record))->value =
		(uint64_t)(kept->len - size) << 32 | size;
}

static void keep_preamble(struct jitdump *dump, const struct dump_record *record)
{
	if (record->kind == CODE_DEBUG_INFO)
		keep_debug_info(dump, record->body);
	else if (record->kind == CODE_UNWINDING_INFO)
		g_byte_array_append(g_byte_array_set_size(dump->unwinding, 0), record->body.at,
				    (guint)cursor_remaining(&record->body));
}

static void report_move(struct jitdump *dump, struct cursor cur, uint64_t time,
			const struct sighting_sink *sink)
{
	enum {
		LONGEST_GROUP = 8
	};

	cursor_bytes(&cur, 16);

	uint64_t from = cursor_u64(&cur);
	uint64_t to = cursor_u64(&cur);

	cursor_u64(&cur);

	uint64_t offset = intmap_get(&dump->groups, cursor_u64(&cur));
	struct dump_record record;

	if (cur.overrun)
		return;
	if (time)
		sink->vanished(sink->context, from, time);
	for (unsigned i = 0; offset && i < LONGEST_GROUP; i++, offset += record.size) {
		if (!read_record(dump, offset, &record, NULL) || !record.size)
			break;
		keep_preamble(dump, &record);
		if (record.kind == CODE_LOAD) {
			report_load(dump, record.body, time, to, sink);
			break;
		}
	}
}

static void take_record(struct jitdump *dump, const struct dump_record *record,
			const struct sighting_sink *sink)
{
	dump->offset += record->size;
	keep_preamble(dump, record);
	if (record->kind == CODE_LOAD) {
		uint64_t index =
			report_load(dump, record->body, time_of(dump, record->stamp), 0, sink);

		intmap_claim(&dump->groups, index)->value = dump->group_offset;
	} else if (record->kind == CODE_MOVE) {
		report_move(dump, record->body, time_of(dump, record->stamp), sink);
	} else {
		return;
	}
	g_byte_array_set_size(dump->unwinding, 0);
	dump->group_offset = dump->offset;
}

static bool read_records(struct jitdump *dump, const struct sighting_sink *sink,
			 const struct budget *budget, GError **error)
{
	struct dump_record record;

	if (!dump->offset && !read_header(dump, error))
		return false;
	while (dump->offset && !dump->is_behind) {
		if (!read_record(dump, dump->offset, &record, error))
			return false;
		if (!record.size)
			break;
		take_record(dump, &record, sink);
		dump->is_behind = budget_is_spent(budget);
	}
	return true;
}

bool jitdump_read(struct jitdump *dump, const struct sighting_sink *sink,
		  const struct budget *budget, GError **error)
{
	if (dump->broken)
		return true;
	dump->is_behind = false;
	dump->largest_record = budget ? LARGEST_WITHIN_BUDGET : LARGEST_RECORD;
	dump->broken = !read_records(dump, sink, budget, error);
	return !dump->broken;
}

bool jitdump_is_behind(const struct jitdump *dump)
{
	return dump->is_behind;
}

void jitdump_read_whole(struct jitdump *dump, const struct sighting_sink *sink)
{
	g_autoptr(GError) error = NULL;

	if (!jitdump_read(dump, sink, NULL, &error))
		notice(dump->notices, "%s", error->message);
	else if (!bytes_at(dump, dump->offset, 1).overrun)
		notice(dump->notices,
		       "%s: offset %" PRIu64 ": it ends inside a record; every whole one is used",
		       dump->path, dump->offset);
}
