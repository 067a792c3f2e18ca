#include "runtime/dotnet/session.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/pack.h"
#include "process/status.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_SIZE 20
#define REPLY_SIZE (HEADER_SIZE + 8)
#define SET_EVENT_PIPE 0x02
#define COMMAND_STOP 0x01
#define COMMAND_COLLECT 0x03
#define REPLY_FAILED 0xff
#define FORMAT_NETTRACE 1
#define BUFFER_MEGABYTES 64

#define PATIENCE (3 * SECOND)

struct dotnet_session {
	const struct process_handle *handle;
	char *path;
	int stream;
	int stop_request; /* each command takes a connection of its own */
	uint8_t reply[REPLY_SIZE];
	size_t reply_size;
	uint64_t id;
	bool stopping;
	bool ended;
	uint64_t last_heard;
	struct nettrace *trace;
	event_handler *handler;
	void *context;
};

static char *socket_path(const struct process_handle *handle)
{
	g_auto(GStrv) environment = process_environment(handle->pid);
	const char *folder = environment ? g_environ_getenv(environment, "TMPDIR") : NULL;

	return g_strdup_printf("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket",
			       folder && *folder ? folder : "/tmp", handle->own_pid,
			       handle->start_ticks);
}

/* The process may have put anything at that path, so we talk only to a socket that it made. */
static int connect_to(const struct process_handle *handle, const char *path, GError **error)
{
	scoped_fd place = process_handle_resolve(handle, path);
	scoped_fd connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat status;
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);

	if (place < 0 || connection < 0 || fstat(place, &status) != 0) {
		error_set_errno(error, "cannot reach %s", path);
		return -1;
	}

	bool trusted = S_ISSOCK(status.st_mode) && (status.st_uid == handle->uid || !status.st_uid);

	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
	if (trusted && (connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0 ||
			getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0)) {
		/* The runtime makes its socket a moment before it listens. */
		if (errno == ECONNREFUSED)
			error_set(error, ERROR_MISSING, "nobody listens on %s", path);
		else
			error_set_errno(error, "cannot connect to %s", path);
		return -1;
	}
	if (!trusted || peer.pid != handle->pid) {
		error_set(error, ERROR_DENIED, "%s is not that process's socket", path);
		return -1;
	}
	return g_steal_fd(&connection);
}

/* Gives the connection on which the reply will come. */
static int send_command(const struct dotnet_session *session, uint8_t command,
			const GByteArray *arguments, GError **error)
{
	scoped_fd connection = connect_to(session->handle, session->path, error);
	g_autoptr(GByteArray) message = g_byte_array_new();

	if (connection < 0)
		return -1;
	pack_string(message, MAGIC);
	pack_u16(message, (uint16_t)(HEADER_SIZE + arguments->len));
	pack_u8(message, SET_EVENT_PIPE);
	pack_u8(message, command);
	pack_u16(message, 0);
	pack_bytes(message, arguments->data, arguments->len);
	if (send(connection, message->data, message->len, MSG_NOSIGNAL) != (ssize_t)message->len) {
		error_set_errno(error, "cannot write to %s", session->path);
		return -1;
	}
	return g_steal_fd(&connection);
}

static void pack_provider(GByteArray *to, const char *name, uint64_t keywords)
{
	pack_u64(to, keywords);
	pack_u32(to, LEVEL_VERBOSE);
	pack_u32(to, (uint32_t)strlen(name) + 1);
	for (size_t i = 0; i <= strlen(name); i++)
		pack_u16(to, (uint8_t)name[i]);
	pack_u32(to, 0); /* the provider's own arguments */
}

static GByteArray *collect_arguments(enum session_kind kind)
{
	GByteArray *arguments = g_byte_array_new();

	pack_u32(arguments, BUFFER_MEGABYTES);
	pack_u32(arguments, FORMAT_NETTRACE);
	pack_u8(arguments, kind == SESSION_SNAPSHOT); /* a rundown when it stops */
	pack_u32(arguments, kind == SESSION_INLINING ? 2 : 1);
	if (kind == SESSION_STREAM) {
		pack_provider(arguments, RUNTIME_PROVIDER, KEYWORDS_FOR_LINES);
	} else if (kind == SESSION_INLINING) {
		pack_provider(arguments, RUNTIME_PROVIDER, KEYWORDS_FOR_INLINING);
		pack_provider(arguments, PRIVATE_PROVIDER, KEYWORD_PRIVATE_INLINING);
	} else {
		/* A session needs a provider, and one that the runtime lacks costs it nothing. */
		pack_provider(arguments, "jitlens", KEYWORD_JIT);
	}
	return arguments;
}

