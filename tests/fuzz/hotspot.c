/*
 * The HotSpot reader on the images of real JVMs that JITLENS_FUZZ_IMAGES lists. An input picks one,
 * and then damages places that the reader is known to read. The reader looks at the image before
 * and after, as it would at a JVM that changes under it.
 */
#include "fuzz.h"
#include "jvm_image.h"

#include "base/cursor.h"
#include "base/files.h"
#include "runtime/hotspot/carriers.h"
#include "runtime/hotspot/threads.h"

enum {
	MOST_IMAGES = 4,
};

enum patch_flags {
	WIDTH_BITS = 3,
	IS_POINTER = 4, /* to another place that is read */
	IN_TABLES = 0x78,
	BEFORE_FIRST_LOOK = 0x80,
};

struct stretch {
	uint64_t address;
	uint32_t size;
};

struct image {
	GHashTable *exports;
	struct intmap pages;
	GArray *reads[2]; /* of struct stretch: in the tables, and in the heaps */
	GArray *sampled;
	GArray *threads; /* of struct cut_thread */
	struct hotspot_vm vm;
};

struct undo {
	uint8_t *place;
	uint8_t byte;
};

static struct image images[MOST_IMAGES];
static unsigned image_count;

static uint8_t *byte_at(const struct image *image, uint64_t address)
{
	uint8_t *page = intmap_pointer(&image->pages, address / IMAGE_PAGE_SIZE);

	return page ? page + address % IMAGE_PAGE_SIZE : NULL;
}

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
	struct image *image = context;
	size_t done = 0;

	for (const uint8_t *from; done < size && (from = byte_at(image, address + done));) {
		size_t count =
			MIN(size - done, IMAGE_PAGE_SIZE - (address + done) % IMAGE_PAGE_SIZE);

		memcpy((uint8_t *)buffer + done, from, count);
		done += count;
	}
	return done;
}

static uint64_t find_export(void *context, const char *name)
{
	return (uintptr_t)g_hash_table_lookup(((struct image *)context)->exports, name);
}

static void load_image(struct image *image, struct cursor cur)
{
	image->exports = g_hash_table_new(g_str_hash, g_str_equal);
	image->reads[0] = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	image->reads[1] = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	image->sampled = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	image->threads = g_array_new(FALSE, FALSE, sizeof(struct cut_thread));
	while (cursor_remaining(&cur)) {
		enum jvm_image_entry kind = cursor_u8(&cur);
		uint64_t address = cursor_u64(&cur);

		if (kind == IMAGE_EXPORT)
			g_hash_table_insert(image->exports, (void *)cursor_string(&cur),
					    (void *)address);
		else if (kind == IMAGE_PAGE)
			intmap_claim(&image->pages, address / IMAGE_PAGE_SIZE)->pointer =
				(void *)cursor_bytes(&cur, IMAGE_PAGE_SIZE);
		else if (kind == IMAGE_SAMPLED)
			g_array_append_val(image->sampled, address);
		else if (kind == IMAGE_THREAD)
			g_array_append_vals(image->threads,
					    &(struct cut_thread){ .own_tid = (pid_t)address }, 1);
		else
			g_array_append_vals(image->reads[kind == IMAGE_HEAP_READ],
					    &(struct stretch){ address, cursor_u32(&cur) }, 1);
	}
	image->vm.access = (struct vm_access){ remote_reader_create_over(read_memory, image),
					       find_export, image };
	remote_begin_turn(image->vm.access.reader, budget_of_time(INSPECTION_BUDGET));
	g_assert(hotspot_vm_load(&image->vm, NULL) && image->sampled->len && image->threads->len);
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	g_auto(GStrv) paths = g_strsplit(g_getenv("JITLENS_FUZZ_IMAGES") ?: "", ":", MOST_IMAGES);

	for (; paths[image_count]; image_count++) {
		size_t size;
		const char *bytes = read_file(&size, "%s", paths[image_count]);

		load_image(&images[image_count], cursor_over(bytes, size));
	}
	g_assert(image_count);
	return 0;
}

static struct stretch pick(const GArray *reads, unsigned number)
{
	return g_array_index(reads, struct stretch, number % reads->len);
}

/* Applies the patches of one moment. Returns whether any is in the tables. */
static bool patch(struct image *image, struct cursor cur, bool first, GArray *undo)
{
	bool tables_changed = false;

	while (cursor_remaining(&cur)) {
		uint8_t flags = cursor_u8(&cur);
		bool in_tables = (flags & IN_TABLES) == IN_TABLES;
		struct stretch target = pick(image->reads[!in_tables], cursor_u16(&cur));
		uint64_t address = target.address + cursor_u16(&cur) % target.size;
		uint64_t value = cursor_u64(&cur);
		unsigned width = flags & IS_POINTER ? 8 : 1 << (flags & WIDTH_BITS);

		if (first != (in_tables || flags & BEFORE_FIRST_LOOK))
			continue;
		if (flags & IS_POINTER)
			value = pick(image->reads[1], (unsigned)value).address;
		tables_changed |= in_tables;
		for (unsigned i = 0; i < width; i++, value >>= 8) {
			uint8_t *place = byte_at(image, address - address % width + i);

			g_array_append_vals(undo, &(struct undo){ place, *place }, 1);
			*place = (uint8_t)value;
		}
	}
	return tables_changed;
}

