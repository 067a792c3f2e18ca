/* capture_jvm PID: prints an image of a running JVM, with a few bodies of each tier in it. */
#include "jvm_image.h"

#include "base/files.h"
#include "base/intmap.h"
#include "base/pack.h"
#include "remote/exports.h"
#include "remote/memory.h"
#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/threads.h"

#include <sys/mman.h>

enum {
	BODIES_PER_TIER = 3
};

struct capture {
	pid_t pid;
	struct exports *exports;
	struct remote_reader *exports_reader;
	GByteArray *image; /* NULL during the first look, which only chooses the bodies */
	enum jvm_image_entry kind_of_read;
	struct intmap pages;
	uint64_t sampled[TIER_COUNT * BODIES_PER_TIER];
	unsigned seen[TIER_COUNT];
};

static void begin_entry(GByteArray *image, enum jvm_image_entry kind, uint64_t address)
{
	pack_u8(image, kind);
	pack_u64(image, address);
}

static void keep_page(struct capture *capture, uint64_t address)
{
	uint8_t bytes[IMAGE_PAGE_SIZE];

	if (intmap_get(&capture->pages, address) ||
	    !process_read(capture->pid, address, bytes, sizeof(bytes), NULL))
		return;
	intmap_claim(&capture->pages, address)->value = 1;
	begin_entry(capture->image, IMAGE_PAGE, address);
	pack_bytes(capture->image, bytes, sizeof(bytes));
}

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
	struct capture *capture = context;
	ssize_t count = process_read_some(capture->pid, address, buffer, size);

	if (count > 0 && capture->image) {
		begin_entry(capture->image, capture->kind_of_read, address);
		pack_u32(capture->image, (uint32_t)count);
		for (uint64_t page = address - address % IMAGE_PAGE_SIZE; page < address + count;
		     page += IMAGE_PAGE_SIZE)
			keep_page(capture, page);
	}
	return count > 0 ? (size_t)count : 0;
}

static uint64_t find_export(void *context, const char *name)
{
	struct capture *capture = context;
	uint64_t address = exports_find(capture->exports, name);

	if (address && capture->image) {
		begin_entry(capture->image, IMAGE_EXPORT, address);
		pack_string(capture->image, name);
	}
	return address;
}

static void choose(void *context, const struct sighting *sighting)
{
	struct capture *capture = context;
	unsigned place = capture->seen[sighting->tier]++ % BODIES_PER_TIER;

	if (!capture->image)
		capture->sampled[sighting->tier * BODIES_PER_TIER + place] = sighting->address;
}

static void ignore(void *context G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED,
		   uint64_t time G_GNUC_UNUSED)
{
}

static void keep_thread(void *context, const struct cut_thread *thread,
			const char *name G_GNUC_UNUSED)
{
	begin_entry(((struct capture *)context)->image, IMAGE_THREAD, (uint64_t)thread->own_tid);
}

static void look_at_threads(struct capture *capture, const struct hotspot_vm *vm)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", capture->pid);
	g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
	struct hotspot_flag flags[FLAG_COUNT];
	struct hotspot_threads threads = { 0 };
	struct cut_thread thread = { 0 };
	struct jit_poll poll = { .threads = &thread,
				 .thread_count = 1,
				 .thread_named = keep_thread,
				 .context = capture };

	capture->kind_of_read = IMAGE_TABLE_READ;
	hotspot_flags_read(vm, flags);
	chunk_layout_init(&(struct chunk_layout){ 0 }, vm, flags);
	capture->kind_of_read = IMAGE_HEAP_READ;
	for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
		thread.own_tid = (pid_t)strtol(name, NULL, 10);
		hotspot_threads_name(&threads, vm, flags, &poll);
	}
}

static bool look(struct capture *capture, GError **error)
{
	scoped(remote_reader) reader = remote_reader_create_over(read_memory, capture);
	struct hotspot_vm vm = { { reader, find_export, capture } };
	struct sighting_sink sink = { choose, ignore, capture };
	struct jit_poll poll = { &sink, .complete = !capture->image,
				 .budget = remote_budget(reader) };

	remote_begin_turn(reader, budget_of_time(INSPECTION_BUDGET));
	capture->kind_of_read = IMAGE_TABLE_READ;
	if (!hotspot_vm_load(&vm, error))
		return false;
	capture->kind_of_read = IMAGE_HEAP_READ;

	struct survey_shared shared = { 0 };
	g_autoptr(GArray) heaps = code_heaps_read(&vm);

	for (guint i = 0; i < heaps->len; i++) {
		struct heap_survey *survey = heap_survey_create(
			&vm, &g_array_index(heaps, struct code_heap, i), 0, &shared);

		heap_survey_begin_turn(survey, &poll);
		for (size_t n = 0; n < G_N_ELEMENTS(capture->sampled); n++)
			heap_survey_check(survey, capture->sampled[n]);
		heap_survey_walk(survey, &poll);
		heap_survey_destroy(survey);
	}
	if (capture->image)
		look_at_threads(capture, &vm);
	return true;
}

static bool open_library(struct capture *capture, GError **error)
{
	g_autoptr(GArray) mappings = process_mappings(capture->pid, error);
	struct remote_reader *reader = remote_reader_create(capture->pid);

	/* The exports keep it until we exit. */
	capture->exports_reader = reader;
	remote_begin_turn(reader, budget_of_bytes(INT32_MAX));
	for (guint i = 0; mappings && i < mappings->len; i++) {
		struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (g_str_has_suffix(mapping->path, "/libjvm.so") &&
		    mapping->protection & PROT_EXEC)
			return (capture->exports = exports_read(
					reader, exports_find_header(mappings, mapping->start),
					error));
	}
	return mappings && fail(error, ERROR_MISSING, "it is not a JVM");
}

int main(int argc, char **argv)
{
	static struct capture capture;
	GError *error = NULL;

	capture.pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	if (open_library(&capture, &error) && look(&capture, &error)) {
		capture.image = g_byte_array_new();
		look(&capture, &error);
	}
	if (error)
		g_error("%s", error->message);
	for (size_t i = 0; i < G_N_ELEMENTS(capture.sampled); i++) {
		if (capture.sampled[i])
			begin_entry(capture.image, IMAGE_SAMPLED, capture.sampled[i]);
	}
	return !write_all(STDOUT_FILENO, capture.image->data, capture.image->len);
}
