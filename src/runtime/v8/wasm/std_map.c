#include "runtime/v8/wasm/std_map.h"

enum {
	DEEPEST = 64
};

/* The header's parent is the root, its children are the first and last nodes, and a count follows.
 */
struct node {
	uint64_t colour;
	uint64_t parent;
	uint64_t left;
	uint64_t right;
	uint64_t key;
};

static bool read_node(struct remote_reader *reader, uint64_t address, struct node *node)
{
	return address && remote_read(reader, address, node, sizeof(*node));
}

static bool read_entry(struct remote_reader *reader, uint64_t node, struct std_map_entry *entry)
{
	uint64_t key = node + offsetof(struct node, key);

	if (!node)
		return false;
	*entry = (struct std_map_entry){
		node,
		remote_word(reader, key),
		{ remote_word(reader, key + 8), remote_word(reader, key + 16) },
	};
	return entry->key;
}

bool std_map_is_at(struct remote_reader *reader, uint64_t address)
{
	struct node header, root;

	if (!read_node(reader, address, &header) || (uint32_t)header.colour)
		return false;
	if (!header.parent)
		return header.left == address && header.right == address;
	return read_node(reader, header.parent, &root) && root.parent == address;
}

uint64_t std_map_count(struct remote_reader *reader, uint64_t map)
{
	return remote_word(reader, map + offsetof(struct node, key));
}

/* Gives the nearest node above the key, or the nearest of the others. */
static uint64_t descend(struct remote_reader *reader, uint64_t address, uint64_t key, bool above)
{
	uint64_t nearest = 0;
	struct node node;

	for (int depth = 0; depth < DEEPEST && read_node(reader, address, &node); depth++) {
		if ((node.key > key) == above)
			nearest = address;
		address = node.key > key ? node.left : node.right;
	}
	return nearest;
}

static uint64_t parent_of(struct remote_reader *reader, uint64_t node)
{
	return remote_word(reader, node + offsetof(struct node, parent));
}

bool std_map_floor(struct remote_reader *reader, uint64_t map, uint64_t key,
		   struct std_map_entry *entry)
{
	return read_entry(reader, descend(reader, parent_of(reader, map), key, false), entry) &&
	       entry->key <= key;
}

bool std_map_above(struct remote_reader *reader, uint64_t map, uint64_t key,
		   struct std_map_entry *entry)
{
	return read_entry(reader, descend(reader, parent_of(reader, map), key, true), entry) &&
	       entry->key > key;
}

bool std_map_next(struct remote_reader *reader, uint64_t map, struct std_map_entry *entry)
{
	uint64_t key = entry->key, address = entry->node;
	struct node node;

	if (!read_node(reader, address, &node))
		return false;
	if (node.right)
		return read_entry(reader, descend(reader, node.right, key, true), entry) &&
		       entry->key > key;
	for (int depth = 0; depth < DEEPEST && node.key <= key; depth++) {
		address = node.parent;
		if (address == map || !read_node(reader, address, &node))
			return false;
	}
	return read_entry(reader, address, entry) && entry->key > key;
}
