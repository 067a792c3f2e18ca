/*
 * Finds the frozen callers of samples in virtual threads. The heap can be read only long after a
 * sample, so each carrier that has had such a sample is looked at in every turn. The callers are
 * known for the time between two looks that find the same mount with the same frames in the heap.
 */
#pragma once

#include "runtime/hotspot/chunks.h"

/* A zeroed struct is ready. */
struct hotspot_carriers {
	GPtrArray *all;
	struct chunk_layout layout;
	enum {
		LAYOUT_UNREAD,
		LAYOUT_KNOWN,
		LAYOUT_UNKNOWN
	} layout_state;
};

void hotspot_carriers_deinit(struct hotspot_carriers *carriers);

/* As `frozen` in struct runtime. It reads nothing. */
struct frozen_callers hotspot_carriers_find(struct hotspot_carriers *carriers, uint64_t fp,
					    uint64_t time);

/* Looks at each carrier that has been asked about lately. */
void hotspot_carriers_look(struct hotspot_carriers *carriers, const struct hotspot_vm *vm,
			   const struct hotspot_flag flags[FLAG_COUNT], const GPtrArray *surveys,
			   const struct budget *budget);
