/*
 * Collects the bodies that a set of samples needs, and reports them as sightings that carry their
 * bytes. Such sightings need no copies of pages, so they can fill a small timeline or a recording.
 */
#pragma once

#include "top/tally.h"

struct sampled_code;

/* `native` is told of each place that is in no body, and may be NULL. */
struct sampled_code *sampled_code_create(place_handler *native, void *context);
void sampled_code_destroy(struct sampled_code *code);
DEFINE_SCOPED(sampled_code, sampled_code_destroy)

/*
 * A place_handler for a struct sampled_code. Places must come in time order. For a sampled address
 * it also keeps the bodies that its code calls, so that listings can name them.
 */
void sampled_code_add(void *context, const struct sampled_place *place);

/* `body` is the one that the sighting was made from. */
typedef void body_handler(void *context, const struct code_body *body,
			  const struct sighting *sighting);

void sampled_code_report(const struct sampled_code *code, body_handler *handler, void *context);
