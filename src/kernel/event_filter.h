/* Filters on tracepoints, which the kernel applies before an event costs anything more. */
#pragma once

#include "kernel/event.h"

/*
 * Both apply to the events of the last -e, which must all be tracepoints, and both add to the
 * filter that those have. `events` may be NULL.
 */
bool event_list_add_filter(GPtrArray *events, const char *filter, GError **error);
bool event_list_exclude_perf(GPtrArray *events, GError **error);

/* Turns --exclude-perf into a filter on the threads that we have now. */
bool event_list_resolve_exclusions(GPtrArray *events, GError **error);

/*
 * Sets the event's filter, if it has one, on a descriptor of it. A refusal is ERROR_USAGE, with the
 * place of the mistake and the event's fields.
 */
bool event_apply_filter(const struct event *event, int fd, GError **error);
