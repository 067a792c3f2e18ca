/* An event session over a running runtime's diagnostics socket. Nothing here blocks. */
#pragma once

#include "process/handle.h"
#include "remote/budget.h"
#include "runtime/dotnet/nettrace.h"

enum session_kind {
	SESSION_STREAM,	  /* methods as they are loaded and unloaded, until it is stopped */
	SESSION_INLINING, /* the same with their inline trees, where the runtime keeps those */
	SESSION_SNAPSHOT, /* every method that exists, precompiled ones too; it stops by itself */
};

struct dotnet_session;

/* Fails with ERROR_MISSING where the process has no socket (yet). The handle must outlive it. */
struct dotnet_session *dotnet_session_open(const struct process_handle *handle,
					   enum session_kind kind, event_handler *handler,
					   void *context, GError **error);

/* Tells the runtime to stop, if that is still to do, and does not wait for it. */
void dotnet_session_destroy(struct dotnet_session *session);

/* Asks for the events that the runtime still holds, and then for the end of the stream. */
void dotnet_session_stop(struct dotnet_session *session);

/* Passes on the events that have come, until the budget is spent. An exit just ends a session. */
bool dotnet_session_read(struct dotnet_session *session, const struct budget *budget,
			 GError **error);

/* Whether the runtime has accepted it. */
bool dotnet_session_started(const struct dotnet_session *session);
bool dotnet_session_ended(const struct dotnet_session *session);

/* Whether it ended with all its events, rather than with the process. */
bool dotnet_session_is_whole(const struct dotnet_session *session);

/* Whether the runtime has owed us an answer for some seconds. It may yet come. */
bool dotnet_session_stalled(const struct dotnet_session *session);
