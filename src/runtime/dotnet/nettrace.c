#include "runtime/dotnet/nettrace.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/intmap.h"
#include "base/pack.h"

#include <inttypes.h>

#define SERIALIZER "!FastSerialization.1"
/* A block is parsed in one piece. The runtime writes blocks of 100 KB. */
#define BLOCK_SIZE_LIMIT (1 << 20)
#define TYPE_NAME_LIMIT 64
#define TRACE_OBJECT_SIZE 48
#define ACTIVITY_ID_SIZE 16

enum tag {
	TAG_NULL = 1,
	TAG_BEGIN = 5,
	TAG_END = 6,
};

/* Which fields a compressed event header has. The others keep their last value. */
enum header_field {
	HAS_METADATA_ID = 0x01,
	HAS_SEQUENCE = 0x02,
	HAS_THREAD = 0x04,
	HAS_STACK = 0x08,
	HAS_ACTIVITY = 0x10,
	HAS_RELATED_ACTIVITY = 0x20,
	HAS_PAYLOAD_SIZE = 0x80,
};

struct event_header {
	uint32_t metadata_id;
	uint64_t ticks;
	uint64_t payload_size;
};

struct nettrace {
	GByteArray *unread;
	uint64_t offset; /* in the stream, of the first unread byte */
	bool ended;
	uint64_t ticks_per_second;
	uint32_t pid;
	struct intmap kinds; /* metadata id -> enum event_kind */
	event_handler *handler;
	void *context;
};

struct nettrace *nettrace_create(void)
{
	struct nettrace *trace = g_new0(struct nettrace, 1);

	trace->unread = g_byte_array_new();
	trace->ticks_per_second = SECOND;
	return trace;
}

void nettrace_destroy(struct nettrace *trace)
{
	g_byte_array_unref(trace->unread);
	intmap_deinit(&trace->kinds);
	g_free(trace);
}

bool nettrace_ended(const struct nettrace *trace)
{
	return trace->ended;
}

uint32_t nettrace_pid(const struct nettrace *trace)
{
	return trace->pid;
}

/* The runtime's own events come without names and fields: only provider and number tell. */
static void take_metadata(struct nettrace *trace, struct cursor payload)
{
	uint32_t id = cursor_u32(&payload);
	g_autofree char *provider = event_take_string(&payload);
	enum event_kind kind = event_kind_of(provider, cursor_u32(&payload));

	if (kind != EVENT_OTHER)
		intmap_claim(&trace->kinds, id)->value = kind;
}

static void take_event(struct nettrace *trace, const struct event_header *header,
		       struct cursor payload)
{
	struct trace_event event = {
		.kind = (enum event_kind)intmap_get(&trace->kinds, header->metadata_id),
		.time = (uint64_t)((unsigned __int128)header->ticks * SECOND /
				   trace->ticks_per_second),
		.payload = payload,
	};

	if (event.kind != EVENT_OTHER && !payload.overrun)
		trace->handler(trace->context, &event);
}

static struct cursor read_compressed_event(struct cursor *cur, struct event_header *header)
{
	uint8_t fields = cursor_u8(cur);
	unsigned unused_numbers = (fields & HAS_SEQUENCE ? 3 : 0) + (fields & HAS_THREAD ? 1 : 0) +
				  (fields & HAS_STACK ? 1 : 0);

	if (fields & HAS_METADATA_ID)
		header->metadata_id = (uint32_t)cursor_varint(cur);
	while (unused_numbers--)
		cursor_varint(cur);
	header->ticks += cursor_varint(cur);
	if (fields & HAS_ACTIVITY)
		cursor_bytes(cur, ACTIVITY_ID_SIZE);
	if (fields & HAS_RELATED_ACTIVITY)
		cursor_bytes(cur, ACTIVITY_ID_SIZE);
	if (fields & HAS_PAYLOAD_SIZE)
		header->payload_size = cursor_varint(cur);
	return cursor_slice(cur, header->payload_size);
}

static struct cursor read_plain_event(struct cursor *cur, struct event_header *header)
{
	cursor_u32(cur); /* size */
	header->metadata_id = cursor_u32(cur) & INT32_MAX;
	cursor_bytes(cur, 28); /* sequence, two threads, CPU and stack */
	header->ticks = cursor_u64(cur);
	cursor_bytes(cur, 2 * ACTIVITY_ID_SIZE);
	header->payload_size = cursor_u32(cur);

