/*
 * Picks from timelines the bodies that samples need, and tells of them again as sightings that
 * carry their bytes. Those stand on their own, in a small timeline or in a recording.
 */
#pragma once

#include "top/tally.h"

struct sampled_code;

/* `native` is told of each place that is in no body, and may be NULL. */
struct sampled_code *sampled_code_create(place_handler *native, void *context);
void sampled_code_destroy(struct sampled_code *code);
DEFINE_SCOPED(sampled_code, sampled_code_destroy)

/* A place_handler for a struct sampled_code, for places in time order. A leaf brings its callees.
 */
void sampled_code_add(void *context, const struct sampled_place *place);

/* `body` is the one that the sighting was made from. */
typedef void body_handler(void *context, const struct code_body *body,
			  const struct sighting *sighting);

void sampled_code_report(const struct sampled_code *code, body_handler *handler, void *context);
