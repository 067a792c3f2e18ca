#include "perfdata/inflater.h"

#include <inttypes.h>
#include <zstd.h>

enum {
	BLOCK_SIZE = 512 << 10,
	/*
	 * What tells a bomb from a recording, once the allowances are used up. The largest sample,
	 * with the same stack copy as the one before, still takes 8 bytes.
	 */
	MOST_BYTES_PER_BYTE = 8192,
	MOST_RECORDS_PER_BYTE = 16,
	BYTES_ALLOWANCE = 32 << 20,
	RECORDS_ALLOWANCE = 1 << 20,
};

struct block {
	uint64_t newest;
	uint8_t bytes[BLOCK_SIZE];
};

struct inflater {
	const struct perf_meta *meta;
	ZSTD_DStream *stream;
	ZSTD_inBuffer input;
	const uint8_t *source;
	uint64_t consumed;
	uint64_t produced;
	uint64_t records;
	bool drained;
	GPtrArray *full_blocks;
	struct block *block;
	size_t taken;
	size_t filled;
};

static struct block *new_block(void)
{
	struct block *block = g_malloc(sizeof(*block));

	block->newest = 0;
	return block;
}

struct inflater *inflater_create(const struct perf_meta *meta)
{
	struct inflater *inflater = g_new0(struct inflater, 1);

	inflater->meta = meta;
	inflater->stream = ZSTD_createDStream();
	inflater->drained = true;
	inflater->full_blocks = g_ptr_array_new_with_free_func(g_free);
	inflater->block = new_block();
	return inflater;
}

void inflater_destroy(struct inflater *inflater)
{
	ZSTD_freeDStream(inflater->stream);
	g_ptr_array_unref(inflater->full_blocks);
	g_free(inflater->block);
	g_free(inflater);
}

void inflater_feed(struct inflater *inflater, const struct perf_record *record)
{
	struct cursor body = perf_record_body(record);

	if (record->type == RECORD_COMPRESSED2) {
		uint64_t size = cursor_u64(&body);

		body = cursor_slice(&body, MIN(size, cursor_remaining(&body)));
	}
	inflater->input = (ZSTD_inBuffer){ body.at, cursor_remaining(&body), 0 };
	inflater->source = record->start;
	inflater->drained = false;
}

/* The part of a record at the end of a full block moves to the start of the next. */
static void start_block(struct inflater *inflater)
{
	struct block *next = new_block();

	inflater->filled -= inflater->taken;
	memcpy(next->bytes, &inflater->block->bytes[inflater->taken], inflater->filled);
	inflater->taken = 0;
	g_ptr_array_add(inflater->full_blocks, inflater->block);
	inflater->block = next;
}

static bool is_bomb(const struct inflater *inflater)
{
	return inflater->produced > BYTES_ALLOWANCE + inflater->consumed * MOST_BYTES_PER_BYTE ||
	       inflater->records > RECORDS_ALLOWANCE + inflater->consumed * MOST_RECORDS_PER_BYTE;
}

static bool inflate_more(struct inflater *inflater, GError **error)
{
	g_assert(inflater->block);
	if (inflater->filled == BLOCK_SIZE)
		start_block(inflater);

	ZSTD_outBuffer output = { inflater->block->bytes, BLOCK_SIZE, inflater->filled };
	size_t position = inflater->input.pos;
	size_t result = ZSTD_decompressStream(inflater->stream, &output, &inflater->input);

	if (ZSTD_isError(result))
		return fail(error, ERROR_CORRUPT, "a compressed record is broken: %s",
			    ZSTD_getErrorName(result));
	inflater->produced += output.pos - inflater->filled;
	inflater->consumed += inflater->input.pos - position;
	if (is_bomb(inflater))
		return fail(error, ERROR_CORRUPT,
			    "%" PRIu64 " compressed bytes expand to %" PRIu64
			    " MB, which no real recording does",
			    inflater->consumed, inflater->produced >> 20);
	inflater->filled = output.pos;
	inflater->drained = inflater->input.pos == inflater->input.size && output.pos < BLOCK_SIZE;
	return true;
}

bool inflater_next(struct inflater *inflater, struct perf_record *record, GError **error)
{
	for (;;) {
		size_t available = inflater->filled - inflater->taken;

		if (available >= RECORD_HEADER_SIZE) {
			*record = perf_record_at(inflater->meta,
						 inflater->block->bytes + inflater->taken);
			if (record->size < RECORD_HEADER_SIZE)
				return fail(error, ERROR_CORRUPT,
					    "a compressed record holds a record of %u bytes",
					    record->size);
			if (record->size <= available)
				break;
		}
		record->start = NULL;
		if (inflater->drained)
			return true;
		if (!inflate_more(inflater, error))
			return false;
	}
	inflater->taken += record->size;
	inflater->records++;
	record->time = perf_record_time(record);
	inflater->block->newest = MAX(inflater->block->newest, record->time);
	return true;
}

const uint8_t *inflater_source(const struct inflater *inflater)
{
	return inflater->source;
}

bool inflater_is_between_records(const struct inflater *inflater)
{
	return inflater->taken == inflater->filled;
}

void inflater_release(struct inflater *inflater, uint64_t time)
{
	for (guint i = inflater->full_blocks->len; i-- > 0;) {
		const struct block *block = inflater->full_blocks->pdata[i];

		if (block->newest <= time)
			g_ptr_array_remove_index_fast(inflater->full_blocks, i);
	}
}

size_t inflater_bytes_held(const struct inflater *inflater)
{
	return inflater->full_blocks->len * sizeof(struct block);
}
