/* Names the code of a running node that writes no perf map, by reading V8's heap. */
#include "process/status.h"
#include "remote/exports.h"
#include "remote/memory.h"
#include "runtime/file_search.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/survey.h"
#include "runtime/v8/symbol.h"

#define STARTUP_TIME (100 * MILLISECOND)

struct outside {
	const struct jit_target *target;
	uint64_t first_code;	  /* when it got memory for generated code, or 0 */
	bool has_decided;	  /* whether to read it */
	struct v8_survey *survey; /* or NULL */
};

static bool is_library(const char *path)
{
	return strstr(path, "/libnode.so");
}

static bool is_program(const char *path)
{
	const char *deleted = strstr(path, " (deleted)");
	g_autofree char *name = g_strndup(path, deleted ? (size_t)(deleted - path) : strlen(path));

	return g_str_has_suffix(name, "/node") || g_str_has_suffix(name, "/nodejs");
}

static void *attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!(is_program(mapping->path) || is_library(mapping->path)))
		return NULL;

	struct outside *outside = g_new0(struct outside, 1);

	outside->target = target;
	return outside;
}

/* V8 maps its builtins a second time, near its other code, and there they have no header. */
static uint64_t find_header(const GArray *mappings, bool (*is_wanted)(const char *path))
{
	uint64_t header = 0;

	for (guint i = 0; !header && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (is_wanted(mapping->path))
			header = exports_find_header(mappings, mapping->start);
	}
	return header;
}

static bool names_its_own_code(const struct jit_target *target)
{
	scoped(file_search) maps = file_search_create(target, CODE_FILE_MAP);
	scoped(file_search) dumps = file_search_create(target, CODE_FILE_JITDUMP);
	g_autofree char *file = file_search_look(maps, true) ?: file_search_look(dumps, true);

	return file;
}

static bool read_layout(const struct jit_target *target, const GArray *mappings,
			struct v8_layout *layout, GError **error)
{
	uint64_t header = find_header(mappings, is_library) ?: find_header(mappings, is_program);
	uint8_t byte;

	return process_read(target->handle->pid, header, &byte, 1, error) &&
	       v8_layout_read(layout, target->reader, header, error);
}

static void mapped(void *state, const struct process_mapping *mapping)
{
	struct outside *outside = state;

	if (!outside->first_code && path_is_anonymous(mapping->path))
		outside->first_code = clock_now();
}

static void decide(struct outside *outside)
{
	const struct jit_target *target = outside->target;
	g_autoptr(GArray) mappings = process_mappings(target->handle->pid, NULL);
	g_autoptr(GError) error = NULL;
	struct v8_layout layout;

	if (mappings && mappings->len && !names_its_own_code(target) &&
	    read_layout(target, mappings, &layout, &error))
		outside->survey = v8_survey_create(target, &layout);
	outside->has_decided = !error || !remote_is_cut_off(target->reader);
	if (error && outside->has_decided && process_is_running(target->handle->pid))
		notice_once(target->notices, "v8", "cannot read the code of node (process %d): %s",
			    target->handle->pid, error->message);
}

/* A node that is starting has first to load its library, and to open its map if it has one. */
static bool has_started(const struct outside *outside)
{
	return !outside->target->since ||
	       (outside->first_code && clock_now() - outside->first_code > STARTUP_TIME);
}

static void begin_turn(void *state, const struct jit_poll *poll)
{
	struct outside *outside = state;

	if (!outside->has_decided && has_started(outside))
		decide(outside);
	if (outside->survey)
		v8_survey_begin_turn(outside->survey, poll);
}

static void sampled(void *state, const struct jit_poll *poll, uint64_t address)
{
	struct outside *outside = state;

	/* Once generated code has run, node has started. */
	if (!outside->has_decided)
		decide(outside);
	if (outside->survey)
		v8_survey_ask(outside->survey, poll, address, false);
}

static void interpreted(void *state, const struct jit_poll *poll, uint64_t identity)
{
	const struct outside *outside = state;

	if (outside->survey)
		v8_survey_ask(outside->survey, poll, identity, true);
}

static bool poll_heap(void *state, const struct jit_poll *poll)
{
	const struct outside *outside = state;

	return outside->survey ? v8_survey_poll(outside->survey, poll)
			       : outside->has_decided || !has_started(outside);
}

static bool needs_no_map(const void *state)
{
	return ((const struct outside *)state)->survey;
}

static void detach(void *state)
{
	struct outside *outside = state;

	g_clear_pointer(&outside->survey, v8_survey_destroy);
	g_free(outside);
}

static const char *const folder_options[] = { "--perf-basic-prof-path=", "--perf-prof-path=",
					      NULL };

const struct runtime v8_runtime = {
	.name = "node",
	.files = "@(node|nodejs|libnode.so*)",
	.map_setting = { SIGN_ANONYMOUS_CODE,
			 "start it with --perf-basic-prof --interpreted-frames-native-stack" },
	.folder_options = folder_options,
	.helpers = v8_helpers,
	.parse_symbol = v8_symbol_parse,
	.calls_from_frame = true,
	.attach = attach,
	.mapped = mapped,
	.begin_turn = begin_turn,
	.sampled = sampled,
	.interpreted = interpreted,
	.poll = poll_heap,
	.needs_no_map = needs_no_map,
	.detach = detach,
	.origin = ORIGIN_V8,
	.native_rule = v8_native_rule,
	.position = v8_position,
};
