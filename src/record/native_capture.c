#include "record/native_capture.h"

#include "base/pack.h"
#include "disasm/targets.h"
#include "inspect/native_functions.h"
#include "machine/notes.h"
#include "machine/stored_lines.h"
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
	struct dso dso;		       /* a copy, of which only the identifying fields are used */
	struct process_handle *handle; /* until it is opened */
	bool opened;
	bool overwritten; /* so only the symbols that were loaded before still hold */
	bool unusable;	  /* it was overwritten before those were loaded */
	uint64_t checked; /* for which batch */
	struct elf_image *image;
	struct kallsyms *kallsyms;
	struct elf_image *kcore;
	struct intmap stored; /* from a symbol's start to an enum stored */
	GByteArray *symbols;  /* the notes that are being filled */
	GByteArray *unnamed;
	struct intmap with_lines; /* by the address and the kind of each span that is stored */
	struct lines_packer lines;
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

struct native_capture {
	const struct record_sink *sink;
	struct notices *notices;
	struct intmap objects;	 /* by dso id */
	struct intmap requested; /* likewise: those that a request has named */
	GArray *requests;
	GAsyncQueue *batches; /* arrays of requests; an empty one ends the thread */
	GAsyncQueue *notes;
	GThread *thread;
	uint64_t batch_count; /* the thread's */
};

static void finish_note(struct native_capture *capture, enum note_kind kind, GByteArray *payload)
{
	struct finished_note note = { kind, payload };

	g_async_queue_push(capture->notes, g_memdup2(&note, sizeof(note)));
}

/* All debug files are opened at once, since the handle keeps a container's mounts in being. */
static void open_debug_files(struct object *object)
{
	elf_image_set_root(object->image, file_root_of_process(object->handle));
	elf_image_symbols(object->image);
	elf_image_debug_info(object->image);
	elf_image_set_root(object->image, (struct file_root){ 0 });
}

static void open_object(struct native_capture *capture, struct object *object)
{
	g_autoptr(GError) error = NULL;

	object->opened = true;
	if (object->dso.kind == DSO_KERNEL)
		object->kallsyms = kallsyms_load(KALLSYMS_PATH, capture->notices, &error);
	else if (object->image)
		open_debug_files(object);
	g_clear_pointer(&object->handle, process_handle_destroy);
	object->unusable = object->image && elf_file_has_changed(elf_image_file(object->image));
	if (object->unusable)
		notice(capture->notices,
		       "%s was overwritten before it could be read, so the recording has no names from it",
		       object->dso.path);
	if (object->kallsyms)
		object->kcore = elf_image_of_kcore(NULL);
	if (error)
		notice(capture->notices, "%s", error->message);
	if (object->image || object->kallsyms) {
		GByteArray *payload = g_byte_array_new();

		note_pack_object(payload, object->dso.id, object->dso.path, object->dso.identity,
				 object->image);
		finish_note(capture, NOTE_OBJECT, payload);
	}
}

static void store_symbol(struct object *object, const struct symbol *symbol, bool with_code);

static const struct symbol *function_at(struct object *object, uint64_t address)
{
	return object->image ? elf_image_function(object->image, address)
			     : symtab_find(kallsyms_symbols(object->kallsyms), address);
}

/* Names the functions and variables that a stored one refers to, for its listing. */
static void store_target(void *context, uint64_t target)
{
	struct object *object = context;
	const struct symbol *symbol = function_at(object, target);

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

	GByteArray **note = symbol->unnamed ? &object->unnamed : &object->symbols;

	if (!*note) {
		*note = g_byte_array_new();
		pack_u32(*note, object->dso.id);
	}
	note_pack_symbol(*note, symbol, code);
	if (!code)
		return;
	disasm_guess_targets(elf_image_machine(memory), code, symbol->size, symbol->start,
			     store_target, object);
	disasm_guess_variables(elf_image_machine(memory), code, symbol->size, symbol->start,
			       store_target, object);
}

static bool address_of(const struct object *object, uint64_t place, uint64_t *address)
{
	size_t count;

	*address = place;
	if (!object->image)
		return object->kallsyms;

	const struct elf_segment *segments = elf_image_segments(object->image, &count);

	return segments_address(segments, count, place, address);
}

static void store_span(struct object *object, uint64_t start, uint64_t end)
{
	struct source_chain chain;

	if (!object->lines.payload)
		lines_packer_begin(&object->lines, object->dso.id);
	for (uint64_t at = start; at < end; at = chain.until) {
		debug_info_find(elf_image_debug_info(object->image), at, true, &chain);
		chain.until = CLAMP(chain.until, at + 1, end);
		lines_packer_add(&object->lines, at, &chain);
	}
}

/* A sampled function is stored whole. Of a caller, the byte before the address may be the call. */
static void store_lines(struct object *object, const struct symbol *symbol, uint64_t address,
			bool whole)
{
	uint64_t key = whole ? symbol->start * 2 : address * 2 + 1;

	if (!object->image || !elf_image_debug_info(object->image) ||
	    intmap_get(&object->with_lines, symbol->start * 2) ||
	    intmap_get(&object->with_lines, key))
		return;
	intmap_claim(&object->with_lines, key)->value = true;
	if (whole)
		store_span(object, symbol->start, symbol->start + symbol->size);
	else
		store_span(object, address - (address > symbol->start), address + 1);
}

