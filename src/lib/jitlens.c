/*
 * Each refresh opens the process afresh and leaves nothing set up. A caller may never refresh
 * again, and an event session that nobody reads would fill up and hold a .NET runtime at its exit.
 */
#include "lib/jitlens.h"

#include "annotate/excerpt.h"
#include "base/out.h"
#include "base/search.h"
#include "base/text.h"
#include "lib/callee.h"
#include "process/status.h"
#include "remote/memory.h"
#include "symbols/demangle.h"

#include <inttypes.h>

/* What one refresh found. */
struct snapshot {
	struct inspection *inspection;
	struct notices *notices;
	GString *warnings;
	GArray *bodies;	     /* of struct jitlens_body, by address */
	GHashTable *natives; /* the ELF functions that were asked for, by their start */
};

struct jitlens_body {
	struct method method;
	bool native;
};

struct jitlens_process {
	pid_t pid;
	uint64_t start_ticks;
	struct snapshot *snapshot; /* NULL until a refresh has succeeded */
	char *message;
	struct out text;
};

static void add_warning(void *warnings, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	for (char **line = lines; *line; line++) {
		g_autofree char *safe = text_escape(*line);

		g_string_append_printf(warnings, "%s\n", safe);
	}
}

static void native_destroy(void *item)
{
	struct jitlens_body *body = item;

	g_free((char *)body->method.body.function);
	g_free(body);
}

static void snapshot_destroy(struct snapshot *snapshot)
{
	g_hash_table_destroy(snapshot->natives);
	g_array_unref(snapshot->bodies);
	g_clear_pointer(&snapshot->inspection, inspection_destroy);
	notices_destroy(snapshot->notices);
	g_string_free(snapshot->warnings, TRUE);
	g_free(snapshot);
}
DEFINE_SCOPED(snapshot, snapshot_destroy)

static struct snapshot *snapshot_create(pid_t pid, GError **error)
{
	scoped(snapshot) snapshot = g_new0(struct snapshot, 1);

	snapshot->warnings = g_string_new(NULL);
	snapshot->notices = notices_create(add_warning, snapshot->warnings);
	snapshot->bodies = g_array_new(FALSE, FALSE, sizeof(struct jitlens_body));
	snapshot->natives =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, native_destroy);
	snapshot->inspection =
		inspection_open(pid, &(struct inspection_options){ snapshot->notices }, error);
	if (!snapshot->inspection || !inspection_refresh(snapshot->inspection, REFRESH_LAST, error))
		return NULL;

	g_autoptr(GPtrArray) bodies = inspection_bodies(snapshot->inspection);

	for (guint i = 0; i < bodies->len; i++) {
		struct jitlens_body body = { { *(const struct code_body *)bodies->pdata[i] } };

		g_array_append_val(snapshot->bodies, body);
	}
	return g_steal_pointer(&snapshot);
}

G_GNUC_PRINTF(3, 4)
static int refuse(jitlens_process *process, enum jitlens_status status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *message = g_strdup_vprintf(format, args);
	va_end(args);

	g_free(process->message);
	process->message = text_escape(message);
	return status;
}

static int pass_on(jitlens_process *process, const GError *error)
{
	enum jitlens_status status = error_is(error, ERROR_MISSING)	  ? JITLENS_NO_PROCESS
				     : error_is(error, ERROR_DENIED)	  ? JITLENS_DENIED
				     : error_is(error, ERROR_UNSUPPORTED) ? JITLENS_UNSUPPORTED
									  : JITLENS_FAILED;

	return refuse(process, status, "%s", error->message);
}

/* A handle can outlive its process by any time, and the pid then goes to another. */
static bool check_identity(const jitlens_process *process, GError **error)
{
	return process_start_ticks(process->pid) == process->start_ticks ||
	       fail(error, ERROR_MISSING, "process %d has exited", process->pid);
}

const char *jitlens_version(void)
{
	return JITLENS_VERSION;
}

int jitlens_open(int32_t pid, jitlens_process **process)
{
	jitlens_process *opened = *process = g_new0(jitlens_process, 1);

	opened->pid = pid ? pid : getpid();
	opened->start_ticks = process_start_ticks(opened->pid);
	out_init(&opened->text, -1);
	return jitlens_refresh(opened);
}

void jitlens_close(jitlens_process *process)
{
	if (!process)
		return;
	g_clear_pointer(&process->snapshot, snapshot_destroy);
	out_deinit(&process->text);
	g_free(process->message);
	g_free(process);
}

int jitlens_refresh(jitlens_process *process)
{
	g_autoptr(GError) error = NULL;
	struct snapshot *snapshot =
		check_identity(process, &error) ? snapshot_create(process->pid, &error) : NULL;

	if (!snapshot)
		return pass_on(process, error);
	g_clear_pointer(&process->snapshot, snapshot_destroy);
	process->snapshot = snapshot;
	return JITLENS_OK;
}

const char *jitlens_message(const jitlens_process *process)
{
	return process->message ? process->message : "";
}

const char *jitlens_warnings(const jitlens_process *process)
{
	return process->snapshot ? process->snapshot->warnings->str : "";
}

size_t jitlens_body_count(const jitlens_process *process)
{
	return process->snapshot ? process->snapshot->bodies->len : 0;
}

const jitlens_body *jitlens_body_at(const jitlens_process *process, size_t index)
{
	if (index >= jitlens_body_count(process))
		return NULL;
	return &g_array_index(process->snapshot->bodies, struct jitlens_body, index);
}

