#include "runtime/file_search.h"

#include "base/clock.h"
#include "process/status.h"

#include <fnmatch.h>
#include <sys/stat.h>

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)
#define FILE_TIME_ERROR (20 * MILLISECOND)
/* Runtimes open these files early, and a server may have very many others. */
#define DESCRIPTOR_LIMIT 256
/* A command line can name any number of folders, and each is searched again and again. */
#define FOLDER_LIMIT 16

struct file_search {
	const struct process_handle *handle;
	struct notices *notices;
	const char *given;
	char *name;
	const char *any_name; /* a pattern */
	bool shares_code;
	GPtrArray *folders;
	uint64_t next_look;
	uint64_t pause;
};

/* `folder` may be NULL, or relative to the working directory. */
static void add_folder(struct file_search *search, const char *folder, const char *working)
{
	if (folder && (*folder == '/' || (*folder && working)))
		g_ptr_array_add(search->folders, g_canonicalize_filename(folder, working));
}

static void add_settings_of(struct file_search *search, const struct runtime *runtime, char **argv,
			    char **envp, const char *working)
{
	for (const char *const *name = runtime->folder_variables; envp && name && *name; name++)
		add_folder(search, g_environ_getenv(envp, *name), working);
	for (const char *const *start = runtime->folder_options; start && *start; start++) {
		for (char **word = argv; word && *word && search->folders->len < FOLDER_LIMIT;
		     word++) {
			const char *option = strstr(*word, *start);

			add_folder(search, option ? option + strlen(*start) : NULL, working);
		}
	}
}

static void add_folders(struct file_search *search, char **argv, char **envp)
{
	g_autofree char *working = process_link(search->handle->pid, "cwd");

	if (working && *working != '/')
		g_clear_pointer(&working, g_free);
	for (size_t i = 0; runtimes[i]; i++)
		add_settings_of(search, runtimes[i], argv, envp, working);
	add_folder(search, "/tmp", NULL);
	add_folder(search, working, NULL);
}

struct file_search *file_search_create(const struct jit_target *target, enum code_file kind)
{
	struct file_search *search = g_new0(struct file_search, 1);
	g_auto(GStrv) argv = process_arguments(target->handle->pid);
	g_auto(GStrv) envp = process_environment(target->handle->pid);
	const struct jit_launch *launch = target->launch;
	bool is_map = kind == CODE_FILE_MAP;

	search->handle = target->handle;
	search->notices = target->notices;
	if (code_file_applies(target->given_file, target->handle->own_pid, kind))
		search->given = target->given_file;
	search->name =
		g_strdup_printf(is_map ? "perf-%d.map" : "jit-%d.dump", target->handle->own_pid);
	search->any_name = is_map ? "perf-[0-9]*.map" : "jit-[0-9]*.dump";
	search->folders = g_ptr_array_new_with_free_func(g_free);
	search->pause = FIRST_PAUSE;
	add_folders(search, !argv && launch ? launch->argv : argv,
		    !envp && launch ? launch->envp : envp);
	return search;
}

void file_search_destroy(struct file_search *search)
{
	g_ptr_array_unref(search->folders);
	g_free(search->name);
	g_free(search);
}

void file_search_mapped(struct file_search *search, const struct process_mapping *mapping)
{
	search->shares_code |= mapping->shared && path_is_anonymous(mapping->path);
}

static char *among_open_files(const struct file_search *search)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", search->handle->pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	const char *entry;

	for (int i = 0;
	     descriptors && i < DESCRIPTOR_LIMIT && (entry = g_dir_read_name(descriptors)); i++) {
		g_autofree char *link = g_strconcat("fd/", entry, NULL);
		g_autofree char *path = process_link(search->handle->pid, link);

		if (path && *path == '/' &&
		    fnmatch(search->shares_code ? search->any_name : search->name,
			    strrchr(path, '/') + 1, 0) == 0)
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool is_current(const struct process_handle *handle, const char *path)
{
	scoped_fd place = process_handle_resolve(handle, path);
	struct stat status;

	return place >= 0 && fstat(place, &status) == 0 &&
	       time_of_timespec(status.st_mtim) + FILE_TIME_ERROR >= handle->start_wall;
}

static char *look_for_given(const struct file_search *search, bool complain)
{
	if (is_current(search->handle, search->given))
		return g_strdup(search->given);
	if (complain)
		notice_once(search->notices, "given file",
			    "%s is missing, or older than process %d", search->given,
			    search->handle->pid);
	return NULL;
}

char *file_search_look(struct file_search *search, bool now)
{
	uint64_t time = clock_now();

	if (!now && time < search->next_look)
		return NULL;
	search->next_look = time + search->pause;
	search->pause = MIN(search->pause * 3 / 2, LONGEST_PAUSE);
	if (search->given)
		return look_for_given(search, now);
	for (guint i = 0; i < search->folders->len; i++) {
		g_autofree char *path =
			g_build_filename(search->folders->pdata[i], search->name, NULL);

		if (is_current(search->handle, path))
			return g_steal_pointer(&path);
	}
	return among_open_files(search);
}