struct dotnet_session *dotnet_session_open(const struct process_handle *handle,
					   enum session_kind kind, event_handler *handler,
					   void *context, GError **error)
{
	struct dotnet_session *session = g_new0(struct dotnet_session, 1);
	g_autoptr(GByteArray) arguments = collect_arguments(kind);

	*session = (struct dotnet_session){
		.handle = handle,
		.path = socket_path(handle),
		.stop_request = -1,
		.stopping = kind == SESSION_SNAPSHOT,
		.last_heard = clock_now(),
		.trace = nettrace_create(),
		.handler = handler,
		.context = context,
	};
	session->stream = send_command(session, COMMAND_COLLECT, arguments, error);
	if (session->stream < 0)
		g_clear_pointer(&session, dotnet_session_destroy);
	return session;
}

static void request_stop(struct dotnet_session *session)
{
	if (!dotnet_session_started(session) || session->ended || session->stop_request >= 0)
		return;

	g_autoptr(GByteArray) arguments = g_byte_array_new();

	pack_u64(arguments, session->id);
	session->stop_request = send_command(session, COMMAND_STOP, arguments, NULL);
}

void dotnet_session_destroy(struct dotnet_session *session)
{
	request_stop(session);
	fd_close(&session->stop_request);
	fd_close(&session->stream);
	nettrace_destroy(session->trace);
	g_free(session->path);
	g_free(session);
}

void dotnet_session_stop(struct dotnet_session *session)
{
	if (dotnet_session_started(session) && !session->stopping)
		session->last_heard = clock_now();
	session->stopping = true;
	request_stop(session);
}

bool dotnet_session_started(const struct dotnet_session *session)
{
	return session->reply_size == REPLY_SIZE;
}

bool dotnet_session_ended(const struct dotnet_session *session)
{
	return session->ended;
}

bool dotnet_session_is_whole(const struct dotnet_session *session)
{
	return nettrace_ended(session->trace);
}

bool dotnet_session_stalled(const struct dotnet_session *session)
{
	return !session->ended && (session->stopping || !dotnet_session_started(session)) &&
	       clock_now() - session->last_heard > PATIENCE;
}

/* The reply is the session's id, or a shorter one with the reason for a refusal. */
static bool take_reply(struct dotnet_session *session, struct cursor *data, GError **error)
{
	size_t size = MIN(cursor_remaining(data), REPLY_SIZE - session->reply_size);

	cursor_copy(data, session->reply + session->reply_size, size);
	session->reply_size += size;

	struct cursor reply = cursor_over(session->reply, session->reply_size);
	const uint8_t *magic = cursor_bytes(&reply, sizeof(MAGIC));

	cursor_bytes(&reply, 3); /* size and command set */

	bool refused = cursor_u8(&reply) == REPLY_FAILED;

	cursor_u16(&reply);

	uint64_t value = refused ? cursor_u32(&reply) : cursor_u64(&reply);

	if (magic && memcmp(magic, MAGIC, sizeof(MAGIC)) != 0)
		return fail(error, ERROR_CORRUPT, "%s answers in another protocol", session->path);
	if (reply.overrun)
		return true;
	if (refused)
		return fail(error, ERROR_FAILED,
			    "it refuses an event session (error 0x%08" PRIx64 ")", value);
	session->id = value;
	if (session->stopping)
		request_stop(session);
	return true;
}

static bool take(struct dotnet_session *session, struct cursor data, GError **error)
{
	session->last_heard = clock_now();
	if (!dotnet_session_started(session) && !take_reply(session, &data, error))
		return false;
	return nettrace_feed(session->trace, data.at, cursor_remaining(&data), session->handler,
			     session->context, error);
}

bool dotnet_session_read(struct dotnet_session *session, const struct budget *budget,
			 GError **error)
{
	uint8_t piece[1 << 15];

	while (!session->ended) {
		ssize_t size = recv(session->stream, piece, sizeof(piece), 0);

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (size > 0 && !take(session, cursor_over(piece, (size_t)size), error))
			return false;
		session->ended = size <= 0 || nettrace_ended(session->trace);
		if (budget_is_spent(budget))
			break;
	}
	return true;
}
