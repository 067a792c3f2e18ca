#include "runtime/erlang/emulator.h"

#include "base/files.h"
#include "base/scoped.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* Only an emulator that takes the flag has it in its usage text. */
#define FLAG "JPperf"

enum {
	LONGEST_SCRIPT = 64 << 10
};

/* Of several findings, the greatest holds. */
enum finding {
	NO_ERLANG,
	WITH_JIT,
	DOUBTFUL,
};

/* These start the emulator of their own installation. */
static const char *const launchers[] = { "erl", "erlc", "escript", "ct_run", "dialyzer", NULL };
/* These start the `erl` that is on the PATH. */
static const char *const front_ends[] = {
	"elixir", "elixirc", "iex", "mix", "rebar3", "gleam", NULL
};

static bool takes_flag(const char *emulator)
{
	g_autofree char *bytes = NULL;
	gsize size;

	return g_file_test(emulator, G_FILE_TEST_IS_REGULAR) &&
	       g_file_get_contents(emulator, &bytes, &size, NULL) &&
	       memmem(bytes, size, FLAG, strlen(FLAG));
}

/* An installation or a release has its programs in bin, and its emulators in erts-VERSION/bin. */
static enum finding judge_installation(const char *program)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_autofree char *path = found ? realpath(found, NULL) : NULL;
	g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
	g_autofree char *pattern =
		folder ? g_strconcat(folder, "/{.,../erts-*/bin}/beam.*", NULL) : NULL;
	enum finding finding = NO_ERLANG;
	glob_t emulators;

	if (!pattern || glob(pattern, GLOB_BRACE, NULL, &emulators) != 0)
		return NO_ERLANG;
	for (size_t i = 0; i < emulators.gl_pathc && finding != DOUBTFUL; i++) {
		/* The others run only with -emu_flavor or -emu_type. */
		if (g_str_has_suffix(emulators.gl_pathv[i], "/beam.smp"))
			finding = takes_flag(emulators.gl_pathv[i]) ? WITH_JIT : DOUBTFUL;
	}
	globfree(&emulators);
	return finding;
}

static bool chooses_emulator(const char *text)
{
	return strstr(text, "-emu_flavor") || strstr(text, "-emu_type");
}

/* Looks at the words of a command line or a script. */
static enum finding judge_text(const char *text)
{
	g_auto(GStrv) words = g_strsplit_set(text, " \t\n\"'`;&|()", -1);
	g_autoptr(GHashTable) programs = g_hash_table_new(g_str_hash, g_str_equal);
	enum finding finding = NO_ERLANG;

	for (char **word = words; *word && finding != DOUBTFUL; word++) {
		const char *slash = strrchr(*word, '/');
		const char *name = slash ? slash + 1 : *word;
		const char *program = g_strv_contains(launchers, name)	  ? *word
				      : g_strv_contains(front_ends, name) ? "erl"
									  : NULL;

		if (g_str_has_prefix(*word, "PATH=") || chooses_emulator(*word))
			finding = DOUBTFUL;
		else if (program && g_hash_table_add(programs, (void *)program))
			finding = judge_installation(program) == WITH_JIT ? WITH_JIT : DOUBTFUL;
	}
	return finding;
}

static enum finding judge_script(const char *program)
{
	g_autofree char *path = g_find_program_in_path(program);
	scoped_fd fd = path ? open_regular(path, NULL) : -1;
	g_autofree char *text = g_malloc0(LONGEST_SCRIPT + 1);

	return read_at(fd, text, LONGEST_SCRIPT, 0) > 0 && g_str_has_prefix(text, "#!")
		       ? judge_text(text)
		       : NO_ERLANG;
}

bool erlang_launch_has_jit(char **argv, char **envp)
{
	g_autofree char *command = g_strjoinv(" ", argv);
	g_autofree char *environment = g_strjoinv(" ", envp);
	enum finding own = judge_installation(argv[0]);

	if (chooses_emulator(command) || chooses_emulator(environment))
		return false;
	if (own != NO_ERLANG)
		return own == WITH_JIT;

	enum finding by_command = judge_text(command), by_script = judge_script(argv[0]);

	return MAX(by_command, by_script) == WITH_JIT;
}
