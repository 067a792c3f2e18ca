#include "runtime/v8/builtins.h"

#include "base/compare.h"
#include "base/search.h"
#include "runtime/v8/builtin_table.h"
#include "runtime/v8/frames.h"

#define CHECK_INTERVAL (50 * MILLISECOND)

enum {
	MOST_COPIES = 1024,
	COMPARED_SIZE = 64,
};

struct copy {
	uint64_t start;
	uint64_t checked; /* when it was last seen; 0 until its builtins have been reported */
};

struct v8_builtins {
	struct builtin_table table;
	GPtrArray *by_offset;
	GArray *copies;	   /* the block itself is the first */
	uint64_t last_end; /* when a copy that has gone was last seen, or 0 */
	uint8_t first_bytes[COMPARED_SIZE];
};

static int compare_offsets(const void *a, const void *b)
{
	return compare_u64((*(struct v8_builtin *const *)a)->offset,
			   (*(struct v8_builtin *const *)b)->offset);
}

struct v8_builtins *v8_builtins_find(struct remote_reader *reader, uint64_t header)
{
	struct v8_builtins found = { 0 };

	if (!builtin_table_read(&found.table, reader, header))
		return NULL;
	if (!remote_read(reader, found.table.block, found.first_bytes, COMPARED_SIZE)) {
		g_array_unref(found.table.builtins);
		return NULL;
	}
	found.by_offset = g_ptr_array_new();
	for (guint i = 0; i < found.table.builtins->len; i++)
		g_ptr_array_add(found.by_offset,
				&g_array_index(found.table.builtins, struct v8_builtin, i));
	g_ptr_array_sort(found.by_offset, compare_offsets);
	found.copies = g_array_new(FALSE, FALSE, sizeof(struct copy));
	g_array_append_val(found.copies, ((struct copy){ found.table.block }));
	return g_memdup2(&found, sizeof(found));
}

void v8_builtins_destroy(struct v8_builtins *builtins)
{
	g_ptr_array_unref(builtins->by_offset);
	g_array_unref(builtins->table.builtins);
	g_array_unref(builtins->copies);
	g_free(builtins);
}

static const struct copy *copy_at(const struct v8_builtins *builtins, uint64_t address)
{
	for (guint i = 0; builtins && i < builtins->copies->len; i++) {
		const struct copy *copy = &g_array_index(builtins->copies, struct copy, i);

		if (address - copy->start < builtins->table.block_size &&
		    (copy->checked || address == copy->start))
			return copy;
	}
	return NULL;
}

void v8_builtins_mapped(struct v8_builtins *builtins, const struct process_mapping *mapping)
{
	if (mapping->end - mapping->start >= builtins->table.block_size &&
	    builtins->copies->len < MOST_COPIES && !copy_at(builtins, mapping->start))
		g_array_append_val(builtins->copies, ((struct copy){ mapping->start }));
}

static void report(const struct v8_builtins *builtins, const struct copy *copy,
		   const struct sighting_sink *sink)
{
	for (guint i = 0; i < builtins->by_offset->len; i++) {
		const struct v8_builtin *builtin = builtins->by_offset->pdata[i];

		sink->appeared(
			sink->context,
			&(struct sighting){ copy->start + builtin->offset, builtin->size, ORIGIN_V8,
					    .absent = builtins->last_end, .seen = copy->checked,
					    .symbol = builtin->symbol,
					    .details = v8_builtin_details(builtin->symbol) });
	}
}

static void report_end(struct v8_builtins *builtins, const struct copy *copy,
		       const struct sighting_sink *sink)
{
	for (guint i = 0; i < builtins->by_offset->len; i++) {
		const struct v8_builtin *builtin = builtins->by_offset->pdata[i];

		sink->vanished(sink->context, copy->start + builtin->offset, copy->checked);
	}
	builtins->last_end = MAX(builtins->last_end, copy->checked);
}

/* A worker's copy is unmapped when the worker ends, and no record tells of that. */
void v8_builtins_update(struct v8_builtins *builtins, struct remote_reader *reader,
			const struct sighting_sink *sink)
{
	uint64_t now = clock_now();

	for (guint i = 0; i < builtins->copies->len; i++) {
		struct copy *copy = &g_array_index(builtins->copies, struct copy, i);
		bool is_new = !copy->checked;
		uint8_t bytes[COMPARED_SIZE];

		if (!is_new && (!i || now - copy->checked < CHECK_INTERVAL))
			continue;

		bool is_read = remote_read(reader, copy->start, bytes, sizeof(bytes));

		if (!is_read && errno != EFAULT)
			return;
		if (!i || (is_read && memcmp(bytes, builtins->first_bytes, sizeof(bytes)) == 0)) {
			copy->checked = now;
			if (is_new)
				report(builtins, copy, sink);
			continue;
		}
		if (!is_new)
			report_end(builtins, copy, sink);
		g_array_remove_index(builtins->copies, i--);
	}
}

const char *v8_builtin_symbol(const struct v8_builtins *builtins, uint32_t number)
{
	return builtins && number < builtins->table.builtins->len
		       ? g_array_index(builtins->table.builtins, struct v8_builtin, number).symbol
		       : NULL;
}

const char *v8_builtin_at(const struct v8_builtins *builtins, uint64_t address)
{
	const struct copy *copy = copy_at(builtins, address);

	if (!copy || !copy->checked)
		return NULL;

	struct v8_builtin *const *all = (struct v8_builtin *const *)builtins->by_offset->pdata;
	uint64_t offset = address - copy->start;
	size_t after = search_first(i, 0, builtins->by_offset->len, all[i]->offset > offset);

	return after && offset - all[after - 1]->offset < all[after - 1]->size
		       ? all[after - 1]->symbol
		       : NULL;
}
