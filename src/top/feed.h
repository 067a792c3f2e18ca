/*
 * Runs a recorder on a thread of its own and queues what it finds, so that loading a symbol table
 * or waiting for a terminal never delays a look at generated code.
 *
 * After a signal has ended the run, the feed must be destroyed within about a second. Otherwise its
 * thread ends the process with SIGTERM.
 */
#pragma once

#include "perfdata/reader.h"
#include "record/recorder.h"

struct feed;

/* Starts the recorder, which must outlive the result. */
struct feed *feed_create(struct recorder *recorder, GError **error);
void feed_destroy(struct feed *feed);
DEFINE_SCOPED(feed, feed_destroy)

/* Readable when the run is over, or when so much is queued that it must be taken. */
int feed_fd(const struct feed *feed);

bool feed_is_over(struct feed *feed);

/* Ends the run and queues all that is left. Gives the workload's exit status. */
int feed_finish(struct feed *feed);

/*
 * Hands over the queued notes, and appends the queued records. Gives the time up to which the names
 * for the samples have come too.
 */
uint64_t feed_take(struct feed *feed, note_handler *handler, void *context, GByteArray *records);
