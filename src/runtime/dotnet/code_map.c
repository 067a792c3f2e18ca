#include "runtime/dotnet/code_map.h"

#include "base/compare.h"
#include "base/search.h"

enum {
	/* The runtime cuts an IL map off at this length, which leaves gaps that cannot be seen. */
	LONGEST_IL_MAP = 7000,
	MOST_NODES = 1 << 14,
	MOST_MAPPINGS = 1 << 16,
	DEEPEST_INLINING = 64,
	NODE_SIZE = 20,
	MAPPING_SIZE = 13,
};

static int compare_offsets(const void *a, const void *b)
{
	return compare_u64(((const struct stretch *)a)->offset,
			   ((const struct stretch *)b)->offset);
}

static GArray *read_il_map(struct cursor cur)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	uint16_t count = cursor_u16(&cur);
	struct cursor il_offsets = cursor_slice(&cur, count * sizeof(uint32_t));
	struct cursor offsets = cursor_slice(&cur, count * sizeof(uint32_t));

	while (count < LONGEST_IL_MAP && cursor_remaining(&offsets)) {
		struct stretch entry = { cursor_u32(&offsets), 0, cursor_u32(&il_offsets) };

		g_array_append_val(entries, entry);
	}
	g_array_sort(entries, compare_offsets);
	return entries;
}

struct links {
	uint32_t child;
	uint32_t sibling;
};

/* A node has its first child and its next sibling. Going down from the root gives the parents. */
static void link_nodes(struct code_map *map, const struct links *links)
{
	g_autofree uint32_t *queue = g_new0(uint32_t, map->nodes->len);

	for (uint32_t done = 0, queued = 1; done < queued; done++) {
		uint32_t parent = queue[done], depth = code_map_node(map, parent)->depth + 1;

		for (uint32_t child = links[parent].child;
		     depth < DEEPEST_INLINING && child && child < map->nodes->len &&
		     !code_map_node(map, child)->depth;
		     child = links[child].sibling) {
			code_map_node(map, child)->parent = parent;
			code_map_node(map, child)->depth = depth;
			queue[queued++] = child;
		}
	}
}

static void read_nodes(struct code_map *map, struct cursor cur, uint32_t count)
{
	g_autofree struct links *links = g_new0(struct links, count);

	for (uint32_t i = 0; i < count; i++) {
		struct inline_node node = { cursor_u64(&cur) };

		/* This should be the offset of the call, but .NET 10 leaves it uninitialised. */
		cursor_u32(&cur);
		links[i].child = cursor_u32(&cur);
		links[i].sibling = cursor_u32(&cur);
		g_array_append_val(map->nodes, node);
	}
	link_nodes(map, links);
}

static GArray *read_rich(struct code_map *map, struct cursor cur)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	uint32_t node_count = cursor_u32(&cur), count = cursor_u32(&cur);
	struct cursor nodes = cursor_slice(&cur, (uint64_t)node_count * NODE_SIZE);

	if (!node_count || node_count > MOST_NODES || count > MOST_MAPPINGS || cur.overrun ||
	    cursor_remaining(&cur) != (size_t)count * MAPPING_SIZE)
		return entries;
	read_nodes(map, nodes, node_count);
	while (count--) {
		struct stretch entry = { .il_offset = cursor_u32(&cur) };

		entry.node = cursor_u32(&cur);
		entry.offset = cursor_u32(&cur);
		cursor_u8(&cur); /* the kind of boundary */
		if (entry.node >= node_count ||
		    (entry.node && !code_map_node(map, entry.node)->depth))
			entry = (struct stretch){ entry.offset, 0, IL_NONE };
		g_array_append_val(entries, entry);
	}
	g_array_sort(entries, compare_offsets);
	return entries;
}

/* Of the entries at one offset, all but the last are of statements that have no code. */
static void add_stretch(struct code_map *map, struct stretch stretch)
{
	struct stretch *last =
		map->stretches->len ? code_map_stretch(map, map->stretches->len - 1) : NULL;

	if (last && last->offset == stretch.offset)
		*last = stretch;
	else
		g_array_append_val(map->stretches, stretch);
}

void code_map_init(struct code_map *map, struct cursor il_map, struct cursor rich, uint32_t size)
{
	map->nodes = g_array_new(FALSE, FALSE, sizeof(struct inline_node));
	map->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));

	g_autoptr(GArray) outer_entries = read_il_map(il_map);
	g_autoptr(GArray) inner_entries = read_rich(map, rich);
	const struct stretch *outer = (void *)outer_entries->data;
	const struct stretch *inner = (void *)inner_entries->data;
	uint32_t root_il_offset = IL_NONE;

	for (guint o = 0, i = 0; o < outer_entries->len || i < inner_entries->len;) {
		bool is_outer = i == inner_entries->len ||
				(o < outer_entries->len && outer[o].offset <= inner[i].offset);
		struct stretch stretch = is_outer ? outer[o++] : inner[i++];

		if (is_outer)
			root_il_offset = stretch.il_offset;
		stretch.root_il_offset = stretch.node ? root_il_offset : stretch.il_offset;
		if (stretch.offset < size)
			add_stretch(map, stretch);
	}
}

void code_map_deinit(struct code_map *map)
{
	g_array_unref(map->nodes);
	g_array_unref(map->stretches);
}

guint code_map_stretch_at(const struct code_map *map, uint32_t offset)
{
	size_t after =
		search_first(i, 1, map->stretches->len, code_map_stretch(map, i)->offset > offset);

	return (guint)after - 1;
}

bool *code_map_nodes_with_code(const struct code_map *map)
{
	bool *has_code = g_new0(bool, map->nodes->len + 1);

	has_code[0] = true;
	for (guint i = 0; i < map->stretches->len; i++) {
		for (uint32_t node = code_map_stretch(map, i)->node; !has_code[node];
		     node = code_map_node(map, node)->parent)
			has_code[node] = true;
	}
	return has_code;
}
