#include "runtime/v8/flags.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* V8 takes - and _ alike. Nobody types this mixture, so it tells our flag from the user's. */
#define MAP_FLAG "--perf-basic_prof"
/* Without it, all interpreted functions share one frame's name. */
#define FRAMES_FLAG "--interpreted-frames-native-stack"
#define OUR_OPTIONS MAP_FLAG " " FRAMES_FLAG
/* "+" is a temporary file that has no name. */
#define LOG_FLAG "--logfile=+"

static const char *const node_names[] = { "node", "nodejs", NULL };

bool node_is_named(const char *path)
{
	const char *slash = strrchr(path, '/');

	return g_strv_contains(node_names, slash ? slash + 1 : path);
}

static bool matches_any(const char *flag, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, flag, 0) != 0)
		patterns++;
	return *patterns;
}

static void add_wish(struct node_wishes *wishes, const char *word)
{
	static const char *const loggers[] = {
		"--perf-basic-prof*", "--perf-prof*", "--prof*", "--ll-prof*", "--log*", NULL,
	};
	static const char *const snapshots[] = {
		"--build-snapshot*", "--snapshot-blob*", "--build-sea*", "--*-sea-config*", NULL,
	};
	g_autofree char *flag = g_strdelimit(g_strdup(word), "_", '-');

	wishes->log_is_hidden |= strcmp(word, LOG_FLAG) == 0;
	if (strcmp(word, MAP_FLAG) == 0 || strcmp(word, LOG_FLAG) == 0)
		return;
	wishes->map |= g_str_has_prefix(flag, "--perf-basic-prof");
	wishes->log |= matches_any(flag, loggers);
	wishes->snapshot |= matches_any(flag, snapshots);
}

/* Node's own flags end at the script's name, unless that word is the value of one of these. */
static bool takes_next_word(const char *flag)
{
	static const char *const flags[] = {
		"-[repC]",
		"--require",
		"--import",
		"--*loader",
		"--eval",
		"--print",
		"--conditions",
		"--input-type",
		"--title",
		"--disable-warning",
		"--disable-proto",
		"--dns-result-order",
		"--unhandled-rejections",
		"--redirect-warnings",
		"--*-if-exists",
		"--*-categories",
		"--*-config",
		"--*-dir",
		"--*-file",
		"--*-interval",
		"--*-limit",
		"--*-name",
		"--*-path",
		"--*-pattern",
		"--*-reporter",
		"--*-signal",
		"--*-size",
		NULL,
	};

	return !strchr(flag, '=') && matches_any(flag, flags);
}

void node_wishes_add(struct node_wishes *wishes, char **argv, char **envp)
{
	const char *options = envp ? g_environ_getenv(envp, "NODE_OPTIONS") : NULL;
	g_auto(GStrv) words = g_strsplit_set(options ? options : "", " \t\"", -1);

	for (char **word = words; *word; word++)
		add_wish(wishes, *word);
	for (size_t i = 1; argv && argv[0] && argv[i]; i++) {
		if (strcmp(argv[i], "--") == 0 ||
		    (argv[i][0] != '-' && !takes_next_word(argv[i - 1])))
			break;
		add_wish(wishes, argv[i]);
	}
}

static char *wishes_path(const char *folder, pid_t own_pid)
{
	return g_strdup_printf("%s/%d.wishes", folder, own_pid);
}

/* The text of a link, which is made in one step and written through to nothing. */
static void leave_wishes(const struct node_wishes *wishes)
{
	const char *folder = g_getenv("JITLENS_NODE_FOLDER");

	if (!folder || !wishes->log)
		return;

	g_autofree char *path = wishes_path(folder, getpid());

	if (symlink(wishes->map ? "--perf-basic-prof" : "--log", path) < 0)
		return; /* another user's node is judged by its arguments alone */
}

void node_wishes_recall(struct node_wishes *wishes, const struct jit_launch *launch,
			const struct process_handle *handle)
{
	g_autofree char *path =
		launch->folder ? wishes_path(launch->folder, handle->own_pid) : NULL;
	g_autofree char *flag = path ? g_file_read_link(path, NULL) : NULL;

	if (flag)
		add_wish(wishes, flag);
	if (handle->pid == launch->pid && node_is_named(launch->argv[0]))
		node_wishes_add(wishes, launch->argv, NULL);
}

/* access() says yes to root in /proc and /sys, where nothing can be created. */
static bool can_create_here(void)
{
	scoped_fd nameless = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	char name[] = ".jitlens-XXXXXX";

	if (nameless >= 0 || errno != EOPNOTSUPP)
		return nameless >= 0;

	scoped_fd named = mkostemp(name, O_CLOEXEC);

	return named >= 0 && unlink(name) == 0;
}

