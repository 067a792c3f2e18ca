/* Samples and other records as JSON, one object a line. */
#pragma once

#include "view/script_text.h"

struct script_json;

/* Of the style, only what concerns call chains applies. */
struct script_json *script_json_create(struct out *out, struct replay *replay,
				       const struct script_style *style);
void script_json_destroy(struct script_json *printer);
DEFINE_SCOPED(script_json, script_json_destroy)

void script_json_sample(struct script_json *printer, const struct replay_item *item);
void script_json_record(struct script_json *printer, const struct side_record *side,
			const char *comm);
