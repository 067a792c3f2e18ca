/*
 * A scene is a copy of a process's mappings with a reference to its timeline. The machine forgets
 * processes and dead code as top runs, so each tally keeps a scene in which its addresses can still
 * be looked up.
 */
#pragma once

#include "machine/machine.h"

struct scene {
	struct process process;	  /* with mappings of its own */
	uint32_t source_revision; /* of the real process, when the two were last compared */
	bool frozen;		  /* its timeline holds only the code that was sampled */
};

/* Scenes are counted references. */
struct scene *scene_create(struct machine *machine, const struct process *process);
struct scene *scene_ref(struct scene *scene);
void scene_unref(struct scene *scene);

/*
 * Makes a frozen copy of a scene. Its timeline has no code, and the caller adds what was sampled.
 */
struct scene *scene_create_frozen(struct machine *machine, const struct scene *scene);

/*
 * Copies the process's new mappings. It returns false, and copies nothing, if they would change
 * what an address of the scene means.
 */
bool scene_follow(struct scene *scene, struct machine *machine, const struct process *process);

/*
 * Whether the machine has dropped the scene's timeline, so that only the scene keeps it in memory.
 */
bool scene_is_orphan(const struct scene *scene, const struct machine *machine);
