/* Picks the method events out of a nettrace stream (versions 4 and 5), as its bytes arrive. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>

#define NETTRACE_MAGIC "Nettrace"

enum method_event_kind {
	METHOD_LOADED,
	METHOD_UNLOADED,
	METHOD_LISTED, /* by a rundown, which tells nothing of when it was loaded */
};

struct method_event {
	enum method_event_kind kind;
	uint64_t time; /* in nanoseconds; on Linux the clock is CLOCK_MONOTONIC */
	uint64_t id;
	uint64_t address;
	uint32_t size;
	uint32_t flags;
	const char *type;
	const char *name;
	const char *signature; /* "instance void  (int32)" */
};

/* The event is valid only during the call. */
typedef void method_handler(void *context, const struct method_event *event);

struct nettrace;

struct nettrace *nettrace_create(void);
void nettrace_destroy(struct nettrace *trace);
DEFINE_SCOPED(nettrace, nettrace_destroy)

/* Takes the next bytes, cut anywhere. After a failure it must not be called again. */
bool nettrace_feed(struct nettrace *trace, const void *bytes, size_t size, method_handler *handler,
		   void *context, GError **error);

/* Whether the stream's end mark has come. */
bool nettrace_ended(const struct nettrace *trace);

/* The process that wrote it; 0 until the header has come. */
uint32_t nettrace_pid(const struct nettrace *trace);
