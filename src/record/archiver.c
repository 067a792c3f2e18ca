#include "record/archiver.h"

#include "base/pack.h"
#include "disasm/targets.h"
#include "machine/notes.h"
#include "symbols/kallsyms.h"

enum {
	LARGEST_CODE = 1 << 20,
	LARGEST_NOTE = 4 << 20,
};

enum stored {
	STORED_NAME = 1,
	STORED_CODE,
};

/* Once a request names it, it belongs to the thread. */
struct object {
	struct dso dso; /* a copy, of which only the identifying fields are used */
	int fd;
	bool opened;
	struct elf_image *image;
	struct kallsyms *kallsyms;
	struct elf_image *kcore;
	struct intmap stored; /* from a symbol's start to an enum stored */
	GByteArray *symbols;  /* the note that is being filled */
};

struct request {
	struct object *object;
	uint64_t place;
	bool with_code;
};

struct finished_note {
	enum note_kind kind;
	GByteArray *payload;
};

struct archiver {
	const struct record_sink *sink;
	struct notices *notices;
	struct intmap objects; /* by dso id */
	GArray *requests;
	GAsyncQueue *batches; /* arrays of requests; an empty one ends the thread */
	GAsyncQueue *notes;
	GThread *thread;
};

static void finish_note(struct archiver *archiver, enum note_kind kind, GByteArray *payload)
{
	struct finished_note note = { kind, payload };

	g_async_queue_push(archiver->notes, g_memdup2(&note, sizeof(note)));
}

static void open_file(struct archiver *archiver, struct object *object)
{
	const struct dso *dso = &object->dso;

	object->image = elf_image_open(g_steal_fd(&object->fd), dso->path, NULL);
	if (object->image && dso->build_id.size &&
	    !build_id_equal(&dso->build_id, elf_image_build_id(object->image))) {
		notice(archiver->notices,
		       "%s was replaced while it ran (its build id differs), so its names are not used",
		       dso->path);
		g_clear_pointer(&object->image, elf_image_destroy);
	}
}

static void open_object(struct archiver *archiver, struct object *object)
{
	g_autoptr(GError) error = NULL;

	object->opened = true;
	if (object->dso.kind == DSO_KERNEL)
		object->kallsyms = kallsyms_load(KALLSYMS_PATH, archiver->notices, &error);
	else if (object->dso.kind == DSO_VDSO)
		object->image = elf_image_of_vdso(NULL);
	else if (object->fd >= 0)
		open_file(archiver, object);
	if (object->kallsyms)
		object->kcore = elf_image_of_kcore(NULL);
	if (error)
		notice(archiver->notices, "%s", error->message);
	if (object->image || object->kallsyms) {
		GByteArray *payload = g_byte_array_new();

		note_pack_object(payload, object->dso.id, object->dso.path, object->dso.identity,
				 object->image);
		finish_note(archiver, NOTE_OBJECT, payload);
	}
}

static void store_symbol(struct object *object, const struct symbol *symbol, bool with_code);

static const struct symtab *symbols_of(struct object *object)
{
	return object->image ? elf_image_symbols(object->image)
			     : kallsyms_symbols(object->kallsyms);
}

/* Names the functions that a stored one calls, for its listing. */
static void store_callee(void *context, uint64_t target)
{
	struct object *object = context;
	const struct symbol *symbol = symtab_find(symbols_of(object), target);

	if (symbol && symbol->start == target)
		store_symbol(object, symbol, false);
}

static void store_symbol(struct object *object, const struct symbol *symbol, bool with_code)
{
	struct elf_image *memory = object->image ? object->image : object->kcore;
	enum stored wanted =
		with_code && memory && symbol->size <= LARGEST_CODE ? STORED_CODE : STORED_NAME;

	if (intmap_get(&object->stored, symbol->start) >= wanted)
		return;
	intmap_claim(&object->stored, symbol->start)->value = wanted;

	g_autofree uint8_t *code = wanted == STORED_CODE ? g_malloc(symbol->size) : NULL;

	if (code && !elf_image_read(memory, symbol->start, code, symbol->size))
		g_clear_pointer(&code, g_free);
	if (!object->symbols) {
		object->symbols = g_byte_array_new();
		pack_u32(object->symbols, object->dso.id);
	}
	note_pack_symbol(object->symbols, symbol, code);
	if (code)
		disasm_guess_targets(elf_image_machine(memory), code, symbol->size, symbol->start,
				     store_callee, object);
}

