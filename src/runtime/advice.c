/*
 * Acts on the `map_setting` of the runtime that a process is recognised as. It reports no code. It
 * tells the user which setting is missing, and removes the files that our own settings caused.
 */
#include "base/clock.h"
#include "process/status.h"
#include "runtime/file_search.h"
#include "runtime/jitdump/jitdump.h"

/* A runtime gets this long to make its file. */
#define PATIENCE SECOND
/* A process that ends sooner is most likely a helper, whose code nobody asks about. */
#define SHORTEST_RUN (100 * MILLISECOND)

struct advice {
	const struct jit_target *target;
	const struct runtime *runtime;
	unsigned signs;
	uint64_t began; /* when there was reason to expect names */
	bool judged;
	bool caused_files;
	struct file_search *map_search;
	struct file_search *dump_search;
};

static const struct runtime *recognised(const struct jit_target *target)
{
	return target->recognised && target->recognised->map_setting.advice ? target->recognised
									    : NULL;
}

static bool caused_files(const struct advice *state)
{
	const struct jit_target *target = state->target;

	if (!target->launch || !state->runtime->map_setting.is_ours)
		return false;

	g_auto(GStrv) argv = process_arguments(target->handle->pid);
	g_auto(GStrv) envp = process_environment(target->handle->pid);

	return state->runtime->map_setting.is_ours(target->launch,
						   argv ? argv : target->launch->argv,
						   envp ? envp : target->launch->envp);
}

static bool has_variable(const struct advice *state)
{
	const char *variable = state->runtime->map_setting.variable;
	g_auto(GStrv) envp = variable ? process_environment(state->target->handle->pid) : NULL;

	return envp && g_strcmp0(g_environ_getenv(envp, variable) ?: "0", "0") != 0;
}

static void advice_mapped(void *opaque, const struct process_mapping *mapping)
{
	struct advice *state = opaque;

	state->judged |= path_is_jitdump(mapping->path);
	if (path_is_anonymous(mapping->path)) {
		state->signs |= SIGN_ANONYMOUS_CODE | (mapping->shared ? SIGN_SHARED_CODE : 0);
	} else if (!state->runtime && (state->runtime = recognised(state->target))) {
		state->caused_files = caused_files(state);
		state->judged |= has_variable(state);
		state->map_search = file_search_create(state->target, CODE_FILE_MAP);
		state->dump_search = file_search_create(state->target, CODE_FILE_JITDUMP);
	}
	if (!state->runtime)
		return;
	file_search_mapped(state->map_search, mapping);
	if (!state->began &&
	    (state->signs & state->runtime->map_setting.sign) == state->runtime->map_setting.sign)
		state->began = clock_now();
}

static void *advice_attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_anonymous(mapping->path) && !recognised(target))
		return NULL;

	struct advice *state = g_new0(struct advice, 1);

	state->target = target;
	advice_mapped(state, mapping);
	return state;
}

static bool is_time_to_judge(const struct advice *state, const struct jit_poll *poll)
{
	uint64_t age = clock_now() - state->began;

	if (!state->target->since)
		return poll->complete || age > PATIENCE;
	return age > (poll->last ? SHORTEST_RUN : PATIENCE);
}

static bool advice_poll(void *opaque, const struct jit_poll *poll)
{
	struct advice *state = opaque;

	if (!state->began || state->judged || !is_time_to_judge(state, poll))
		return true;
	state->judged = true;

	g_autofree char *map = file_search_look(state->map_search, true);
	g_autofree char *dump = file_search_look(state->dump_search, true);

	if (!map && !dump && !state->target->needs_no_map)
		notice_once(state->target->notices, state->runtime->name,
			    "%s (process %d) does not name its code:\n%s", state->runtime->name,
			    state->target->handle->pid, state->runtime->map_setting.advice);
	return true;
}

static void remove_file(const struct process_handle *handle, const char *format)
{
	g_autofree char *path = g_strdup_printf(format, handle->own_pid);
	scoped_fd file = process_handle_open(handle, path, NULL);

	if (file >= 0)
		process_handle_remove(handle, path, file);
}

static void advice_detach(void *opaque)
{
	struct advice *state = opaque;

	if (state->caused_files && !state->target->leave_files) {
		remove_file(state->target->handle, "/tmp/perf-%d.map");
		remove_file(state->target->handle, "/tmp/jit-%d.dump");
	}
	g_clear_pointer(&state->map_search, file_search_destroy);
	g_clear_pointer(&state->dump_search, file_search_destroy);
	g_free(state);
}

const struct runtime advice_runtime = {
	.attach = advice_attach,
	.mapped = advice_mapped,
	.poll = advice_poll,
	.detach = advice_detach,
};
