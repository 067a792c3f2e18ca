/* Finds the source maps of the scripts that a machine has run, and keeps them. */
#pragma once

#include "machine/dso.h"
#include "symbols/generated_script.h"

struct mapped_script {
	struct generated_script *generated;
	bool is_secret; /* the text in its map may not be shown */
};

struct mapped_scripts;

/* The set must outlive it. */
struct mapped_scripts *mapped_scripts_create(const struct dso_set *set);
void mapped_scripts_destroy(struct mapped_scripts *scripts);

/*
 * `length` is that of the script as it ran, or 0 where that is unknown. Gives NULL for a script
 * without a map, and after a warning for one whose map cannot be used.
 */
const struct mapped_script *mapped_scripts_get(struct mapped_scripts *scripts, const char *path,
					       uint32_t length);