static const struct symbol *find_symbol(struct object *object, uint64_t place)
{
	if (!object->image)
		return object->kallsyms ? symtab_find(symbols_of(object), place) : NULL;

	size_t count;
	const struct elf_segment *segments = elf_image_segments(object->image, &count);
	uint64_t address;

	return segments_address(segments, count, place, &address)
		       ? symtab_find(elf_image_symbols(object->image), address)
		       : NULL;
}

static void finish_symbols(struct archiver *archiver, struct object *object, size_t from_size)
{
	if (object->symbols && object->symbols->len >= from_size)
		finish_note(archiver, NOTE_SYMBOLS, g_steal_pointer(&object->symbols));
}

static void serve(struct archiver *archiver, const struct request *requests, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct object *object = requests[i].object;

		if (!object->opened)
			open_object(archiver, object);

		const struct symbol *symbol = find_symbol(object, requests[i].place);

		if (symbol)
			store_symbol(object, symbol, requests[i].with_code);
		finish_symbols(archiver, object, LARGEST_NOTE);
	}
	for (size_t i = 0; i < count; i++)
		finish_symbols(archiver, requests[i].object, 0);
}

static void *work(void *context)
{
	struct archiver *archiver = context;

	for (;;) {
		g_autoptr(GArray) batch = g_async_queue_pop(archiver->batches);

		if (!batch->len)
			return NULL;
		serve(archiver, (const struct request *)batch->data, batch->len);
	}
}

static GArray *new_batch(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct request));
}

static void free_note(void *item)
{
	struct finished_note *note = item;

	g_byte_array_unref(note->payload);
	g_free(note);
}

struct archiver *archiver_create(const struct record_sink *sink, struct notices *notices)
{
	struct archiver *archiver = g_new0(struct archiver, 1);

	archiver->sink = sink;
	archiver->notices = notices;
	archiver->requests = new_batch();
	archiver->batches = g_async_queue_new();
	archiver->notes = g_async_queue_new_full(free_note);
	archiver->thread = g_thread_new("jitlens", work, archiver);
	return archiver;
}

static void end_thread(struct archiver *archiver)
{
	if (!archiver->thread)
		return;
	g_async_queue_push(archiver->batches, new_batch());
	g_thread_join(g_steal_pointer(&archiver->thread));
}

void archiver_destroy(struct archiver *archiver)
{
	end_thread(archiver);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&archiver->objects, slot));) {
		struct object *object = slot->pointer;

		fd_close(&object->fd);
		g_clear_pointer(&object->image, elf_image_destroy);
		g_clear_pointer(&object->kcore, elf_image_destroy);
		g_clear_pointer(&object->kallsyms, kallsyms_destroy);
		intmap_deinit(&object->stored);
		g_free(object);
	}
	intmap_deinit(&archiver->objects);
	g_array_unref(archiver->requests);
	g_async_queue_unref(archiver->batches);
	g_async_queue_unref(archiver->notes);
	g_free(archiver);
}

void archiver_add(struct archiver *archiver, const struct dso *dso, int fd)
{
	struct object *object = g_new0(struct object, 1);

	object->dso = *dso;
	object->fd = fd;
	intmap_claim(&archiver->objects, dso->id)->pointer = object;
}

void archiver_want(struct archiver *archiver, const struct dso *dso, uint64_t place, bool with_code)
{
	struct request request = { intmap_pointer(&archiver->objects, dso->id), place, with_code };

	g_array_append_val(archiver->requests, request);
}

void archiver_exchange(struct archiver *archiver)
{
	if (archiver->requests->len) {
		g_async_queue_push(archiver->batches, archiver->requests);
		archiver->requests = new_batch();
	}
	for (struct finished_note *note; (note = g_async_queue_try_pop(archiver->notes));
	     free_note(note))
		archiver->sink->note(archiver->sink->context, note->kind, note->payload->data,
				     note->payload->len);
}

void archiver_finish(struct archiver *archiver, GByteArray *build_ids)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);

	archiver_exchange(archiver);
	end_thread(archiver);
	archiver_exchange(archiver);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&archiver->objects, slot));) {
		const struct object *object = slot->pointer;
		const struct build_id *id =
			object->image ? elf_image_build_id(object->image) : NULL;

		/* Told of a vdso, perf looks only in its own cache for it. Otherwise it uses its
		 * own. */
		if (id && id->size && object->dso.kind != DSO_VDSO &&
		    g_hash_table_add(listed, (char *)object->dso.path))
			build_id_entry_pack(
				build_ids,
				&(struct build_id_entry){ object->dso.path, id->bytes, id->size });
	}
}
