/*
 * Gives the bodies that come from generated scripts the names, files and lines that those scripts'
 * source maps have for them. A body's `symbol` stays as its runtime wrote it.
 */
#pragma once

#include "code/body.h"
#include "machine/mapped_scripts.h"

struct originals;

/* The scripts must outlive it, and it must outlive the bodies that it has changed. */
struct originals *originals_create(struct mapped_scripts *scripts);
void originals_destroy(struct originals *originals);

/* A body_filter, whose context is a struct originals. */
void originals_apply(void *context, struct code_body *body);

/* The symbol of a body with the original name and place in it, or NULL where it has none. */
const char *originals_symbol(const struct originals *originals, const struct code_body *body);

/* The name that the runtime gave to an inlined function of a body. */
const char *originals_undo(const struct originals *originals, const char *inlined);
