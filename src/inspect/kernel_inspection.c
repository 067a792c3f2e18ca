#include "inspect/kernel_inspection.h"

#include "base/clock.h"
#include "runtime/bpf/tracker.h"
#include "symbols/elf_image.h"

#include <inttypes.h>
#include <string.h>

struct kernel_inspection {
	struct timeline *timeline;
	struct bpf_tracker *tracker;
	struct elf_image *memory; /* opened on first use */
};

static void add_function(void *timeline, const struct sighting *sighting)
{
	timeline_add(timeline, sighting);
}

static void remove_function(void *timeline, uint64_t address, uint64_t time)
{
	timeline_remove(timeline, address, time);
}

struct kernel_inspection *kernel_inspection_create(struct timeline *timeline)
{
	struct kernel_inspection *kernel = g_new0(struct kernel_inspection, 1);

	kernel->timeline = timeline;
	kernel->tracker = bpf_tracker_create(
		BPF_REPORT_ON_DEMAND, CLOCK_MONOTONIC,
		&(struct sighting_sink){ add_function, remove_function, timeline });
	return kernel;
}

void kernel_inspection_destroy(struct kernel_inspection *kernel)
{
	elf_image_destroy(kernel->memory);
	bpf_tracker_destroy(kernel->tracker);
	g_free(kernel);
}

bool kernel_inspection_refresh(struct kernel_inspection *kernel, GError **error)
{
	bpf_tracker_step(kernel->tracker);
	return bpf_tracker_report_all(kernel->tracker, error);
}

bool kernel_inspection_read(struct kernel_inspection *kernel, uint64_t address, uint8_t *bytes,
			    size_t size, GError **error)
{
	const struct sighting *body = timeline_sighting(kernel->timeline, address, clock_now());

	if (body && body->details && body->details->bytes &&
	    size <= body->size - (address - body->address)) {
		memcpy(bytes, body->details->bytes + (address - body->address), size);
		return true;
	}
	if (!kernel->memory && !(kernel->memory = elf_image_of_kcore(error)))
		return false;
	return elf_image_read(kernel->memory, address, bytes, size) ||
	       fail(error, ERROR_FAILED, "address 0x%" PRIx64 " is not mapped in the kernel",
		    address);
}
