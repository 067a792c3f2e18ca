#include "perfdata/header.h"

#include "base/pack.h"

#include <inttypes.h>

enum {
	SECTION_SIZE = 16,
	MOST_EVENTS = 1 << 16,
	EVENT_UPDATE_NAME = 2,
};

/* Reads an offset and a size, and gives the bytes of the file that they mean. */
static struct cursor take_section(struct cursor *table, struct cursor file)
{
	cursor_bytes(&file, cursor_u64(table));

	struct cursor section = cursor_slice(&file, cursor_u64(table));

	section.overrun |= table->overrun;
	return section;
}

static struct recorded_event *continued_event(const struct perf_meta *meta,
					      const struct perf_event_attr *attr)
{
	struct recorded_event *last = meta->unfinished;

	return last && memcmp(&last->attr, attr, WRITTEN_ATTR_SIZE) == 0 ? last : NULL;
}

static bool add_event(struct perf_meta *meta, struct cursor attr_bytes, struct cursor ids,
		      bool in_pipe, GError **error)
{
	struct perf_event_attr attr;

	if (meta->event_count == MOST_EVENTS)
		return fail(error, ERROR_CORRUPT, "it has more than %d events", MOST_EVENTS);
	perf_attr_read(attr_bytes, &attr);

	struct recorded_event *event =
		continued_event(meta, &attr) ?: perf_meta_add_event(meta, &attr, NULL);
	bool is_full = cursor_remaining(&ids) == IDS_PER_ATTR_RECORD * sizeof(uint64_t);

	meta->unfinished = in_pipe && is_full ? event : NULL;
	while (cursor_remaining(&ids) >= sizeof(uint64_t))
		perf_meta_add_id(meta, event, cursor_u64(&ids));
	return true;
}

static bool read_events(struct cursor *header, struct cursor file, struct perf_meta *meta,
			GError **error)
{
	uint64_t entry_size = cursor_u64(header);
	struct cursor table = take_section(header, file);
	size_t id_bytes = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
		return fail(error, ERROR_CORRUPT, "offset 16: an event cannot be %" PRIu64 " bytes",
			    entry_size);
	if (table.overrun || cursor_remaining(&table) < entry_size)
		return fail(
			error, ERROR_CORRUPT,
			"offset 24: the table of events is empty or lies past the end of the file");
	while (cursor_remaining(&table) >= entry_size) {
		struct cursor attr = cursor_slice(&table, entry_size - SECTION_SIZE);
		size_t offset = (size_t)(table.at - file.at);
		struct cursor ids = take_section(&table, file);

		id_bytes += cursor_remaining(&ids);
		if (ids.overrun || id_bytes > cursor_remaining(&file))
			return fail(error, ERROR_CORRUPT,
				    "offset %zu: an event has more ids than the file can hold",
				    offset);
		if (!add_event(meta, attr, ids, false, error))
			return false;
	}
	return true;
}

static void read_bitmap(struct cursor *header, uint64_t bitmap[4])
{
	for (unsigned i = 0; i < 4; i++)
		bitmap[i] = cursor_u64(header);
	/* A 32-bit writer of the other byte order has the halves the other way round. */
	if (header->swap && !(bitmap[0] >> FEATURE_HOSTNAME & 1) &&
	    bitmap[0] >> (32 + FEATURE_HOSTNAME) & 1) {
		for (unsigned i = 0; i < 4; i++)
			bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
	}
}

static void read_features(struct cursor *header, struct cursor file, struct perf_meta *meta,
			  struct perf_layout *layout)
{
	struct cursor table = file;
	uint64_t bitmap[4];

	read_bitmap(header, bitmap);
	cursor_bytes(&table, layout->data_end);
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!(bitmap[feature / 64] >> feature % 64 & 1))
			continue;

		struct cursor body = take_section(&table, file);

		if (body.overrun)
			layout->truncated = true;
		else
			meta->features[feature] =
				g_bytes_new_static(body.at, cursor_remaining(&body));
	}
}

static bool read_seekable(struct cursor header, struct cursor file, struct perf_meta *meta,
			  struct perf_layout *layout, GError **error)
{
	size_t file_size = cursor_remaining(&file);

	if (!read_events(&header, file, meta, error))
		return false;

	uint64_t start = cursor_u64(&header);
	uint64_t size = cursor_u64(&header);

	if (start > file_size)
		return fail(error, ERROR_CORRUPT,
			    "offset 40: the data starts at %" PRIu64 ", past the end of the file",
			    start);
	layout->truncated = size == 0 || size > file_size - start;
	layout->data_start = start;
	layout->data_end = layout->truncated ? file_size : start + size;
	cursor_bytes(&header, SECTION_SIZE);
	if (!layout->truncated)
		read_features(&header, file, meta, layout);
	return true;
}

bool perf_header_read(const struct perf_input *input, struct perf_meta *meta,
		      struct perf_layout *layout, GError **error)
{
	struct cursor file = cursor_over(input->bytes, input->size);
	struct cursor header = file;

	if (!is_perf_magic(cursor_u64(&header)))
		return fail(error, ERROR_UNSUPPORTED,
			    "not a recording: it does not begin with PERFILE2");

	uint64_t size = cursor_u64(&header);

	/* The first magic is the same in both byte orders, but a header is never this large. */
	meta->swap = file.swap = header.swap = size && !(uint32_t)size;
	size = meta->swap ? __builtin_bswap64(size) : size;
	if (size == PIPE_HEADER_SIZE) {
		*layout = (struct perf_layout){ true, false, PIPE_HEADER_SIZE, input->size };
		return true;
	}
	header = cursor_slice(&header, size - PIPE_HEADER_SIZE);
	if (header.overrun)
		return fail(error, ERROR_CORRUPT, "offset 8: the file is shorter than its header");
	return read_seekable(header, file, meta, layout, error);
}

static bool absorb_attr(struct perf_meta *meta, struct cursor body, GError **error)
{
	struct cursor peek = body;

	cursor_u32(&peek);

	uint32_t size = cursor_u32(&peek);
	struct cursor attr = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);

	if (attr.overrun)
		return fail(error, ERROR_CORRUPT, "an event of %u bytes overruns its record", size);
	return add_event(meta, attr, body, true, error);
}

static void absorb_event_update(struct perf_meta *meta, struct cursor body)
{
	uint64_t kind = cursor_u64(&body);
	struct recorded_event *event = intmap_pointer(&meta->events_by_id, cursor_u64(&body));
	const char *name = cursor_string(&body);

	if (kind == EVENT_UPDATE_NAME && event && *name) {
		g_free(event->name);
		event->name = g_strdup(name);
	}
}

bool perf_header_absorb(struct perf_meta *meta, const struct perf_record *record,
			struct cursor extra, GByteArray *build_ids, GError **error)
{
	struct cursor body = perf_record_body(record);
	uint64_t feature;

	switch (record->type) {
	case RECORD_ATTR:
		return absorb_attr(meta, body, error);
	case RECORD_FEATURE:
		feature = cursor_u64(&body);
		if (feature < FEATURE_COUNT && cursor_remaining(&body))
			perf_meta_set_feature(meta, feature, body.at, cursor_remaining(&body));
		break;
	case RECORD_TRACING_DATA:
		perf_meta_set_feature(meta, FEATURE_TRACING_DATA, extra.at,
				      cursor_remaining(&extra));
		break;
	case RECORD_BUILD_ID:
		pack_bytes(build_ids, record->start, record->size);
		break;
	case RECORD_EVENT_UPDATE:
		absorb_event_update(meta, body);
		break;
	default:
		break;
	}
	return true;
}
