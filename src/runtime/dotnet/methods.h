/* Turns one process's method events into sightings, each body once, however often it is listed. */
#pragma once

#include "code/sighting.h"
#include "remote/budget.h"
#include "runtime/dotnet/compilations.h"
#include "runtime/dotnet/nettrace.h"

struct dotnet_methods;

/*
 * `compilations` gets the bodies and all other events. It may be NULL, or else must outlive this.
 */
struct dotnet_methods *dotnet_methods_create(struct compilations *compilations);
void dotnet_methods_destroy(struct dotnet_methods *methods);
DEFINE_SCOPED(dotnet_methods, dotnet_methods_destroy)

/* An event_handler for a struct dotnet_methods. It keeps the event until the next report. */
void dotnet_methods_take(void *context, const struct trace_event *event);

/* Reports the events taken, in time order: a stream has them thread by thread. */
void dotnet_methods_report(struct dotnet_methods *methods, const struct sighting_sink *sink);

/* Whether a reported body holds this address, or held it last. */
bool dotnet_methods_cover(const struct dotnet_methods *methods, uint64_t address);

/* Asks for the lines of the body that holds an address, or that turns out to hold it. */
void dotnet_methods_sampled(struct dotnet_methods *methods, uint64_t address);

/* Whether a method lies within `distance` of an address. */
bool dotnet_methods_are_near(const struct dotnet_methods *methods, uint64_t address,
			     uint64_t distance);

/* For code that is known to be in no method: reports what the methods leave of its page. */
void dotnet_methods_report_stub(struct dotnet_methods *methods, uint64_t address, uint64_t time,
				const struct sighting_sink *sink);

/* Takes the events in a file from `*offset` on, and moves that, until the budget is spent. */
bool dotnet_methods_read_file(struct dotnet_methods *methods, struct nettrace *trace, int fd,
			      uint64_t *offset, const struct budget *budget, GError **error);
