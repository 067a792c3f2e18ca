#include "runtime/settings/settings.h"

#include "runtime/settings/erlang.h"

#include <string.h>
#include <sys/stat.h>

/* The releases of Erlang that have a JIT, and some to come. */
#define FIRST_OTP 24
#define LAST_OTP 31
#define PHP_VARIABLE "PHP_INI_SCAN_DIR"
#define MONO_VARIABLE "MONO_ENV_OPTIONS"
#define DOLPHIN_VARIABLE "PERF_BUILDID_DIR"

static void extend(struct jit_launch *launch, const char *name, const char *first,
		   const char *separator)
{
	const char *own = jit_launch_getenv(launch, name);
	g_autofree char *value = g_strconcat(first, own && *own ? separator : NULL, own, NULL);

	jit_launch_setenv(launch, name, value);
}

/* Whether a variable has reached the process as we set it. */
static bool kept(const struct jit_launch *launch, char **envp, const char *name)
{
	const char *value = g_environ_getenv(envp, name);

	return value && g_strcmp0(value, jit_launch_getenv(launch, name)) == 0;
}

static unsigned mentions(const char *text, const char *word)
{
	unsigned count = 0;

	for (; text && (text = strstr(text, word)); text++)
		count++;
	return count;
}

static unsigned mentions_in(char **argv, const char *word)
{
	unsigned count = 0;

	for (; *argv; argv++)
		count += mentions(*argv, word);
	return count;
}

/* Each release reads a variable of its own, which leaves ERL_FLAGS to the user. */
static void prepare_erlang(struct jit_launch *launch)
{
	if (!erlang_launch_has_jit(launch->argv, launch->envp))
		return;
	for (int release = FIRST_OTP; release <= LAST_OTP; release++) {
		g_autofree char *name = g_strdup_printf("ERL_OTP%d_FLAGS", release);

		extend(launch, name, "+JPperf true", " ");
	}
}

/* The launcher turns all variables into the emulator's arguments. */
bool erlang_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return kept(launch, envp, "ERL_OTP" G_STRINGIFY(FIRST_OTP) "_FLAGS") &&
	       mentions_in(argv, "JPperf") == 1;
}

/* Ours is the first folder, so the user's own settings win. An empty entry is the usual folder. */
static void prepare_php(struct jit_launch *launch)
{
	if (!jit_launch_folder(launch))
		return;

	g_autofree char *folder = g_build_filename(launch->folder, "php", NULL);
	g_autofree char *file = g_build_filename(folder, "perf-map.ini", NULL);
	g_autofree char *with_usual = g_strconcat(folder, ":", NULL);

	/* The workload may change its user. */
	if (chmod(launch->folder, 0711) < 0 || mkdir(folder, 0755) < 0 ||
	    !g_file_set_contents_full(file, "opcache.jit_debug=16\n", -1, G_FILE_SET_CONTENTS_NONE,
				      0644, NULL))
		return;
	extend(launch, PHP_VARIABLE, jit_launch_getenv(launch, PHP_VARIABLE) ? folder : with_usual,
	       ":");
}

bool php_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return kept(launch, envp, PHP_VARIABLE) && !mentions_in(argv, "jit_debug");
}

bool mono_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return kept(launch, envp, MONO_VARIABLE) && !mentions_in(argv, "--jitmap") &&
	       mentions(g_environ_getenv(envp, MONO_VARIABLE), "--jitmap") == 1;
}

/*
 * The flag would switch ZJIT on, and an older Ruby would refuse it, so it goes only where --zjit
 * is. YJIT's flag prints a line, so that one is left to the user.
 */
static void prepare_ruby(struct jit_launch *launch)
{
	g_autofree char *program = g_path_get_basename(launch->argv[0]);

	if (!g_regex_match_simple("^ruby[0-9.]*$", program, G_REGEX_RAW, 0))
		return;
	for (char **word = launch->argv + 1; *word && **word == '-'; word++) {
		if (strcmp(*word, "--zjit") == 0) {
			jit_launch_add_option(launch, "--zjit-perf");
			return;
		}
	}
}

bool ruby_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return g_strv_equal((const char **)argv, (const char **)launch->argv) &&
	       g_strv_contains((const char **)argv, "--zjit") &&
	       mentions_in(argv, "jit-perf") + mentions_in(envp, "jit-perf") == 1;
}

/* Dolphin takes this variable for a sign that perf has started it. The value is perf's. */
static void prepare_dolphin(struct jit_launch *launch)
{
	g_autofree char *folder = g_build_filename(g_get_home_dir(), ".debug", NULL);

	if (!jit_launch_getenv(launch, DOLPHIN_VARIABLE))
		jit_launch_setenv(launch, DOLPHIN_VARIABLE, folder);
}

bool dolphin_setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return kept(launch, envp, DOLPHIN_VARIABLE) && !g_getenv(DOLPHIN_VARIABLE) &&
	       !mentions_in(argv, "PerfMapDir");
}

void runtime_settings_prepare(struct jit_launch *launch)
{
	prepare_erlang(launch);
	prepare_php(launch);
	/* The space tells our setting from the same one in a script. */
	extend(launch, MONO_VARIABLE, " --jitmap", " ");
	prepare_ruby(launch);
	prepare_dolphin(launch);
}
