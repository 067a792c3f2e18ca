/* Jitdump files: a log of the code that a runtime made, with times, bytes and source lines. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "base/scoped.h"
#include "code/sighting.h"
#include "remote/budget.h"

/* Turns a dump's time, which may be a count of cycles, into the samples'. 0 leaves it undated. */
typedef uint64_t jitdump_clock(void *context, uint64_t stamp, bool cycles);

struct jitdump;

/* Takes over `fd`. With a NULL clock, times stay as they are, and counts of cycles are undated. */
struct jitdump *jitdump_create(int fd, const char *path, jitdump_clock *clock, void *context,
			       struct notices *notices);
void jitdump_destroy(struct jitdump *dump);
DEFINE_SCOPED(jitdump, jitdump_destroy)

/*
 * From now on code is reported where it lies in this mapping of the file, since most of it is never
 * looked at. The mapping must outlive whatever keeps the sightings.
 */
void jitdump_use_mapping(struct jitdump *dump, const void *contents, size_t size);

/*
 * Reports the whole records that have been added, until the budget is spent. The file may end
 * inside a record. Fails, for good, where it is not a jitdump or cannot be followed further.
 */
bool jitdump_read(struct jitdump *dump, const struct sighting_sink *sink,
		  const struct budget *budget, GError **error);

/* Whether the last read stopped because of its budget. */
bool jitdump_is_behind(const struct jitdump *dump);

/* The same for a file that nobody writes any more. Damage and a cut record are notices. */
void jitdump_read_whole(struct jitdump *dump, const struct sighting_sink *sink);

/* The process that wrote it, once its header has been read; otherwise 0. */
int32_t jitdump_pid(const struct jitdump *dump);

/* Whether a path ends in jit-PID.dump. */
bool path_is_jitdump(const char *path);
