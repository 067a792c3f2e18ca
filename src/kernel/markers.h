/*
 * Markers tell which threads have inherited events from which. A marker is an event that counts
 * nothing, passes to new threads, and writes a record whenever a thread that has it gets a CPU.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* One is opened before a thread's other events, and one after them. */
enum marker {
	MARKER_FIRST,
	MARKER_LAST,
	MARKER_COUNT,
};

struct markers;

struct markers *markers_create(void);
void markers_destroy(struct markers *markers);

/*
 * Opens a marker on a thread. Freeing the array closes it, also in the threads that inherited it.
 */
GArray *markers_open(struct markers *markers, pid_t tid, enum marker marker, void *owner);

/* Reports the markers that threads have shown since the last call. */
void markers_read(struct markers *markers,
		  void (*shown)(void *context, pid_t tid, enum marker marker, void *owner),
		  void *context);

/* Whether a marker could not be opened, or some of their records were lost. */
bool markers_failed(const struct markers *markers);
