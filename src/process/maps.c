#include "process/maps.h"

#include "process/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define BYTES_BETWEEN_CLOCK_READS (64 << 10)

static void clear_mapping(void *item)
{
	g_free((char *)((struct process_mapping *)item)->path);
}

static bool parse_line(const char *line, struct process_mapping *mapping)
{
	char flags[5] = "";
	int path_at = 0;

	*mapping = (struct process_mapping){ 0 };
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping->start, &mapping->end, flags, &mapping->offset, &mapping->major,
		   &mapping->minor, &mapping->inode, &path_at) < 7)
		return false;
	mapping->protection = (flags[0] == 'r' ? PROT_READ : 0) |
			      (flags[1] == 'w' ? PROT_WRITE : 0) |
			      (flags[2] == 'x' ? PROT_EXEC : 0);
	mapping->shared = flags[3] == 's';

	const char *path = path_at && line[path_at] ? line + path_at : "//anon";

	mapping->path = g_strdup(strlen(path) < PATH_MAX ? path : "//toolong");
	return true;
}

static uint64_t cpu_time(void)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

GArray *process_mappings_within(pid_t pid, uint64_t time, bool *is_whole, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", process_living_thread(pid));
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));
	FILE *file = fopen(path, "re");
	uint64_t deadline = cpu_time() + time;
	char *line = NULL;
	size_t capacity = 0, untimed = 0;

	g_array_set_clear_func(mappings, clear_mapping);
	*is_whole = true;
	for (ssize_t length; file && *is_whole && (length = getline(&line, &capacity, file)) > 0;) {
		struct process_mapping mapping;

		line[length - (line[length - 1] == '\n')] = '\0';
		if (parse_line(line, &mapping))
			g_array_append_val(mappings, mapping);
		untimed += (size_t)length;
		if (untimed >= BYTES_BETWEEN_CLOCK_READS) {
			untimed = 0;
			*is_whole = cpu_time() < deadline;
		}
	}
	if (!file || ferror(file)) {
		error_set_errno(error, "cannot read the mappings of process %d", pid);
		g_clear_pointer(&mappings, g_array_unref);
	}
	if (file)
		fclose(file);
	free(line);
	return g_steal_pointer(&mappings);
}

GArray *process_mappings(pid_t pid, GError **error)
{
	bool is_whole;
	g_autoptr(GArray) mappings =
		process_mappings_within(pid, MAPPINGS_BUDGET, &is_whole, error);

	if (!mappings || is_whole)
		return g_steal_pointer(&mappings);
	error_set(error, ERROR_UNSUPPORTED, "process %d has too many mappings to read", pid);
	return NULL;
}

bool path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/memfd:", "/anon_hugepage", "/SYSV",
		"[heap]", "[stack",    "[anon:",  "[anon_shmem:",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	}
	return false;
}
