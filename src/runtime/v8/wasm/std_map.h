/*
 * Reads a std::map of libstdc++ whose keys are addresses, while its owner may be changing it. An
 * entry can then be missed, so a caller has to check what it gets. A map is given by the address of
 * its header node.
 */
#pragma once

#include "remote/reader.h"

enum {
	STD_MAP_SIZE = 40 /* from its header node on */
};

struct std_map_entry {
	uint64_t node;
	uint64_t key;
	uint64_t values[2];
};

bool std_map_is_at(struct remote_reader *reader, uint64_t address);
uint64_t std_map_count(struct remote_reader *reader, uint64_t map);

/* The last entry whose key is not above this one. */
bool std_map_floor(struct remote_reader *reader, uint64_t map, uint64_t key,
		   struct std_map_entry *entry);

/* The first entry whose key is above this one. */
bool std_map_above(struct remote_reader *reader, uint64_t map, uint64_t key,
		   struct std_map_entry *entry);

/* Steps from an entry to the next. The keys always rise, so a loop over them ends. */
bool std_map_next(struct remote_reader *reader, uint64_t map, struct std_map_entry *entry);
