/*
 * Looks after the runtimes that name their code in a perf map or jitdump, if they are asked to. It
 * reports no code itself: it asks, says which flag is missing, and removes the files that it
 * caused.
 */
#include "base/clock.h"
#include "process/status.h"
#include "runtime/file_search.h"
#include "runtime/settings/settings.h"

#include <fnmatch.h>

/* A runtime gets this long to make its file. */
#define PATIENCE SECOND
/* A process that ends sooner is most likely a helper, whose code nobody asks about. */
#define SHORTEST_RUN (100 * MILLISECOND)

/* The sign that a runtime has code to name. */
enum sign {
	NO_SIGN = 0,
	ANONYMOUS_CODE = 1,
	SHARED_CODE = 2,
};

static const struct map_writer {
	const char *name;
	const char *files; /* a pattern for the name of its program or library */
	enum sign sign;
	const char *advice;
	runtime_setting_is_ours *setting_is_ours; /* NULL where we remove nothing */
} writers[] = {
	{ "node", "@(node|nodejs|libnode.so*)", ANONYMOUS_CODE,
	  "start it with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "Erlang", "beam.*", ANONYMOUS_CODE, "start it with ERL_FLAGS='+JPperf true'",
	  erlang_setting_is_ours },
	{ "PHP", "@(php*|libphp*|opcache.so)", SHARED_CODE,
	  "start it with -d opcache.jit_debug=0x10", php_setting_is_ours },
	{ "Mono", "@(mono|mono-sgen|libmonosgen*)", ANONYMOUS_CODE, "start it with --jitmap",
	  mono_setting_is_ours },
	{ "Ruby", "@(ruby|ruby[0-9]*|libruby*)", ANONYMOUS_CODE,
	  "start it with --yjit-perf, or for ZJIT with --zjit-perf", ruby_setting_is_ours },
	{ "Dolphin", "dolphin-emu*", ANONYMOUS_CODE,
	  "start it with -C Dolphin.Core.PerfMapDir=/tmp", dolphin_setting_is_ours },
	{ "CPython", "?(lib)python3.@(1[2-9]|[2-9][0-9])*", NO_SIGN,
	  "to see Python functions in call graphs, start it with PYTHONPERFSUPPORT=1, or if it was "
	  "built without frame pointers, with PYTHON_PERF_JIT_SUPPORT=1 and use --call-graph dwarf" },
	{ "LuaJIT", "?(lib)luajit*", ANONYMOUS_CODE,
	  "it has no flag for that, so its code goes by address" },
	{ "PyPy", "?(lib)pypy*", ANONYMOUS_CODE,
	  "it has no flag for that, so its code goes by address" },
};

struct runtime_state {
	const struct jit_target *target;
	const struct map_writer *runtime;
	unsigned signs;
	uint64_t began; /* when there was reason to expect names */
	bool judged;
	bool caused_files;
	struct file_search *map_search;
	struct file_search *dump_search;
};

static const struct map_writer *runtime_of(const struct process_mapping *mapping)
{
	const char *slash = strrchr(mapping->path, '/');

	for (size_t i = 0; slash && i < G_N_ELEMENTS(writers); i++) {
		if (fnmatch(writers[i].files, slash + 1, FNM_EXTMATCH) == 0)
			return &writers[i];
	}
	return NULL;
}

static bool caused_files(const struct runtime_state *state)
{
	const struct jit_target *target = state->target;

	if (!target->launch || !state->runtime->setting_is_ours)
		return false;

	g_auto(GStrv) argv = process_arguments(target->handle->pid);
	g_auto(GStrv) envp = process_environment(target->handle->pid);

	return state->runtime->setting_is_ours(target->launch, argv ? argv : target->launch->argv,
					       envp ? envp : target->launch->envp);
}

static void runtime_mapped(void *opaque, const struct process_mapping *mapping)
{
	struct runtime_state *state = opaque;

	if (path_is_anonymous(mapping->path)) {
		state->signs |= ANONYMOUS_CODE | (mapping->shared ? SHARED_CODE : 0);
	} else if (!state->runtime && (state->runtime = runtime_of(mapping))) {
		state->caused_files = caused_files(state);
		state->map_search = file_search_create(state->target, CODE_FILE_MAP);
		state->dump_search = file_search_create(state->target, CODE_FILE_JITDUMP);
	}
	if (!state->runtime)
		return;
	file_search_mapped(state->map_search, mapping);
	if (!state->began && (state->signs & state->runtime->sign) == state->runtime->sign)
		state->began = clock_now();
}

static void *runtime_attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_anonymous(mapping->path) && !runtime_of(mapping))
		return NULL;

	struct runtime_state *state = g_new0(struct runtime_state, 1);

	state->target = target;
	runtime_mapped(state, mapping);
	return state;
}

static bool is_time_to_judge(const struct runtime_state *state, const struct jit_poll *poll)
{
	uint64_t age = clock_now() - state->began;

	if (!state->target->since)
		return poll->complete || age > PATIENCE;
	return age > (poll->last ? SHORTEST_RUN : PATIENCE);
}

static bool runtime_poll(void *opaque, const struct jit_poll *poll)
{
	struct runtime_state *state = opaque;

	if (!state->began || state->judged || !is_time_to_judge(state, poll))
		return true;
	state->judged = true;

	g_autofree char *map = file_search_look(state->map_search, true);
	g_autofree char *dump = file_search_look(state->dump_search, true);

	if (!map && !dump)
		notice_once(state->target->notices, state->runtime->name,
			    "%s (process %d) does not name its code:\n%s", state->runtime->name,
			    state->target->handle->pid, state->runtime->advice);
	return true;
}

static void remove_file(const struct process_handle *handle, const char *format)
{
	g_autofree char *path = g_strdup_printf(format, handle->own_pid);
	scoped_fd file = process_handle_open(handle, path, NULL);

	if (file >= 0)
		process_handle_remove(handle, path, file);
}

static void runtime_detach(void *opaque)
{
	struct runtime_state *state = opaque;

	if (state->caused_files) {
		remove_file(state->target->handle, "/tmp/perf-%d.map");
		remove_file(state->target->handle, "/tmp/jit-%d.dump");
	}
	g_clear_pointer(&state->map_search, file_search_destroy);
	g_clear_pointer(&state->dump_search, file_search_destroy);
	g_free(state);
}

static const char *runtime_name(const void *opaque)
{
	const struct runtime_state *state = opaque;

	return state->runtime ? state->runtime->name : NULL;
}

const struct runtime advice_runtime = {
	.prepare = runtime_settings_prepare,
	.attach = runtime_attach,
	.mapped = runtime_mapped,
	.poll = runtime_poll,
	.detach = runtime_detach,
	.runtime = runtime_name,
};
