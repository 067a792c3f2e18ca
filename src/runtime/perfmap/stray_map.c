/* Follows a perf map other than /tmp/perf-PID.map, which the user has named or we have found. */
#include "runtime/file_search.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/perfmap/tail.h"

struct stray_map {
	const struct jit_target *target;
	struct file_search *search; /* until it has found a map */
	struct perfmap_tail *tail;
};

static void follow(struct stray_map *stray, const char *path)
{
	g_autofree char *usual = perfmap_path(stray->target->handle->own_pid);

	g_clear_pointer(&stray->search, file_search_destroy);
	if (strcmp(path, usual) != 0)
		stray->tail = perfmap_tail_create(stray->target, path);
}

static void stray_mapped(void *state, const struct process_mapping *mapping)
{
	struct stray_map *stray = state;

	if (stray->search)
		file_search_mapped(stray->search, mapping);
}

static void *stray_attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_anonymous(mapping->path))
		return NULL;

	struct stray_map *stray = g_new0(struct stray_map, 1);

	stray->target = target;
	stray->search = file_search_create(target, CODE_FILE_MAP);
	stray_mapped(stray, mapping);
	return stray;
}

static bool stray_poll(void *state, const struct jit_poll *poll)
{
	struct stray_map *stray = state;
	g_autofree char *path =
		stray->search ? file_search_look(stray->search, poll->complete) : NULL;

	if (path)
		follow(stray, path);
	return !stray->tail || perfmap_tail_poll(stray->tail, poll);
}

static void stray_give_up(void *state)
{
	const struct stray_map *stray = state;

	if (stray->tail)
		perfmap_tail_give_up(stray->tail);
}

static void stray_detach(void *state)
{
	struct stray_map *stray = state;

	g_clear_pointer(&stray->search, file_search_destroy);
	g_clear_pointer(&stray->tail, perfmap_tail_destroy);
	g_free(stray);
}

const struct runtime stray_map_runtime = {
	.attach = stray_attach,
	.mapped = stray_mapped,
	.poll = stray_poll,
	.give_up = stray_give_up,
	.detach = stray_detach,
};
