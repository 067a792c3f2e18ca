#include "runtime/launch.h"

#include "runtime/runtime.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

struct jit_launch *jit_launch_create(char *const *argv)
{
	struct jit_launch *launch = g_new0(struct jit_launch, 1);

	launch->argv = g_strdupv((char **)argv);
	launch->envp = g_get_environ();
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
		if ((*runtime)->prepare)
			(*runtime)->prepare(launch);
	}
	return launch;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int kind G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
	remove(path);
	return 0;
}

void jit_launch_destroy(struct jit_launch *launch)
{
	if (launch->folder)
		nftw(launch->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	g_free(launch->folder);
	g_strfreev(launch->argv);
	g_strfreev(launch->envp);
	g_free(launch);
}

const char *jit_launch_getenv(const struct jit_launch *launch, const char *name)
{
	return g_environ_getenv(launch->envp, name);
}

void jit_launch_setenv(struct jit_launch *launch, const char *name, const char *value)
{
	launch->envp = g_environ_setenv(launch->envp, name, value, TRUE);
}

void jit_launch_insert(struct jit_launch *launch, unsigned index, const char *word)
{
	guint count = g_strv_length(launch->argv);

	launch->argv = g_renew(char *, launch->argv, count + 2);
	memmove(launch->argv + index + 1, launch->argv + index,
		(count + 1 - index) * sizeof(char *));
	launch->argv[index] = g_strdup(word);
}

const char *jit_launch_folder(struct jit_launch *launch)
{
	if (!launch->folder) {
		g_autofree char *folder = g_dir_make_tmp("jitlens-XXXXXX", NULL);

		launch->folder = folder ? g_canonicalize_filename(folder, NULL) : NULL;
	}
	return launch->folder;
}

void jit_launch_prepend(struct jit_launch *launch, const char *name, const char *first,
			const char *separator)
{
	const char *own = jit_launch_getenv(launch, name);
	g_autofree char *value = g_strconcat(first, own && *own ? separator : NULL, own, NULL);

	jit_launch_setenv(launch, name, value);
}

bool jit_launch_was_kept(const struct jit_launch *launch, char **envp, const char *name)
{
	const char *value = g_environ_getenv(envp, name);

	return value && g_strcmp0(value, jit_launch_getenv(launch, name)) == 0;
}

unsigned count_in_text(const char *text, const char *wanted)
{
	unsigned count = 0;

	for (; text && (text = strstr(text, wanted)); text++)
		count++;
	return count;
}

unsigned count_in_words(char **words, const char *wanted)
{
	unsigned count = 0;

	for (; *words; words++)
		count += count_in_text(*words, wanted);
	return count;
}
