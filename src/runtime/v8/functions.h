/* The names and places of JavaScript functions. A function is given by its SharedFunctionInfo. */
#pragma once

#include "process/handle.h"
#include "runtime/v8/source.h"

/* Tells a function from all others of its isolate, wherever the collector moves it. */
struct function_key {
	int32_t script;
	int32_t literal;
};

struct v8_script {
	char *name;
	char *file; /* the path of a file: URL, "<anonymous>" for no name, or else the name */
	int32_t first_line;
	int32_t first_column;
	struct v8_source source;
	uint64_t first_try; /* to read the source */
	bool is_settled;
};

struct v8_function {
	char *name; /* may be empty */
	const struct v8_script *script;
	uint32_t start; /* in the script's source */
	bool is_top_level;
};

/* A zeroed struct is empty. */
struct script_cache {
	struct intmap scripts;
	size_t bytes;
	struct process_handle *process; /* made on first use, to see which scripts have files */
	/* Set it to report code that has no samples, which gets no text and no baseline lines. */
	bool is_brief;
};

/* Makes room if it has grown large, which frees the scripts that it has given out. */
void script_cache_tidy(struct script_cache *cache);
void script_cache_deinit(struct script_cache *cache);

bool function_key_read(struct v8_heap *heap, uint64_t function, struct function_key *key);

/* The result is for v8_function_deinit(), also after a failure. */
bool v8_function_read(struct v8_heap *heap, struct script_cache *cache, uint64_t function,
		      struct v8_function *result);
void v8_function_deinit(struct v8_function *function);

/*
 * The line of an offset in the source, or 0 where that is unreadable. A script may begin at any
 * line, also below 1. `column` may be NULL.
 */
int64_t script_line(const struct v8_script *script, uint32_t offset, int64_t *column);

/* "hot /app/hot.js:1:13", which is how V8's perf map goes on after the mark of the tier. */
char *v8_function_describe(const struct v8_function *function, const struct v8_release *release);