	struct cursor payload = cursor_slice(cur, header->payload_size);

	cursor_bytes(cur, MIN(-header->payload_size & 3, cursor_remaining(cur)));
	return payload;
}

static bool read_events(struct nettrace *trace, struct cursor block, bool is_metadata)
{
	struct cursor start = block;
	uint16_t header_size = cursor_u16(&start);
	bool compressed = cursor_u16(&start) & 1;
	struct event_header header = { 0 };

	cursor_bytes(&block, header_size);
	while (cursor_remaining(&block)) {
		struct cursor payload = compressed ? read_compressed_event(&block, &header)
						   : read_plain_event(&block, &header);

		if (is_metadata)
			take_metadata(trace, payload);
		else
			take_event(trace, &header, payload);
	}
	return !block.overrun;
}

static bool read_trace_object(struct nettrace *trace, struct cursor object)
{
	cursor_bytes(&object, 24); /* the date, and the ticks at that date */
	trace->ticks_per_second = cursor_u64(&object);
	cursor_u32(&object); /* the size of a pointer */
	trace->pid = cursor_u32(&object);
	return trace->ticks_per_second != 0;
}

/* Where the object is not whole yet, this succeeds with `cur` overrun. */
static bool read_object(struct nettrace *trace, struct cursor *cur)
{
	const uint8_t *start = cur->at;
	uint8_t tag = cursor_u8(cur);

	trace->ended = tag == TAG_NULL;
	if (tag != TAG_BEGIN)
		return trace->ended;
	cursor_bytes(cur, 10); /* the tags and versions of its type */

	uint32_t length = cursor_u32(cur);
	char type[TYPE_NAME_LIMIT + 1] = "";

	if (length > TYPE_NAME_LIMIT)
		return false;
	cursor_copy(cur, type, length);
	cursor_u8(cur);

	bool is_trace = strcmp(type, "Trace") == 0;
	uint32_t size = is_trace ? TRACE_OBJECT_SIZE : cursor_u32(cur);

	if (!is_trace)
		cursor_bytes(cur, -(trace->offset + (uint64_t)(cur->at - start)) & 3);

	struct cursor body = cursor_slice(cur, size);

	tag = cursor_u8(cur);
	if (cur->overrun || tag != TAG_END)
		return cur->overrun && size <= BLOCK_SIZE_LIMIT;
	if (is_trace)
		return read_trace_object(trace, body);

	bool is_metadata = strcmp(type, "MetadataBlock") == 0;

	return (!is_metadata && strcmp(type, "EventBlock") != 0) ||
	       read_events(trace, body, is_metadata);
}

static bool read_preamble(struct cursor *cur, GError **error)
{
	const uint8_t *magic = cursor_bytes(cur, strlen(NETTRACE_MAGIC));
	uint32_t length = cursor_u32(cur);
	struct cursor rest = cursor_slice(cur, strlen(SERIALIZER));

	if (cur->overrun)
		return true;
	if (memcmp(magic, NETTRACE_MAGIC, strlen(NETTRACE_MAGIC)) != 0)
		return fail(error, ERROR_CORRUPT, "not a nettrace stream");
	if (length != strlen(SERIALIZER))
		return fail(error, ERROR_UNSUPPORTED,
			    "nettrace version %u is not supported, only 4 and 5 are",
			    cursor_u32(&rest));
	return true;
}

bool nettrace_feed(struct nettrace *trace, const void *bytes, size_t size, event_handler *handler,
		   void *context, GError **error)
{
	size_t used = 0;

	if (trace->ended)
		return true;
	trace->handler = handler;
	trace->context = context;
	pack_bytes(trace->unread, bytes, size);
	while (used < trace->unread->len && !trace->ended) {
		struct cursor cur =
			cursor_over(trace->unread->data + used, trace->unread->len - used);
		size_t available = cursor_remaining(&cur);

		if (!trace->offset && !read_preamble(&cur, error))
			return false;
		if (trace->offset && !read_object(trace, &cur))
			return fail(error, ERROR_CORRUPT,
				    "the nettrace stream is broken at byte %" PRIu64,
				    trace->offset);
		if (cur.overrun)
			break;
		used += available - cursor_remaining(&cur);
		trace->offset += available - cursor_remaining(&cur);
	}
	if (used)
		g_byte_array_remove_range(trace->unread, 0, (guint)used);
	return true;
}
