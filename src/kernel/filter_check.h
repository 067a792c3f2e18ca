/* Finds the mistake in a tracepoint filter: all that the kernel tells a perf event is an errno. */
#pragma once

/*
 * For a filter that the kernel has refused, and the text of the tracepoint's format: what is wrong,
 * then lines with the filter, a mark under the place, and the event's fields.
 */
char *filter_explain(const char *filter, const char *format);
