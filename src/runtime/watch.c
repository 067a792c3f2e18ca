#include "runtime/watch.h"

struct jit_watch {
	struct jit_target target;
	bool active;
	size_t count;
	void *states[]; /* one for each of jit_origins; NULL where it has not attached */
};

struct jit_watch *jit_watch_create(struct process_handle *handle, struct jit_launch *launch,
				   uint64_t since, struct notices *notices)
{
	size_t count = 0;

	while (jit_origins[count])
		count++;

	struct jit_watch *watch = g_malloc0(sizeof(*watch) + count * sizeof(void *));

	watch->target = (struct jit_target){
		.handle = handle,
		.launch = launch,
		.since = since,
		.notices = notices,
	};
	watch->count = count;
	return watch;
}

void jit_watch_destroy(struct jit_watch *watch)
{
	for (size_t i = 0; i < watch->count; i++) {
		if (watch->states[i])
			jit_origins[i]->detach(watch->states[i]);
	}
	process_handle_destroy((struct process_handle *)watch->target.handle);
	g_free(watch->target.given_file);
	g_free(watch);
}

void jit_watch_give_file(struct jit_watch *watch, const char *path)
{
	watch->target.given_file = path ? g_canonicalize_filename(path, NULL) : NULL;
}

const struct process_handle *jit_watch_handle(const struct jit_watch *watch)
{
	return watch->target.handle;
}

void jit_watch_mapped(struct jit_watch *watch, const struct process_mapping *mapping)
{
	for (size_t i = 0; i < watch->count; i++) {
		const struct jit_origin *origin = jit_origins[i];

		if (!watch->states[i])
			watch->states[i] = origin->attach(&watch->target, mapping);
		else if (origin->mapped)
			origin->mapped(watch->states[i], mapping);
		watch->active |= watch->states[i] != NULL;
	}
}

bool jit_watch_is_active(const struct jit_watch *watch)
{
	return watch->active;
}

const char *jit_watch_runtime(const struct jit_watch *watch)
{
	const char *name = NULL;

	for (size_t i = 0; !name && i < watch->count; i++) {
		if (watch->states[i] && jit_origins[i]->runtime)
			name = jit_origins[i]->runtime(watch->states[i]);
	}
	return name;
}

void jit_watch_poll(struct jit_watch *watch, const struct jit_poll *poll)
{
	for (size_t i = 0; i < watch->count; i++) {
		if (watch->states[i])
			jit_origins[i]->poll(watch->states[i], poll);
	}
}
