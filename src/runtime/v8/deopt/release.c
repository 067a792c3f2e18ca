#include "runtime/v8/deopt/release.h"

static const struct deopt_release releases[] = {
	{ 10, .mark_holder = 32, .mark_byte = 16, .mark_mask = 0x01, .code_relocations = 8,
	  .position_mode = 15, .jump_mode = 21, .trace_index = 1, .trace_return = 2,
	  .drops_data = true },
	{ 11, .mark_byte = 54, .mark_mask = 0x01, .code_relocations = 8, .position_mode = 14,
	  .jump_mode = 20, .trace_index = 1, .trace_return = 3 },
	{ 12, .mark_byte = 51, .mark_mask = 0x20, .stream_relocations = 16, .position_mode = 15,
	  .jump_mode = 20, .trace_index = 1, .trace_return = 3 },
	{ 13, .mark_byte = 52, .mark_mask = 0x40, .stream_relocations = 16, .position_mode = 17,
	  .jump_mode = 22, .trace_index = 2, .trace_return = 4 },
	{ 14, .mark_byte = 52, .mark_mask = 0x80, .stream_relocations = 16, .position_mode = 17,
	  .jump_mode = 22, .detached_reason = 1, .trace_index = 2, .trace_return = 4,
	  .describes_returns = true, .erases_code = true },
};

const struct deopt_release *deopt_release_of(const struct v8_layout *layout)
{
	for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
		if (releases[i].major == layout->release->major)
			return &releases[i];
	}
	return NULL;
}
