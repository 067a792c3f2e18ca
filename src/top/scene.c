#include "top/scene.h"

static void copy_mappings(struct scene *scene, struct machine *machine, const struct process *from)
{
	address_space_deinit(&scene->process.space);
	address_space_copy(&scene->process.space, &from->space);
	address_space_forget_past(&scene->process.space);
	scene->process.generated = from->generated;
	scene->process.has_generated_code = from->has_generated_code;
	scene->process.revision = ++machine->next_revision;
	scene->source_revision = from->revision;
}

struct scene *scene_create(struct machine *machine, const struct process *process)
{
	struct scene *scene = g_rc_box_new0(struct scene);

	scene->process.pid = process->pid;
	scene->process.since = process->since;
	scene->process.timeline = timeline_ref(process->timeline);
	copy_mappings(scene, machine, process);
	return scene;
}

struct scene *scene_ref(struct scene *scene)
{
	return g_rc_box_acquire(scene);
}

static void clear_scene(void *box)
{
	struct scene *scene = box;

	address_space_deinit(&scene->process.space);
	timeline_unref(scene->process.timeline);
}

void scene_unref(struct scene *scene)
{
	g_rc_box_release_full(scene, clear_scene);
}

struct scene *scene_create_frozen(struct machine *machine, const struct scene *scene)
{
	struct scene *frozen = scene_create(machine, &scene->process);
	const GArray *doubts = timeline_doubts(scene->process.timeline);

	timeline_unref(frozen->process.timeline);
	frozen->process.timeline = timeline_create(scene->process.pid, &machine->next_body_id);
	for (guint i = 0; i < doubts->len; i++)
		timeline_add_doubt(frozen->process.timeline,
				   &g_array_index(doubts, struct doubt, i));
	frozen->frozen = true;
	return frozen;
}

bool scene_follow(struct scene *scene, struct machine *machine, const struct process *process)
{
	if (scene->source_revision == process->revision)
		return true;
	if (!address_space_extends(&process->space, &scene->process.space))
		return false;
	copy_mappings(scene, machine, process);
	return true;
}

bool scene_is_orphan(const struct scene *scene, const struct machine *machine)
{
	const struct process *process = machine_process(machine, scene->process.pid);

	return !scene->frozen && scene->process.has_generated_code &&
	       (!process || process->timeline != scene->process.timeline);
}