static void finish_notes(struct native_capture *capture, struct object *object, size_t from_size)
{
	if (object->symbols && object->symbols->len >= from_size)
		finish_note(capture, NOTE_SYMBOLS, g_steal_pointer(&object->symbols));
	if (object->unnamed && object->unnamed->len >= from_size)
		finish_note(capture, NOTE_UNNAMED, g_steal_pointer(&object->unnamed));
	if (object->lines.payload && object->lines.payload->len >= from_size)
		finish_note(capture, NOTE_LINES, lines_packer_end(&object->lines));
}

/* The open file survives a deletion, but not a copy onto it. */
static void check_file(struct native_capture *capture, struct object *object)
{
	object->checked = capture->batch_count;
	object->overwritten |= object->image && elf_file_has_changed(elf_image_file(object->image));
}

static void serve_one(struct native_capture *capture, const struct request *request)
{
	struct object *object = request->object;
	const struct symbol *symbol;
	uint64_t address;

	if (!object->opened)
		open_object(capture, object);
	if (object->checked != capture->batch_count)
		check_file(capture, object);
	if (object->unusable || !address_of(object, request->place, &address))
		return;
	symbol = object->overwritten ? symtab_find(elf_image_symbols(object->image), address)
				     : function_at(object, address);
	if (!symbol)
		return;
	store_symbol(object, symbol, request->with_code && !object->overwritten);
	if (!object->overwritten)
		store_lines(object, symbol, address,
			    request->with_code && symbol->size <= LARGEST_CODE);
	finish_notes(capture, object, LARGEST_NOTE);
}

static void serve(struct native_capture *capture, const struct request *requests, size_t count)
{
	for (size_t i = 0; i < count; i++)
		serve_one(capture, &requests[i]);
	for (size_t i = 0; i < count; i++)
		finish_notes(capture, requests[i].object, 0);
}

static void *work(void *context)
{
	struct native_capture *capture = context;

	for (;;) {
		g_autoptr(GArray) batch = g_async_queue_pop(capture->batches);

		if (!batch->len)
			return NULL;
		capture->batch_count++;
		serve(capture, (const struct request *)batch->data, batch->len);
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

struct native_capture *native_capture_create(const struct record_sink *sink,
					     struct notices *notices)
{
	struct native_capture *capture = g_new0(struct native_capture, 1);

	capture->sink = sink;
	capture->notices = notices;
	capture->requests = new_batch();
	capture->batches = g_async_queue_new();
	capture->notes = g_async_queue_new_full(free_note);
	capture->thread = g_thread_new("jitlens", work, capture);
	return capture;
}

static void end_thread(struct native_capture *capture)
{
	if (!capture->thread)
		return;
	g_async_queue_push(capture->batches, new_batch());
	g_thread_join(g_steal_pointer(&capture->thread));
}

void native_capture_destroy(struct native_capture *capture)
{
	end_thread(capture);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&capture->objects, slot));) {
		struct object *object = slot->pointer;

		g_clear_pointer(&object->handle, process_handle_destroy);
		g_clear_pointer(&object->image, elf_image_destroy);
		g_clear_pointer(&object->kcore, elf_image_destroy);
		g_clear_pointer(&object->kallsyms, kallsyms_destroy);
		intmap_deinit(&object->stored);
		intmap_deinit(&object->with_lines);
		g_free(object);
	}
	intmap_deinit(&capture->objects);
	intmap_deinit(&capture->requested);
	g_array_unref(capture->requests);
	g_async_queue_unref(capture->batches);
	g_async_queue_unref(capture->notes);
	g_free(capture);
}

void native_capture_add(struct native_capture *capture, const struct dso *dso,
			struct elf_image *image, struct process_handle *handle)
{
	struct object *object = g_new0(struct object, 1);

	object->dso = *dso;
	object->image = image;
	object->handle = handle;
	intmap_claim(&capture->objects, dso->id)->pointer = object;
}

static void send_requests(struct native_capture *capture)
{
	if (!capture->requests->len)
		return;
	g_async_queue_push(capture->batches, capture->requests);
	capture->requests = new_batch();
}

void native_capture_want(struct native_capture *capture, const struct dso *dso, uint64_t place,
			 bool with_code)
{
	struct request request = { intmap_pointer(&capture->objects, dso->id), place, with_code };

	g_array_append_val(capture->requests, request);
	/* A file's symbols are loaded at once, since it may be overwritten when its program ends.
	 */
	if (!intmap_claim(&capture->requested, dso->id)->value++)
		send_requests(capture);
}

void native_capture_exchange(struct native_capture *capture)
{
	send_requests(capture);
	for (struct finished_note *note; (note = g_async_queue_try_pop(capture->notes));
	     free_note(note))
		capture->sink->note(capture->sink->context, note->kind, note->payload->data,
				    note->payload->len);
}

void native_capture_finish(struct native_capture *capture, GByteArray *build_ids)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);

	native_capture_exchange(capture);
	end_thread(capture);
	native_capture_exchange(capture);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&capture->objects, slot));) {
		struct object *object = slot->pointer;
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
