/*
 * Writes JSON as it goes. It builds no tree, because a script of a million samples would not fit,
 * and it takes any bytes: what is not UTF-8 becomes the text \xNN. `key` is NULL for a value in an
 * array or at the top level. Each top-level value ends its line.
 */
#pragma once

#include "base/out.h"

struct json {
	struct out *out;
	unsigned depth;
	bool needs_comma;
};

void json_object_begin(struct json *json, const char *key);
void json_object_end(struct json *json);
void json_array_begin(struct json *json, const char *key);
void json_array_end(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_double(struct json *json, const char *key, double value);

/* NULL becomes null. `<` is escaped too, so that the text can stand inside an HTML script. */
void json_string(struct json *json, const char *key, const char *text);

/* "0x7f00" */
void json_address(struct json *json, const char *key, uint64_t address);

/* "4889e5" */
void json_hex_bytes(struct json *json, const char *key, const uint8_t *bytes, size_t size);

/* Nanoseconds as seconds, with every digit. TIME_NEVER becomes null. */
void json_time(struct json *json, const char *key, uint64_t time);