/* The public body that stands for a body of the timeline. Several can start at one address. */
static const jitlens_body *public_body(const jitlens_process *process, const struct code_body *body)
{
	size_t at = search_first(i, 0, jitlens_body_count(process),
				 jitlens_body_start(jitlens_body_at(process, i)) >= body->address);

	for (const jitlens_body *ours; (ours = jitlens_body_at(process, at)); at++) {
		if (ours->method.body.id == body->id)
			return ours;
	}
	return NULL;
}

static const jitlens_body *native_at(struct snapshot *snapshot, uint64_t address)
{
	struct native_function function;

	if (!native_functions_find(inspection_natives(snapshot->inspection), address, &function))
		return NULL;

	struct jitlens_body *body = g_hash_table_lookup(snapshot->natives, &function.address);

	if (body)
		return body;
	body = g_new0(struct jitlens_body, 1);
	body->native = true;
	body->method.body = (struct code_body){
		.address = function.address,
		.size = function.size,
		.symbol = function.name,
		.function = demangle(function.name) ?: g_strdup(function.name),
	};
	g_hash_table_insert(snapshot->natives, &body->method.body.address, body);
	return body;
}

static int refuse_unopened(jitlens_process *process)
{
	return refuse(process, JITLENS_INVALID, "process %d could not be opened", process->pid);
}

int jitlens_find(jitlens_process *process, uint64_t address, const jitlens_body **body)
{
	*body = NULL;
	if (!process->snapshot)
		return refuse_unopened(process);

	const struct code_body *found = inspection_find(process->snapshot->inspection, address);

	*body = found ? public_body(process, found) : native_at(process->snapshot, address);
	return *body ? JITLENS_OK
		     : refuse(process, JITLENS_NOT_FOUND, "no known code holds address 0x%" PRIx64,
			      address);
}

int jitlens_find_callee(jitlens_process *process, uint64_t pointer, const jitlens_body **body)
{
	g_autoptr(GError) error = NULL;

	*body = NULL;
	if (!process->snapshot)
		return refuse_unopened(process);
	if (!check_identity(process, &error))
		return pass_on(process, error);

	const struct code_body *callee = callee_of(process->snapshot->inspection, pointer, &error);

	if (error)
		return pass_on(process, error);
	if (jitlens_find(process, callee ? callee->address : pointer, body) == JITLENS_OK)
		return JITLENS_OK;
	return refuse(process, JITLENS_NOT_FOUND,
		      "0x%" PRIx64 " leads to no known code; its method may not be compiled yet, "
		      "or only since the last refresh",
		      pointer);
}

uint64_t jitlens_body_start(const jitlens_body *body)
{
	return body->method.body.address;
}

size_t jitlens_body_size(const jitlens_body *body)
{
	return body->method.body.size;
}

const char *jitlens_body_tier(const jitlens_body *body)
{
	return tier_name(body->method.body.tier) ?: "";
}

const char *jitlens_body_symbol(const jitlens_body *body)
{
	return body->method.body.symbol;
}

const char *jitlens_body_function(const jitlens_body *body)
{
	return body->method.body.function;
}

int jitlens_read(jitlens_process *process, const jitlens_body *body, void *buffer, size_t capacity)
{
	g_autoptr(GError) error = NULL;
	size_t size = jitlens_body_size(body);

	if (capacity < size)
		return refuse(process, JITLENS_INVALID, "the body has %zu bytes, the buffer %zu",
			      size, capacity);
	if (!check_identity(process, &error) ||
	    !process_read(process->pid, jitlens_body_start(body), buffer, size, &error))
		return pass_on(process, error);
	return JITLENS_OK;
}

static struct listing *listing_of(const jitlens_process *process, const jitlens_body *body,
				  enum disasm_syntax syntax, GError **error)
{
	struct inspection *inspection = process->snapshot->inspection;
	g_autoptr(GArray) excerpts = excerpts_create();

	if (!check_identity(process, error))
		return NULL;
	if (body->native)
		excerpts_add_native_at(excerpts, inspection, jitlens_body_start(body));
	else
		excerpts_add_method(excerpts, &body->method, inspection, 0, UINT64_MAX);
	if (!excerpts->len) {
		error_set(error, ERROR_UNSUPPORTED, "that is bytecode, not machine code");
		return NULL;
	}
	return excerpt_listing(&g_array_index(excerpts, struct excerpt, 0), disasm_native_machine(),
			       syntax, error);
}

int jitlens_disassemble(jitlens_process *process, const jitlens_body *body, int syntax,
			const char **text)
{
	g_autoptr(GError) error = NULL;
	struct out *out = &process->text;

	*text = NULL;
	if (syntax != JITLENS_ATT && syntax != JITLENS_INTEL)
		return refuse(process, JITLENS_INVALID, "there is no syntax %d", syntax);

	scoped(listing) listing = listing_of(
		process, body, syntax == JITLENS_ATT ? SYNTAX_ATT : SYNTAX_INTEL, &error);

	if (!listing)
		return pass_on(process, error);
	out->used = 0;
	for (size_t i = 0; i < listing->count; i++) {
		out_printf(out, "0x%" PRIx64 "\t", listing->rows[i].address);
		out_text(out, listing->rows[i].text);
		out_char(out, '\n');
	}
	out_char(out, '\0');
	*text = out->data;
	return JITLENS_OK;
}
