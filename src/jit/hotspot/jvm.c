#include "jit/hotspot/jvm.h"

#include "base/clock.h"
#include "base/files.h"
#include "process/memory.h"
#include "symbols/elf_image.h"

#include <inttypes.h>

/* For this long, tables that make no sense may be those of a library that is being loaded. */
#define LOADING_TIME (5 * SECOND)

struct jvm {
	pid_t pid;
	struct elf_image *library; /* until the layout is loaded */
	GError *library_error;
	uint64_t code_address;
	uint64_t bias;
	uint64_t created;
	struct hotspot_vm vm;
	bool loaded;
};

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
	const struct jvm *jvm = context;
	ssize_t count = process_read_some(jvm->pid, address, buffer, size);

	return count > 0 ? (size_t)count : 0;
}

static uint64_t find_export(void *context, const char *name)
{
	const struct jvm *jvm = context;
	uint64_t address;

	return elf_image_export(jvm->library, name, &address) ? address + jvm->bias : 0;
}

static struct elf_image *open_library(const struct process_view *view,
				      const struct process_mapping *mapping, GError **error)
{
	/* This reaches the file also after an upgrade has replaced it, but takes privileges. */
	g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
						  view->pid, mapping->start, mapping->end);
	int fd = open_regular(mapped, NULL);

	if (fd < 0)
		fd = process_view_open_binary(view, mapping->path, error);
	return fd < 0 ? NULL : elf_image_open(fd, mapping->path, error);
}

static uint64_t load_bias(const struct elf_image *library, const struct process_mapping *mapping)
{
	size_t count;
	const struct elf_segment *segments = elf_image_segments(library, &count);
	uint64_t last_byte = mapping->offset + (mapping->end - mapping->start) - 1;
	const struct elf_segment *best = NULL;
	uint64_t best_overlap = 0;

	/* Mappings are whole pages, so their ends may reach into the neighbouring segments. */
	for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
		uint64_t from = MAX(segment->offset, mapping->offset);
		uint64_t to = MIN(segment->offset + segment->size, last_byte + 1);

		if (to > from && to - from > best_overlap) {
			best = segment;
			best_overlap = to - from;
		}
	}
	return mapping->start - mapping->offset - (best ? best->address - best->offset : 0);
}

struct jvm *jvm_create(const struct process_view *view, const struct process_mapping *mapping)
{
	if (!g_str_has_suffix(mapping->path, "/libjvm.so") &&
	    !g_str_has_suffix(mapping->path, "/libjvm.so (deleted)"))
		return NULL;

	struct jvm *jvm = g_new0(struct jvm, 1);

	jvm->pid = view->pid;
	jvm->library = open_library(view, mapping, &jvm->library_error);
	jvm->code_address = mapping->start;
	jvm->bias = jvm->library ? load_bias(jvm->library, mapping) : 0;
	jvm->created = clock_now();
	jvm->vm.access = (struct vm_access){ read_memory, find_export, jvm };
	return jvm;
}

void jvm_destroy(struct jvm *jvm)
{
	g_clear_pointer(&jvm->library, elf_image_destroy);
	g_clear_error(&jvm->library_error);
	g_free(jvm);
}

static bool load(struct jvm *jvm, GError **error)
{
	g_autoptr(GError) cause = NULL;
	uint8_t byte;

	if (!process_read(jvm->pid, jvm->code_address, &byte, 1, &cause))
		return fail(error, error_is(cause, ERROR_DENIED) ? ERROR_DENIED : ERROR_MISSING,
			    "%s", cause->message);
	if (!jvm->library)
		return fail(error, ERROR_FAILED, "%s", jvm->library_error->message);
	if (!find_export(jvm, "gHotSpotVMStructs"))
		return fail(error, ERROR_UNSUPPORTED, "it does not export HotSpot's tables");
	if (hotspot_vm_load(&jvm->vm, &cause))
		return true;

	bool may_mend = error_is(cause, ERROR_MISSING) || clock_now() - jvm->created < LOADING_TIME;

	return fail(error, may_mend ? ERROR_MISSING : ERROR_UNSUPPORTED, "%s", cause->message);
}

const struct hotspot_vm *jvm_vm(struct jvm *jvm, GError **error)
{
	if (!jvm->loaded && !load(jvm, error))
		return NULL;
	jvm->loaded = true;
	g_clear_pointer(&jvm->library, elf_image_destroy);
	return &jvm->vm;
}
