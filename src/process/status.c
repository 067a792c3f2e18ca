#include "process/status.h"

#include "base/clock.h"
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The last number on the line that starts with `label`. */
static int64_t last_number(const char *text, const char *label, int64_t fallback)
{
	const char *line = strstr(text, label);

	if (!line)
		return fallback;

	const char *at = strchrnul(line + strlen(label), '\n');

	while (g_ascii_isdigit(at[-1]))
		at--;
	return g_ascii_strtoll(at, NULL, 10);
}

bool process_status_read(pid_t tid, struct process_status *status, GError **error)
{
	g_autofree char *text = read_file(NULL, "/proc/%d/status", tid);

	if (!text && (errno == ENOENT || errno == ESRCH))
		return fail(error, ERROR_MISSING, "no such process: %d", tid);
	if (!text)
		return fail_errno(error, "cannot read /proc/%d/status", tid);
	status->pid = (pid_t)last_number(text, "\nTgid:", tid);
	status->own_pid = (pid_t)last_number(text, "\nNStgid:", status->pid);
	status->parent = (pid_t)last_number(text, "\nPPid:", 0);
	status->uid = (uid_t)last_number(text, "\nUid:", 0);
	status->exited = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX");
	return true;
}

bool thread_is_running(pid_t tid)
{
	struct process_status status;

	return process_status_read(tid, &status, NULL) && !status.exited;
}

bool process_is_running(pid_t pid)
{
	if (thread_is_running(pid))
		return true;

	/* The first thread stays as a zombie for as long as others run. */
	g_autoptr(GArray) threads = process_threads(pid);

	return threads->len > 1;
}

pid_t process_living_thread(pid_t pid)
{
	struct process_status status;

	if (!process_status_read(pid, &status, NULL) || !status.exited)
		return pid;

	g_autoptr(GArray) threads = process_threads(pid);

	/* They are listed by age, and the oldest is the likeliest to stay. */
	return threads->len > 1 ? g_array_index(threads, pid_t, 1) : pid;
}

/* A field of a stat file, by its number in proc(5), from 3 on. It is empty where there is none. */
static const char *stat_field(const char *text, int number)
{
	const char *at = text ? strrchr(text, ')') : NULL;

	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : "";
}

uint64_t process_start_ticks(pid_t pid)
{
	g_autofree char *text = read_file(NULL, "/proc/%d/stat", pid);

	return g_ascii_strtoull(stat_field(text, 22), NULL, 10);
}

bool thread_is_runnable(pid_t pid, pid_t tid)
{
	g_autofree char *text = read_file(NULL, "/proc/%d/task/%d/stat", pid, tid);

	return *stat_field(text, 3) == 'R';
}

int64_t thread_busy_ticks(pid_t pid, pid_t tid)
{
	g_autofree char *text = read_file(NULL, "/proc/%d/task/%d/stat", pid, tid);
	char state = *stat_field(text, 3);

	if (state != 'R' && state != 'D')
		return -1;
	return g_ascii_strtoll(stat_field(text, 14), NULL, 10) +
	       g_ascii_strtoll(stat_field(text, 15), NULL, 10);
}

uint64_t process_clock_offset(pid_t pid, clockid_t clock)
{
	const char *label = clock == CLOCK_BOOTTIME ? "boottime" : "monotonic";
	g_autofree char *text = read_file(NULL, "/proc/%d/timens_offsets", pid);
	char *at = text ? strstr(text, label) : NULL;

	if (!at || clock == CLOCK_REALTIME || clock == CLOCK_TAI)
		return 0;

	uint64_t seconds = (uint64_t)g_ascii_strtoll(at + strlen(label), &at, 10);

	return seconds * SECOND + g_ascii_strtoull(at, NULL, 10);
}

pid_t thread_own_id(pid_t tid)
{
	g_autofree char *status = read_file(NULL, "/proc/%d/status", tid);
	char *line = status ? strstr(status, "\nNSpid:") : NULL;

	if (!line)
		return tid;
	*strchrnul(line + 1, '\n') = 0;
	return (pid_t)g_ascii_strtoll(strrchr(line, '\t') ?: "0", NULL, 10);
}

char *thread_name(pid_t tid)
{
	size_t size = 0;
	char *name = read_file(&size, "/proc/%d/comm", tid);

	if (name && size && name[size - 1] == '\n')
		name[size - 1] = '\0';
	return name;
}

static GArray *list_numbered(const char *path)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	DIR *folder = opendir(path);

	if (!folder)
		return ids;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			g_array_append_val(ids, id);
	}
	closedir(folder);
	return ids;
}

GArray *process_list(void)
{
	return list_numbered("/proc");
}

GArray *process_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

	return list_numbered(path);
}

static char **read_strings(pid_t pid, const char *name)
{
	size_t size = 0;
	g_autofree char *text = read_file(&size, "/proc/%d/%s", process_living_thread(pid), name);

	if (!text || !size)
		return NULL;

	g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		g_strv_builder_add(strings, text + at);
	return g_strv_builder_end(strings);
}

char **process_arguments(pid_t pid)
{
	return read_strings(pid, "cmdline");
}

char **process_environment(pid_t pid)
{
	return read_strings(pid, "environ");
}

static char *thread_link(pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);

	return g_file_read_link(path, NULL);
}

char *process_link(pid_t pid, const char *name)
{
	return thread_link(pid, name) ?: thread_link(process_living_thread(pid), name);
}