static void take_turn(struct image *image, struct heap_survey *survey,
		      const struct sighting_sink *sink)
{
	struct remote_reader *reader = image->vm.access.reader;
	struct jit_poll poll = { sink, .complete = true, .budget = remote_budget(reader) };

	remote_begin_turn(reader, budget_of_time(ROUND_BUDGET));
	heap_survey_begin_turn(survey, &poll);
	for (guint i = 0; i < image->sampled->len; i++)
		heap_survey_check(survey, g_array_index(image->sampled, uint64_t, i));
	heap_survey_walk(survey, &poll);
}

static bool ask_about_thread(void *carriers, const struct hotspot_vm *vm, uint64_t thread)
{
	hotspot_carriers_find(carriers, vm_fetch(vm, thread, VM_THREAD_STACK_BASE) - 1, 0);
	return true;
}

/* No virtual thread runs in an image, so any place that is read stands in for a chunk. */
static void read_frozen(struct image *image, const struct hotspot_vm *vm, const GPtrArray *surveys,
			unsigned place)
{
	struct remote_reader *reader = image->vm.access.reader;
	struct hotspot_carriers carriers = { 0 };
	struct hotspot_flag flags[FLAG_COUNT];
	struct chunk_top top = { pick(image->reads[1], place).address };

	remote_begin_turn(reader, budget_of_time(ROUND_BUDGET));
	hotspot_flags_read(vm, flags);
	hotspot_threads_visit(vm, ask_about_thread, &carriers);
	if (carriers.all)
		hotspot_carriers_look(&carriers, vm, flags, surveys, remote_budget(reader));
	if (carriers.layout_state == LAYOUT_KNOWN) {
		g_autoptr(GArray) frames = chunk_frames_read(&carriers.layout, &top, surveys);

		g_assert(!frames || frames->len <= MOST_UNWOUND + 1);
		g_free(hotspot_object_class_name(&carriers.layout.objects, top.chunk));
	}
	hotspot_carriers_deinit(&carriers);
}

static void survey_twice(struct image *image, const struct hotspot_vm *vm, struct cursor patches,
			 GArray *undo)
{
	scoped(timeline) timeline = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	struct survey_shared shared = { 0 };
	g_autoptr(GArray) heaps = code_heaps_read(vm);
	g_autoptr(GPtrArray) surveys =
		g_ptr_array_new_with_free_func((GDestroyNotify)heap_survey_destroy);

	for (guint i = 0; i < heaps->len; i++) {
		g_ptr_array_add(surveys,
				heap_survey_create(vm, &g_array_index(heaps, struct code_heap, i),
						   0, &shared));
		take_turn(image, surveys->pdata[i], &sink);
	}
	patch(image, patches, false, undo);
	for (guint i = 0; i < surveys->len; i++)
		take_turn(image, surveys->pdata[i], &sink);
	fuzz_timeline(timeline);
	/* The chunk is the place of the first patch. */
	cursor_u8(&patches);
	read_frozen(image, vm, surveys, cursor_u16(&patches));
}

static void check_name(void *context G_GNUC_UNUSED, const struct cut_thread *thread G_GNUC_UNUSED,
		       const char *name)
{
	g_assert(g_utf8_validate(name, -1, NULL));
}

static void name_threads(struct image *image, const struct hotspot_vm *vm)
{
	struct hotspot_flag flags[FLAG_COUNT];
	struct jit_poll poll = { .threads = (const void *)image->threads->data,
				 .thread_count = image->threads->len,
				 .thread_named = check_name };

	remote_begin_turn(image->vm.access.reader, budget_of_time(ROUND_BUDGET));
	hotspot_flags_read(vm, flags);
	hotspot_threads_name(&(struct hotspot_threads){ 0 }, vm, flags, &poll);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cur = cursor_over(data, size);
	struct image *image = &images[cursor_u8(&cur) % image_count];
	g_autoptr(GArray) undo = g_array_new(FALSE, FALSE, sizeof(struct undo));
	struct hotspot_vm vm = image->vm;

	remote_begin_turn(image->vm.access.reader, budget_of_time(ROUND_BUDGET));
	if (!patch(image, cur, true, undo) || hotspot_vm_load(&vm, NULL)) {
		survey_twice(image, &vm, cur, undo);
		name_threads(image, &vm);
	}
	for (guint i = undo->len; i-- > 0;)
		*g_array_index(undo, struct undo, i).place =
			g_array_index(undo, struct undo, i).byte;
	return 0;
}
