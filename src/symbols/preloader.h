/* Opens files and loads their symbols on another core, ahead of the samples that will need them. */
#pragma once

#include "symbols/elf_image.h"

struct preloader;

/* Takes over an array of paths, which are loaded in order. */
struct preloader *preloader_create(GPtrArray *paths);
void preloader_destroy(struct preloader *preloader);

/*
 * Hands over a file, and waits for it if it is being loaded. NULL where that has not begun or has
 * failed, and the second time: the caller then opens it as usual.
 */
struct elf_image *preloader_take(struct preloader *preloader, const char *path);
