#include "process/maps.h"

#include "base/files.h"
#include "process/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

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
	mapping->path = g_strdup(path_at && line[path_at] ? line + path_at : "//anon");
	return true;
}

GArray *process_mappings(pid_t pid, GError **error)
{
	g_autofree char *text = read_file(NULL, "/proc/%d/maps", process_living_thread(pid));

	if (!text) {
		error_set_errno(error, "cannot read the mappings of process %d", pid);
		return NULL;
	}

	GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));

	g_array_set_clear_func(mappings, clear_mapping);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		struct process_mapping mapping;

		if (parse_line(line, &mapping))
			g_array_append_val(mappings, mapping);
	}
	return mappings;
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
