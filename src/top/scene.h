/*
 * A process as its samples found it. The machine moves on and forgets; a scene keeps what gives the
 * addresses of those samples their meaning, for as long as any of them is still counted.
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

/* A frozen copy, whose timeline is empty for the caller to fill. */
struct scene *scene_create_frozen(struct machine *machine, const struct scene *scene);

/* Takes in the process's new mappings. False where they change what an address means. */
bool scene_follow(struct scene *scene, struct machine *machine, const struct process *process);

/* Whether it alone keeps a timeline alive, most of which it does not need. */
bool scene_is_orphan(const struct scene *scene, const struct machine *machine);
