#include "view/excerpt_text.h"

#include "view/method_json.h"

#include <inttypes.h>

static char *summary_of(const struct excerpt *excerpt)
{
	if (excerpt->method)
		return body_summary(&excerpt->method->body);
	if (inspection_pid(excerpt->inspection) == KERNEL_PID)
		return g_strdup_printf("kernel, %u bytes", excerpt->size);
	return g_strdup_printf("%s%s%u bytes, process %d", excerpt->file ? excerpt->file : "",
			       excerpt->file ? ", " : "", excerpt->size,
			       inspection_pid(excerpt->inspection));
}

void excerpt_print(struct out *out, const struct excerpt *excerpt, const struct listing *listing,
		   const struct listing_style *style)
{
	const struct code_body *body = excerpt->method ? &excerpt->method->body : NULL;
	const char *name = body ? body->symbol : excerpt->name;
	g_autofree char *summary = summary_of(excerpt);

	out_printf(out, "%016" PRIx64, body ? body->address : excerpt->address);
	if (name) {
		out_string(out, " <");
		out_colour(out, COLOUR_BOLD);
		out_text(out, name);
		out_colour(out, COLOUR_NONE);
		out_char(out, '>');
	}
	out_string(out, ":\n");
	out_text(out, summary);
	out_char(out, '\n');
	listing_print(out, listing, style);
	out_char(out, '\n');
}

void excerpt_json(struct json *json, const struct excerpt *excerpt, const struct listing *listing)
{
	json_object_begin(json, NULL);
	if (excerpt->method) {
		struct code_body body = excerpt->method->body;

		if (excerpt->inspection)
			body.bytes_state = BYTES_CAPTURED;
		body_json(json, &body);
	} else {
		pid_t pid = inspection_pid(excerpt->inspection);

		plain_code_json(json, &(struct plain_code){
					      .pid = pid,
					      .address = excerpt->address,
					      .size = excerpt->size,
					      .symbol = excerpt->name,
					      .origin = !excerpt->file	    ? "memory"
							: pid == KERNEL_PID ? "kernel"
									    : "elf",
					      .has_bytes = true,
				      });
	}
	json_null(json, "samples");
	listing_json(json, listing, false);
	json_object_end(json);
}
