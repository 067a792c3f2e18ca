/* Asks a launched node for its perf map, and removes the files that this caused. */
#include "base/clock.h"
#include "base/files.h"
#include "process/status.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/v8/flags.h"
#include "runtime/v8/symbol.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

/* V8 opens its first log right at the start. Workers open theirs at any time. */
#define STARTUP_TIME (300 * MILLISECOND)
#define FOLDER_CHECK_INTERVAL (100 * MILLISECOND)
/* The process chooses its folders, so both their number and the time to list them are limited. */
#define MOST_FOLDERS 64
#define ENTRIES_PER_CHECK 1024
#define CLEANUP_TIME (100 * MILLISECOND)

struct node {
	const struct jit_target *target;
	struct node_wishes wishes;
	bool is_node; /* otherwise it has generated code, and might be node under another name */
	GHashTable *folders; /* the working directories that it has had */
	uint64_t startup_end;
	uint64_t next_folder_check;
};

static void note_folder(struct node *node, char *folder)
{
	if (folder && g_hash_table_size(node->folders) < MOST_FOLDERS)
		g_hash_table_add(node->folders, folder);
	else
		g_free(folder);
}

static void *attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	bool is_node = node_is_named(mapping->path) || strstr(mapping->path, "/libnode.so");

	if (!target->launch || !(is_node || path_is_anonymous(mapping->path)))
		return NULL;

	struct node *node = g_new0(struct node, 1);
	g_auto(GStrv) argv = process_arguments(target->handle->pid);
	g_auto(GStrv) envp = process_environment(target->handle->pid);

	node->target = target;
	node->is_node = is_node;
	node->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	node->startup_end = clock_now() + STARTUP_TIME;
	node_wishes_add(&node->wishes, argv ? argv : target->launch->argv,
			envp ? envp : target->launch->envp);
	node_wishes_recall(&node->wishes, target->launch, target->handle);
	note_folder(node, process_link(target->handle->pid, "cwd"));
	note_folder(node, g_strdup(envp ? g_environ_getenv(envp, "PWD") : NULL));
	note_folder(node, g_get_current_dir());
	return node;
}

static bool is_log_name(const char *name, pid_t own_pid)
{
	g_autofree char *ending = g_strdup_printf("-%d-v8.log", own_pid);

	return g_str_has_prefix(name, "isolate-") && g_str_has_suffix(name, ending);
}

static bool remove_logs_in(const struct process_handle *handle, const char *folder,
			   const struct budget *budget)
{
	scoped_fd place = process_handle_resolve(handle, folder);
	int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	bool removed = false;

	if (!entries)
		return false;
	for (unsigned count = 1;; count++) {
		const struct dirent *entry = readdir(entries);

		if (!entry || (count % ENTRIES_PER_CHECK == 0 && budget_is_spent(budget)))
			break;
		if (!is_log_name(entry->d_name, handle->own_pid))
			continue;

		g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
		scoped_fd log = process_handle_open(handle, path, NULL);

		removed |= log >= 0 && process_handle_remove(handle, path, log);
	}
	closedir(entries);
	return removed;
}

static bool causes_logs(const struct node *node)
{
	return node->is_node && !node->wishes.log && !node->wishes.log_is_hidden;
}

static bool remove_logs(const struct node *node, const struct budget *budget)
{
	GHashTableIter folders;
	bool removed = false;

	g_hash_table_iter_init(&folders, node->folders);
	for (void *folder; g_hash_table_iter_next(&folders, &folder, NULL);)
		removed |= remove_logs_in(node->target->handle, folder, budget);
	return removed;
}

/* The first log goes as soon as it is there, so that the program does not come across it. */
static bool poll_node(void *state, const struct jit_poll *poll)
{
	struct node *node = state;
	uint64_t now = clock_now();

	if (!causes_logs(node))
		return true;
	if (now >= node->next_folder_check) {
		node->next_folder_check = now + FOLDER_CHECK_INTERVAL;
		note_folder(node, process_link(node->target->handle->pid, "cwd"));
	}
	if (now < node->startup_end && remove_logs(node, poll->budget))
		node->startup_end = 0;
	return true;
}

static bool was_written_by_v8(int map)
{
	char start[512] = "";

	return read_at(map, start, sizeof(start) - 1, 0) > 0 && strstr(start, " Builtin:");
}

static void detach(void *state)
{
	struct node *node = state;
	const struct process_handle *handle = node->target->handle;
	g_autofree char *path = perfmap_path(handle->own_pid);
	scoped_fd map = process_handle_open(handle, path, NULL);
	struct budget budget = budget_of_time(CLEANUP_TIME);

	node->is_node |= map >= 0 && was_written_by_v8(map);
	if (map >= 0 && node->is_node && !node->wishes.map && !node->target->leave_files)
		process_handle_remove(handle, path, map);
	if (causes_logs(node))
		remove_logs(node, &budget);
	g_hash_table_destroy(node->folders);
	g_free(node);
}

static const char *stand_in(char **argv)
{
	if (!node_is_named(argv[0]))
		return NULL;
	node_stand_in(argv);
	return "cannot run node: it is no longer on the PATH";
}

static const char *const folder_options[] = { "--perf-basic-prof-path=", "--perf-prof-path=",
					      NULL };

const struct runtime v8_runtime = {
	.name = "node",
	.files = "@(node|nodejs|libnode.so*)",
	.prepare = node_prepare,
	.stand_in = stand_in,
	.map_setting = { SIGN_ANONYMOUS_CODE,
			 "start it with --perf-basic-prof --interpreted-frames-native-stack" },
	.folder_options = folder_options,
	.attach = attach,
	.poll = poll_node,
	.detach = detach,
	.helpers = v8_helpers,
	.parse_symbol = v8_symbol_parse,
	.calls_from_frame = true,
};
