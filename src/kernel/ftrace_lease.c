#include "kernel/ftrace_lease.h"

#include "base/clock.h"
#include "base/files.h"
#include "kernel/tracefs.h"

#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <tracefs.h>

#define INSTANCE_PREFIX "jitlens-"
#define JOURNAL_PATH "/run/jitlens-ftrace.journal"
#define IN_USE "this needs the kernel's top-level tracer, which is in use: "
#define GUARD_PATIENCE (10 * SECOND)

struct ftrace_lease {
	int tracefs;
	struct tracefs_instance *top;
	struct tracefs_instance *private; /* or NULL */
	int setup_lock;
	int owner_lock;
	int journal;
	bool journal_has_path;
	pid_t guard;
	int guard_line; /* its end is the guard's cue */
};

bool ftrace_check_access(int tracefs, GError **error)
{
	static const char *const needed[] = { "set_ftrace_pid", "set_ftrace_filter" };

	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
		scoped_fd fd = openat(tracefs, needed[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && faccessat(tracefs, needed[i], W_OK, AT_EACCESS) == 0)
			continue;
		if (errno == ENOENT)
			return fail(error, ERROR_UNSUPPORTED,
				    "this kernel has no function tracer (CONFIG_DYNAMIC_FTRACE)");
		if (errno == EACCES)
			return fail(error, ERROR_DENIED,
				    "no permission to change tracefs's %s; run as root", needed[i]);
		return fail(error, ERROR_DENIED,
			    "the kernel refuses tracefs's %s (%s), so functions cannot be traced "
			    "here; lockdown or a sandbox may be the cause",
			    needed[i], g_strerror(errno));
	}
	return read_number("/proc/sys/kernel/ftrace_enabled", 1) ||
	       fail(error, ERROR_DENIED,
		    "function tracing is off; run: sudo sysctl kernel.ftrace_enabled=1");
}

static int lock(int tracefs, const char *path, int flags)
{
	scoped_fd fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | flags)) < 0)
		return -1;
	return g_steal_fd(&fd);
}

static int lock_top(const struct ftrace_lease *lease)
{
	return lock(lease->tracefs, "available_tracers", LOCK_NB);
}

static bool set(struct tracefs_instance *instance, const char *file, const char *value)
{
	return setting_write(instance, file, (const char *const[]){ value, NULL }, NULL);
}

static void clear_dead_instances(const struct ftrace_lease *lease, struct notices *notices)
{
	g_auto(GStrv) names =
		tracefs_subfolders(lease->tracefs, "instances", INSTANCE_PREFIX "[0-9]*-????");

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename("instances", *name, NULL);
		scoped_fd owner = lock(lease->tracefs, path, LOCK_NB);

		if (owner >= 0 && unlinkat(lease->tracefs, path, AT_REMOVEDIR) == 0)
			notice(notices, "removed the trace instance %s, which a killed run left",
			       *name);
	}
}

