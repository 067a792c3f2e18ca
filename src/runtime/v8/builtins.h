/*
 * V8's builtins: its interpreter, its inline caches and much of its library. They are one block of
 * code in the file that has V8, and each isolate may map or copy that block again near its own
 * code.
 */
#pragma once

#include "code/sighting.h"
#include "process/maps.h"
#include "remote/reader.h"

struct v8_builtins;

/*
 * Finds the block and its table without symbols. Gives NULL until V8 has made its first isolate.
 * `header` is the address of the file's ELF header.
 */
struct v8_builtins *v8_builtins_find(struct remote_reader *reader, uint64_t header);
void v8_builtins_destroy(struct v8_builtins *builtins);

/* The block may be at the start of this mapping. The next update checks that. */
void v8_builtins_mapped(struct v8_builtins *builtins, const struct process_mapping *mapping);

/* Reports the builtins of each new copy of the block, and the end of those that have gone. */
void v8_builtins_update(struct v8_builtins *builtins, struct remote_reader *reader,
			const struct sighting_sink *sink);

/*
 * A builtin's symbol as in V8's perf map, such as "Builtin:LoadIC", or NULL. Its number is its
 * index in an isolate's tables. The address may be anywhere in it, in any copy. `builtins` may be
 * NULL.
 */
const char *v8_builtin_symbol(const struct v8_builtins *builtins, uint32_t number);
const char *v8_builtin_at(const struct v8_builtins *builtins, uint64_t address);
