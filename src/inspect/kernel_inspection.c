#include "inspect/kernel_inspection.h"

#include "base/clock.h"
#include "runtime/bpf/programs.h"
#include "symbols/elf_image.h"

#include <inttypes.h>
#include <string.h>

struct loaded_function {
	uint32_t program;
	uint64_t address;
};

struct kernel_inspection {
	struct timeline *timeline;
	GArray *loaded;
	uint32_t newest_program;
	struct elf_image *memory; /* opened on first use */
};

struct kernel_inspection *kernel_inspection_create(struct timeline *timeline)
{
	struct kernel_inspection *kernel = g_new0(struct kernel_inspection, 1);

	kernel->timeline = timeline;
	kernel->loaded = g_array_new(FALSE, FALSE, sizeof(struct loaded_function));
	return kernel;
}

void kernel_inspection_destroy(struct kernel_inspection *kernel)
{
	elf_image_destroy(kernel->memory);
	g_array_unref(kernel->loaded);
	g_free(kernel);
}

static void remove_unloaded(struct kernel_inspection *kernel)
{
	for (guint i = kernel->loaded->len; i-- > 0;) {
		struct loaded_function function =
			g_array_index(kernel->loaded, struct loaded_function, i);

		if (bpf_program_is_loaded(function.program))
			continue;
		timeline_remove(kernel->timeline, function.address, clock_now());
		g_array_remove_index_fast(kernel->loaded, i);
	}
}

static void add_function(void *context, const struct sighting *sighting)
{
	struct kernel_inspection *kernel = context;
	struct loaded_function function = { kernel->newest_program, sighting->address };

	g_array_append_val(kernel->loaded, function);
	timeline_add(kernel->timeline, sighting);
}

bool kernel_inspection_refresh(struct kernel_inspection *kernel, GError **error)
{
	struct sighting_sink sink = { add_function, NULL, kernel };
	GError *failure = NULL;

	remove_unloaded(kernel);
	for (uint32_t id; (id = bpf_program_after(kernel->newest_program, &failure));) {
		kernel->newest_program = id;
		if (!bpf_program_report(id, true, &sink, error))
			return false;
	}
	if (!failure)
		return true;
	g_propagate_error(error, failure);
	return false;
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
