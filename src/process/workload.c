#include "process/workload.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
	STATUS_NOT_RUN = 127
};

static bool check_command(const char *name, GError **error)
{
	struct stat status;

	if (!strchr(name, '/')) {
		g_autofree char *path = g_find_program_in_path(name);

		return path || fail(error, ERROR_MISSING, "cannot run %s: command not found", name);
	}
	if (access(name, X_OK) < 0)
		return fail_errno(error, "cannot run %s", name);
	if (stat(name, &status) == 0 && S_ISDIR(status.st_mode))
		return fail(error, ERROR_FAILED, "cannot run %s: it is a folder", name);
	return true;
}

static ssize_t receive(int fd, void *buffer, size_t size)
{
	return TEMP_FAILURE_RETRY(recv(fd, buffer, size, MSG_WAITALL));
}

/* Says that it is ready, waits for the word, and then execs or sends back why it could not. */
G_GNUC_NORETURN static void run_child(int gate, char *const *argv, char *const *envp)
{
	char word = 0;

	prctl(PR_SET_NAME, "perf-exec");
	if (send(gate, &word, 1, MSG_NOSIGNAL) == 1 && receive(gate, &word, 1) == 1) {
		if (envp)
			environ = (char **)envp;
		execvp(argv[0], argv);

		int number = errno;

		send(gate, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

struct workload *workload_create(char *const *argv, char *const *envp, GError **error)
{
	int gate[2];
	char ready;

	if (!check_command(argv[0], error))
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0) {
		error_set_errno(error, "cannot run %s", argv[0]);
		return NULL;
	}
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	scoped_fd ours = gate[0];
	scoped_fd theirs = gate[1];
	pid_t pid = fork();

	if (pid == 0) {
		close(ours);
		run_child(theirs, argv, envp);
	}
	fd_close(&theirs);
	/* Were SIGCHLD ignored, as a parent can leave it, the exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	if (pid < 0 || receive(ours, &ready, 1) != 1) {
		error_set_errno(error, "cannot run %s", argv[0]);
		return NULL;
	}

	struct workload *workload = g_new0(struct workload, 1);

	workload->pid = pid;
	workload->name = g_strdup(argv[0]);
	workload->gate = g_steal_fd(&ours);
	return workload;
}

void workload_destroy(struct workload *workload)
{
	fd_close(&workload->gate);
	if (!workload->started) {
		workload_signal(workload, SIGKILL);
		workload_reap(workload, true);
	}
	g_free(workload->name);
	g_free(workload);
}

bool workload_start(struct workload *workload, GError **error)
{
	char word = 1;
	int number;

	if (send(workload->gate, &word, 1, MSG_NOSIGNAL) != 1)
		return fail_errno(error, "cannot run %s", workload->name);
	if (receive(workload->gate, &number, sizeof(number)) == sizeof(number)) {
		errno = number;
		return fail_errno(error, "cannot run %s", workload->name);
	}
	workload->started = true;
	return true;
}

bool workload_reap(struct workload *workload, bool block)
{
	for (;;) {
		int status;
		pid_t pid = waitpid(-1, &status, block && !workload->exited ? 0 : WNOHANG);

		if (pid == workload->pid) {
			workload->exited = true;
			workload->status =
				WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		} else if (pid == 0 || (pid < 0 && errno != EINTR)) {
			return workload->exited;
		}
	}
}

void workload_signal(const struct workload *workload, int number)
{
	if (!workload->exited)
		kill(workload->pid, number);
}
