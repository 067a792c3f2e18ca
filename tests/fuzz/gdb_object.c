/* An object file that a JIT has listed for a debugger. */
#include "fuzz.h"

#include "runtime/gdbjit/object.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(timeline) timeline = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	struct budget budget = budget_of_time(SECOND);
	struct arena arena = { 0 };

	gdb_object_report(g_memdup2(data, size), size, (struct sighting){ 0 }, &budget, &sink);
	for (guint i = 0; i < timeline_claims(timeline)->len; i++) {
		const struct claim *claim = timeline_claims(timeline)->pdata[i];

		gdb_frame_rule(&claim->sighting, (struct bare_code){ .interrupted = true },
			       &processor_x86_64, &arena, NULL);
	}
	fuzz_timeline(timeline);
	arena_deinit(&arena);
	return 0;
}
