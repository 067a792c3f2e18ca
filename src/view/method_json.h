/* The JSON keys that describe a function, the same in methods, disasm and annotate. */
#pragma once

#include "annotate/subject.h"
#include "base/json.h"

/* Each writes into an object that is open. "samples" is the caller's to add. */
void body_json(struct json *json, const struct code_body *body);

/* Code that is not a body. */
struct plain_code {
	int32_t pid;
	uint64_t address;
	uint32_t size;
	const char *symbol;
	const char *origin;
	bool has_bytes;
};

void plain_code_json(struct json *json, const struct plain_code *code);

/* `pid` is -1 where there is none. */
void native_json(struct json *json, struct routine *routine, int32_t pid, bool has_bytes);

/* The key "instructions". `listing` may be NULL. Without `sampled`, each "samples" is null. */
void listing_json(struct json *json, const struct listing *listing, bool sampled);

/* The key `candidates`, for a body that stands for several. */
void candidates_json(struct json *json, const struct code_body *body);
