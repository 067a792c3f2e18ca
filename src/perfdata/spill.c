#include "perfdata/spill.h"

#include "base/files.h"

#include <unistd.h>
#include <zstd.h>

enum {
	/* A run is compressed in chunks, and only one chunk of each run is in memory at a time. */
	CHUNK_SIZE = 256 << 10,
	PACKED_SIZE = ZSTD_COMPRESSBOUND(CHUNK_SIZE),
	MOST_RUNS = 1024,
	FAST_LEVEL = 1,
};

/* An unpacked chunk is a series of records, each of which has its time in front. */
struct chunk {
	uint64_t first_time;
	uint64_t offset;
	size_t packed_size;
};

struct run {
	uint64_t time; /* of its next record */
	guint next_chunk;
	guint end_chunk; /* It is larger in each run that is added later. */
	uint8_t *bytes;
	struct cursor left; /* the part of `bytes` that has not been taken */
};

struct record_spill {
	const struct perf_meta *meta;
	int fd;
	uint64_t file_size;
	GArray *chunks;
	GArray *runs;	/* sorted, so that the first holds the oldest record */
	uint8_t *spent; /* the bytes of the run that ended last */
	uint8_t packed[PACKED_SIZE];
};

struct record_spill *record_spill_create(const struct perf_meta *meta)
{
	struct record_spill *spill = g_new0(struct record_spill, 1);

	spill->meta = meta;
	spill->fd = -1;
	spill->chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
	spill->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
	return spill;
}

static struct run *run_at(const struct record_spill *spill, guint index)
{
	return &g_array_index(spill->runs, struct run, index);
}

static const struct chunk *chunk_at(const struct record_spill *spill, guint index)
{
	return &g_array_index(spill->chunks, struct chunk, index);
}

void record_spill_destroy(struct record_spill *spill)
{
	for (guint i = 0; i < spill->runs->len; i++)
		g_free(run_at(spill, i)->bytes);
	if (spill->fd >= 0)
		close(spill->fd);
	g_array_unref(spill->runs);
	g_array_unref(spill->chunks);
	g_free(spill->spent);
	g_free(spill);
}

static bool comes_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->end_chunk < b->end_chunk;
}

/* Moves the first run back to its place. It is usually there already. */
static void settle_first(struct record_spill *spill)
{
	struct run *runs = run_at(spill, 0);

	for (guint i = 1; i < spill->runs->len && comes_before(&runs[i], &runs[i - 1]); i++) {
		struct run later = runs[i - 1];

		runs[i - 1] = runs[i];
		runs[i] = later;
	}
}

static bool write_chunk(struct record_spill *spill, const uint8_t *bytes, size_t size,
			GError **error)
{
	struct chunk chunk = {
		.offset = spill->file_size,
		.packed_size = ZSTD_compress(spill->packed, PACKED_SIZE, bytes, size, FAST_LEVEL),
	};

	if (ZSTD_isError(chunk.packed_size))
		g_error("no memory to compress with");
	if (spill->fd < 0)
		spill->fd = open_scratch_file();
	if (spill->fd < 0 || !write_all(spill->fd, spill->packed, chunk.packed_size))
		return fail_errno(error, "cannot sort its records in %s", g_get_tmp_dir());
	memcpy(&chunk.first_time, bytes, sizeof(chunk.first_time));
	g_array_append_val(spill->chunks, chunk);
	spill->file_size += chunk.packed_size;
	return true;
}

bool record_spill_add(struct record_spill *spill, struct record_order *order, GError **error)
{
	g_autofree uint8_t *bytes = g_malloc(CHUNK_SIZE);
	struct run run = { .next_chunk = spill->chunks->len };
	size_t used = 0;

	if (spill->runs->len == MOST_RUNS)
		return fail(
			error, ERROR_UNSUPPORTED,
			"too many records wait to be put in time order: over %d times what is held in memory",
			MOST_RUNS);
	record_order_release(order, UINT64_MAX);
	for (struct timed_record record; record_order_take(order, &record);) {
		size_t size = perf_record_at(spill->meta, record.start).size;

		if (used + sizeof(record.time) + size > CHUNK_SIZE) {
			if (!write_chunk(spill, bytes, used, error))
				return false;
			used = 0;
		}
		memcpy(bytes + used, &record.time, sizeof(record.time));
		memcpy(bytes + used + sizeof(record.time), record.start, size);
		used += sizeof(record.time) + size;
	}
	record_order_release(order, 0); /* This gives back the room of what was taken. */
	if (!used)
		return true;
	if (!write_chunk(spill, bytes, used, error))
		return false;
	run.end_chunk = spill->chunks->len;
	run.time = chunk_at(spill, run.next_chunk)->first_time;
	g_array_prepend_val(spill->runs, run);
	settle_first(spill);
	return true;
}

bool record_spill_has(const struct record_spill *spill, uint64_t time)
{
	return spill->runs->len && run_at(spill, 0)->time <= time;
}

static bool read_chunk(struct record_spill *spill, struct run *run, GError **error)
{
	const struct chunk *chunk = chunk_at(spill, run->next_chunk++);

	if (read_at(spill->fd, spill->packed, chunk->packed_size, chunk->offset) < 0)
		return fail_errno(error, "cannot read its records back from %s", g_get_tmp_dir());
	if (!run->bytes)
		run->bytes = g_malloc(CHUNK_SIZE);

	size_t size = ZSTD_decompress(run->bytes, CHUNK_SIZE, spill->packed, chunk->packed_size);

	if (ZSTD_isError(size))
		return fail(error, ERROR_FAILED, "cannot read its records back from %s: %s",
			    g_get_tmp_dir(), ZSTD_getErrorName(size));
	run->left = cursor_over(run->bytes, size);
	return true;
}

bool record_spill_take(struct record_spill *spill, struct timed_record *record, GError **error)
{
	struct run *run = run_at(spill, 0);

	if (!cursor_remaining(&run->left) && !read_chunk(spill, run, error))
		return false;
	record->time = cursor_u64(&run->left);
	record->start = run->left.at;
	cursor_bytes(&run->left, perf_record_at(spill->meta, record->start).size);

	struct cursor ahead = run->left;

	if (cursor_remaining(&ahead)) {
		run->time = cursor_u64(&ahead);
	} else if (run->next_chunk < run->end_chunk) {
		run->time = chunk_at(spill, run->next_chunk)->first_time;
	} else {
		g_free(spill->spent);
		spill->spent = run->bytes;
		g_array_remove_index(spill->runs, 0);
		return true;
	}
	settle_first(spill);
	return true;
}