static char **with_our_flags(char **argv, const struct node_wishes *wishes)
{
	g_autoptr(GStrvBuilder) result = g_strv_builder_new();

	g_strv_builder_add(result, argv[0]);
	if (!wishes->log_is_hidden && !wishes->snapshot) {
		g_strv_builder_add_many(result, MAP_FLAG, FRAMES_FLAG, NULL);
		if (!wishes->log)
			g_strv_builder_add_many(result, LOG_FLAG, "--no-logfile-per-isolate", NULL);
	}
	g_strv_builder_addv(result, (const char **)argv + 1);
	return g_strv_builder_end(result);
}

static bool is_stand_in(const char *path)
{
	struct stat program, self;

	return stat(path, &program) == 0 && stat("/proc/self/exe", &self) == 0 &&
	       program.st_dev == self.st_dev && program.st_ino == self.st_ino;
}

/* The first program of this name on a PATH, after the last stand-in. */
static char *find_real(const char *name, const char *search_path)
{
	g_auto(GStrv) folders = g_strsplit(search_path ? search_path : "", ":", -1);
	char *found = NULL;

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);

		if (is_stand_in(path))
			g_clear_pointer(&found, g_free);
		else if (!found && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
			 access(path, X_OK) == 0)
			found = g_steal_pointer(&path);
	}
	return found;
}

static void withdraw_our_options(void)
{
	g_autoptr(GString) options = g_string_new(g_getenv("NODE_OPTIONS"));

	if (g_string_replace(options, OUR_OPTIONS, "", 0))
		g_setenv("NODE_OPTIONS", options->str, TRUE);
}

/*
 * The node that we find may be a wrapper that finds us in turn. It passes its arguments on, so
 * where the last of them comes by a second time, we leave the PATH.
 */
static void leave_path_if_in_loop(char **argv, const char *name)
{
	g_autofree char *mark = g_strdup_printf("%x", g_str_hash(argv[g_strv_length(argv) - 1]));
	g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
	g_autoptr(GStrvBuilder) others = g_strv_builder_new();

	if (g_strcmp0(g_getenv("JITLENS_NODE_CALL"), mark) != 0) {
		g_setenv("JITLENS_NODE_CALL", mark, TRUE);
		return;
	}
	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);

		if (!is_stand_in(path))
			g_strv_builder_add(others, *folder);
	}

	g_auto(GStrv) kept = g_strv_builder_end(others);
	g_autofree char *search_path = g_strjoinv(":", kept);

	g_setenv("PATH", search_path, TRUE);
}

void node_stand_in(char **argv)
{
	struct node_wishes wishes = { 0 };

	node_wishes_add(&wishes, argv, environ);
	if (wishes.snapshot)
		withdraw_our_options();
	leave_wishes(&wishes);

	g_autofree char *name = g_path_get_basename(argv[0]);
	g_autofree char *real = find_real(name, g_getenv("PATH"));
	bool options_will_do =
		strstr(g_getenv("NODE_OPTIONS") ?: "", OUR_OPTIONS) && can_create_here();
	g_auto(GStrv) arguments = options_will_do ? g_strdupv(argv) : with_our_flags(argv, &wishes);

	leave_path_if_in_loop(argv, name);
	/* A caller that remembered the stand-in's path may have changed the PATH since. */
	if (!real)
		real = find_real(name, g_getenv("JITLENS_NODE_PATH"));
	errno = ENOENT;
	if (real)
		execv(real, arguments);
}

static void add_stand_ins(struct jit_launch *launch)
{
	g_autofree char *search_path = g_strdup(jit_launch_getenv(launch, "PATH"));
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *bin = NULL;

	for (const char *const *name = node_names; *name && self; name++) {
		g_autofree char *real = find_real(*name, search_path);

		if (!real || !jit_launch_folder(launch))
			continue;
		if (!bin) {
			/* The workload may change its user. */
			bin = g_build_filename(launch->folder, "bin", NULL);
			if (chmod(launch->folder, 0711) < 0 || mkdir(bin, 0755) < 0)
				return;
		}

		g_autofree char *link = g_build_filename(bin, *name, NULL);

		if (symlink(self, link) < 0)
			return;
	}
	if (bin) {
		g_autofree char *extended = g_strconcat(bin, ":", search_path, NULL);

		jit_launch_setenv(launch, "PATH", extended);
		jit_launch_setenv(launch, "JITLENS_NODE_PATH", search_path);
		jit_launch_setenv(launch, "JITLENS_NODE_FOLDER", launch->folder);
	}
}

void node_prepare(struct jit_launch *launch)
{
	struct node_wishes wishes = { 0 };
	bool is_node = node_is_named(launch->argv[0]);

	if (is_node)
		node_wishes_add(&wishes, launch->argv, launch->envp);
	add_stand_ins(launch);
	if (!wishes.snapshot && can_create_here()) {
		const char *own = jit_launch_getenv(launch, "NODE_OPTIONS");
		g_autofree char *options =
			g_strconcat(own ? own : "", own && *own ? " " : "", OUR_OPTIONS, NULL);

		jit_launch_setenv(launch, "NODE_OPTIONS", options);
	} else if (is_node) {
		g_auto(GStrv) plain = launch->argv;

		launch->argv = with_our_flags(plain, &wishes);
	}
}