static void clear_dead_journal(const struct ftrace_lease *lease, struct notices *notices)
{
	scoped_fd owner = lock_top(lease);
	scoped_fd journal = open(JOURNAL_PATH, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	g_autofree char *tracer = setting_read(lease->top, "current_tracer");

	if (owner < 0 || journal < 0 || !tracer)
		return;
	/* Another tracer, or a reader that keeps this one from changing, is a later user's. */
	if ((strcmp(tracer, "nop") == 0 ||
	     (g_str_has_prefix(tracer, "function") && set(lease->top, "current_tracer", "nop"))) &&
	    journal_replay(journal, lease->top, NULL))
		notice(notices, "put back the tracer settings that a killed run left");
	unlink(JOURNAL_PATH);
}

static bool has_tracer(struct tracefs_instance *instance, const char *tracer)
{
	g_autofree char *text = setting_read(instance, "available_tracers");
	g_auto(GStrv) names = g_strsplit(text ? text : "", " ", -1);

	return g_strv_contains((const char *const *)names, tracer);
}

static bool take_instance(struct ftrace_lease *lease, const char *tracer)
{
	/* The pid alone could be another pid namespace's too. */
	g_autofree char *path = g_strdup_printf("instances/" INSTANCE_PREFIX "%d-%04x", getpid(),
						g_random_int() & 0xffff);

	lease->private = tracefs_instance_create(strchr(path, '/') + 1);
	if (!lease->private)
		return false;
	if (has_tracer(lease->private, tracer))
		lease->owner_lock = lock(lease->tracefs, path, LOCK_NB);
	if (lease->owner_lock >= 0)
		return true;
	tracefs_instance_destroy(lease->private);
	g_clear_pointer(&lease->private, tracefs_instance_free);
	return false;
}

static bool check_top_is_free(const struct ftrace_lease *lease, GError **error)
{
	static const char count_label[] = "entries-in-buffer/entries-written: ";
	g_autofree char *tracer = setting_read(lease->top, "current_tracer");
	g_autofree char *events = setting_read(lease->top, "set_event");

	if (tracer && strcmp(tracer, "nop") != 0)
		return fail(error, ERROR_FAILED, IN_USE "its current_tracer is %s", tracer);
	if (events && *events)
		return fail(error, ERROR_FAILED, IN_USE "the event %.*s is enabled",
			    (int)strcspn(events, "\n"), events);

	/* Installing a tracer would empty the buffer. */
	scoped_fd trace = openat(lease->tracefs, "trace", O_RDONLY | O_CLOEXEC);
	char header[256] = "";
	const char *count =
		read(trace, header, sizeof(header) - 1) > 0 ? strstr(header, count_label) : NULL;

	return !count || count[strlen(count_label)] == '0' ||
	       fail(error, ERROR_FAILED,
		    IN_USE "its buffer holds a trace; to discard that, "
			   "run: echo >/sys/kernel/tracing/trace");
}

static bool take_top(struct ftrace_lease *lease, GError **error)
{
	lease->owner_lock = lock_top(lease);
	if (lease->owner_lock < 0)
		return fail(error, ERROR_FAILED, IN_USE "another jitlens ftrace is running");
	if (!check_top_is_free(lease, error))
		return false;
	lease->journal =
		open(JOURNAL_PATH, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	lease->journal_has_path = lease->journal >= 0;
	return true;
}

static bool undo(const struct ftrace_lease *lease, GError **error)
{
	if (lease->private) {
		set(lease->private, "tracing_on", "0");
		if (tracefs_instance_destroy(lease->private) < 0 && errno != ENOENT)
			return fail_errno(error, "cannot remove the trace instance %s",
					  tracefs_instance_get_name(lease->private));
	}
	if (!journal_replay(lease->journal, lease->top, error))
		return false;
	if (lease->journal_has_path)
		unlink(JOURNAL_PATH);
	return true;
}

/* A pipe or the workload's gate must not seem open because the guard has a copy. */
static void close_all_but(const int *kept, size_t count)
{
	int highest = 0;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, kept[i]);
	for (int fd = 0; fd < highest; fd++) {
		size_t i = 0;

		while (i < count && kept[i] != fd)
			i++;
		if (i == count)
			close(fd);
	}
	closefrom(highest + 1);
}

G_GNUC_NORETURN static void run_guard(const struct ftrace_lease *lease, int line)
{
	const int kept[] = { line, lease->tracefs, lease->setup_lock, lease->owner_lock,
			     lease->journal };
	sigset_t all;
	char dismissed;

	/* What kills us by name or by process group must miss the guard. */
	prctl(PR_SET_NAME, "ftrace-guard");
	setsid();
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	close_all_but(kept, G_N_ELEMENTS(kept));
	if (TEMP_FAILURE_RETRY(read(line, &dismissed, 1)) == 1)
		_exit(0);

	/* The tracer stays busy until the last of the dying process's files has closed. */
	uint64_t deadline = clock_now() + GUARD_PATIENCE;

	while (!undo(lease, NULL) && clock_now() < deadline)
		g_usleep(50000);
	_exit(0);
}

static bool start_guard(struct ftrace_lease *lease, GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start the guard process");

	scoped_fd theirs = ends[1];

	lease->guard_line = ends[0];
	lease->guard = fork();
	if (lease->guard == 0)
		run_guard(lease, theirs);
	return lease->guard > 0 || fail_errno(error, "cannot start the guard process");
}

static bool acquire(struct ftrace_lease *lease, const char *tracer, bool needs_top,
		    struct notices *notices, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", lease->tracefs);

	/* Otherwise libtracefs would mount it, for everyone and for good. */
	tracefs_set_tracing_dir(path);
	lease->top = tracefs_instance_alloc(path, NULL);
	lease->setup_lock = lock(lease->tracefs, "instances", 0);
	if (!lease->top || lease->setup_lock < 0)
		return fail_errno(error, "cannot use tracefs");
	clear_dead_instances(lease, notices);
	clear_dead_journal(lease, notices);
	if ((needs_top || !take_instance(lease, tracer)) && !take_top(lease, error))
		return false;
	if (lease->journal < 0)
		lease->journal = memfd_create("journal", MFD_CLOEXEC);
	return start_guard(lease, error);
}

struct ftrace_lease *ftrace_lease_create(int tracefs, const char *tracer, bool needs_top,
					 struct notices *notices, GError **error)
{
	struct ftrace_lease *lease = g_new0(struct ftrace_lease, 1);

	lease->tracefs = tracefs;
	lease->setup_lock = lease->owner_lock = lease->journal = lease->guard_line = -1;
	if (acquire(lease, tracer, needs_top, notices, error))
		return lease;
	ftrace_lease_return(lease, NULL);
	return NULL;
}

bool ftrace_lease_return(struct ftrace_lease *lease, GError **error)
{
	bool ok = (lease->journal < 0 && !lease->private) || undo(lease, error);

	/* After a failure the guard goes on trying. */
	if (ok && lease->guard > 0 && send(lease->guard_line, "", 1, MSG_NOSIGNAL) == 1)
		waitpid(lease->guard, NULL, 0);
	fd_close(&lease->guard_line);
	fd_close(&lease->journal);
	fd_close(&lease->owner_lock);
	fd_close(&lease->setup_lock);
	tracefs_instance_free(lease->private);
	tracefs_instance_free(lease->top);
	tracefs_set_tracing_dir(NULL);
	g_free(lease);
	return ok;
}

struct tracefs_instance *ftrace_lease_instance(const struct ftrace_lease *lease)
{
	return lease->private ? lease->private : lease->top;
}

bool ftrace_lease_is_private(const struct ftrace_lease *lease)
{
	return lease->private;
}

bool ftrace_lease_keep(struct ftrace_lease *lease, const char *file, GError **error)
{
	return lease->private || journal_keep(lease->journal, lease->top, file, error);
}

bool ftrace_lease_borrow(struct ftrace_lease *lease, const char *file, GError **error)
{
	return !lease->private || journal_keep(lease->journal, lease->top, file, error);
}

bool ftrace_lease_settle(struct ftrace_lease *lease, GError **error)
{
	bool ok = !lease->private || journal_replay(lease->journal, lease->top, error);

	flock(lease->setup_lock, LOCK_UN);
	return ok;
}
