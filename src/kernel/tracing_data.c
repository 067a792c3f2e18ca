#include "kernel/tracing_data.h"

#include "base/pack.h"
#include "base/scoped.h"
#include "kernel/event.h"
#include "kernel/tracefs.h"

#include <event-parse.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MAGIC "\x17\x08\x44tracing"
#define VERSION "0.6"
#define OWN_SYSTEM "ftrace"
#define TRIAL_SECONDS 10

static void pack_text(GByteArray *to, const char *text)
{
	pack_u64(to, strlen(text));
	pack_bytes(to, text, strlen(text));
}

static bool pack_header(GByteArray *to, int tracefs, const char *name, GError **error)
{
	g_autofree char *text = tracefs_read(tracefs, NULL, "events/%s", name);

	if (!text)
		return fail_errno(error, "cannot read tracefs's events/%s", name);
	pack_string(to, name);
	pack_text(to, text);
	return true;
}

static char *system_of(const char *tracepoint)
{
	return g_strndup(tracepoint, strcspn(tracepoint, ":"));
}

/* The names of the tracepoints of a system, each once; or with NULL, of the other systems. */
static GPtrArray *names_in(const GPtrArray *events, const char *system)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < events->len; i++) {
		const char *tracepoint = ((const struct event *)events->pdata[i])->tracepoint;
		g_autofree char *its = tracepoint ? system_of(tracepoint) : NULL;
		const char *name = system ? tracepoint : its;

		if (its && (system ? strcmp(its, system) == 0 : strcmp(its, OWN_SYSTEM) != 0) &&
		    !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
			g_ptr_array_add(names, g_strdup(name));
	}
	return names;
}

static bool pack_formats(GByteArray *to, int tracefs, const GPtrArray *events, const char *system,
			 GError **error)
{
	g_autoptr(GPtrArray) names = names_in(events, system);

	pack_u32(to, names->len);
	for (guint i = 0; i < names->len; i++) {
		g_autofree char *format =
			tracefs_tracepoint_file(tracefs, names->pdata[i], "format");

		if (!format)
			return fail_errno(error, "cannot read the format of %s",
					  (const char *)names->pdata[i]);
		pack_text(to, format);
	}
	return true;
}

GByteArray *tracing_data_pack(const GPtrArray *events, GError **error)
{
	scoped_fd tracefs = tracefs_open(error);
	g_autoptr(GByteArray) to = g_byte_array_new();
	g_autoptr(GPtrArray) systems = names_in(events, NULL);
	size_t size = 0;

	pack_bytes(to, MAGIC, strlen(MAGIC));
	pack_string(to, VERSION);
	pack_u8(to, G_BYTE_ORDER == G_BIG_ENDIAN);
	pack_u8(to, sizeof(long));
	pack_u32(to, (uint32_t)getpagesize());
	if (tracefs < 0 || !pack_header(to, tracefs, "header_page", error) ||
	    !pack_header(to, tracefs, "header_event", error) ||
	    !pack_formats(to, tracefs, events, OWN_SYSTEM, error))
		return NULL;
	pack_u32(to, systems->len);
	for (guint i = 0; i < systems->len; i++) {
		pack_string(to, systems->pdata[i]);
		if (!pack_formats(to, tracefs, events, systems->pdata[i], error))
			return NULL;
	}

	g_autofree char *strings = tracefs_read(tracefs, &size, "printk_formats");

	/*
	 * Of kallsyms, the strings and the tracer's names for threads, only the strings are needed.
	 */
	pack_u32(to, 0);
	pack_u32(to, (uint32_t)size);
	pack_bytes(to, strings, size);
	pack_u64(to, 0);
	return g_steal_pointer(&to);
}

static void parse_formats(struct cursor *cur, const char *system, struct tep_handle *formats)
{
	for (uint32_t left = cursor_u32(cur); left && !cur->overrun; left--) {
		struct cursor text = cursor_slice(cur, cursor_u64(cur));
		g_autofree char *copy = g_strndup((const char *)text.at, cursor_remaining(&text));

		tep_parse_event(formats, copy, strlen(copy), system);
	}
}

/* Each line is `0xADDRESS : "text"`. libtraceevent's own loop overruns any other. */
static void parse_strings(struct cursor text, struct tep_handle *formats)
{
	g_autofree char *copy = g_strndup((const char *)text.at, cursor_remaining(&text));

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = g_ascii_strtoull(line, &line, 16);

		if (g_str_has_prefix(line, " : \"") && strlen(line) >= strlen(" : \"ab\""))
			tep_register_print_string(formats, strchr(line, '"'), address);
	}
}

static bool parse(struct cursor data, struct tep_handle *formats)
{
	const uint8_t *magic = cursor_bytes(&data, strlen(MAGIC));

	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return false;
	cursor_string(&data);

	bool big = cursor_u8(&data);

	data.swap = big != (G_BYTE_ORDER == G_BIG_ENDIAN);
	tep_set_file_bigendian(formats, big ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(formats, cursor_u8(&data) == 4 ? 4 : 8);
	cursor_u32(&data);
	for (int header = 0; header < 2; header++) {
		cursor_string(&data);
		cursor_bytes(&data, cursor_u64(&data));
	}
	parse_formats(&data, OWN_SYSTEM, formats);
	for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--)
		parse_formats(&data, cursor_string(&data), formats);
	cursor_bytes(&data, cursor_u32(&data));
	parse_strings(cursor_slice(&data, cursor_u32(&data)), formats);
	return !data.overrun;
}

/* The records are full of ones, since a sound format may divide by a field. */
static void print_each_format(struct tep_handle *formats)
{
	uint16_t *words = memset(g_malloc(TRACE_RECORD_REACH), 1, TRACE_RECORD_REACH);
	struct tep_record record = { .data = words, .size = UINT16_MAX };
	struct trace_seq text;

	words[TRACE_RECORD_REACH / sizeof(*words) - 1] = 0;
	trace_seq_init(&text);
	for (int i = 0; i < tep_get_events_count(formats); i++) {
		words[0] = (uint16_t)tep_get_event(formats, i)->id;
		trace_seq_reset(&text);
		tep_print_event(formats, &text, &record, "%s", TEP_PRINT_INFO);
	}
	trace_seq_destroy(&text);
	g_free(words);
}

/* libtraceevent trusts a format, and a damaged one can crash or hang it. So a child goes first. */
static bool survives_trial(struct cursor data)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0) {
		struct tep_handle *formats = tep_alloc();

		prctl(PR_SET_DUMPABLE, 0);
		close(STDERR_FILENO);
		alarm(TRIAL_SECONDS);
		parse(data, formats);
		print_each_format(formats);
		tep_free(formats);
		_exit(0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status == 0;
}

bool tracing_data_parse(struct cursor data, struct tep_handle *formats)
{
	return survives_trial(data) && parse(data, formats);
}
