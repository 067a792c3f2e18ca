/*
 * Picks the events that we know out of a nettrace stream (versions 4 and 5), as its bytes arrive.
 */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/dotnet/events.h"

#define NETTRACE_MAGIC "Nettrace"

struct nettrace;

struct nettrace *nettrace_create(void);
void nettrace_destroy(struct nettrace *trace);
DEFINE_SCOPED(nettrace, nettrace_destroy)

/* Takes the next bytes, cut anywhere. After a failure it must not be called again. */
bool nettrace_feed(struct nettrace *trace, const void *bytes, size_t size, event_handler *handler,
		   void *context, GError **error);

/* Whether the stream's end mark has come. */
bool nettrace_ended(const struct nettrace *trace);

/* The process that wrote it; 0 until the header has come. */
uint32_t nettrace_pid(const struct nettrace *trace);
