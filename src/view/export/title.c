#include "view/export/title.h"

enum {
	LONGEST_COMM = 15
};

/* A program that runs what one of its arguments names. The strings are patterns for whole words. */
struct runtime {
	const char *program;
	const char *naming; /* the options whose value is what runs */
	const char *valued; /* other options whose value is the next word */
	const char *giving; /* options that give the program as text: no word is then a script */
	const char *script; /* what a word must look like to be trusted after an option */
};

static const struct runtime runtimes[] = {
	{ "java", "-jar|-m|--module",
	  "-cp|-classpath|-p|--(class-path|(upgrade-)?module-path|add-[a-z]+|limit-modules|"
	  "patch-module|enable-native-access|source)",
	  NULL, "[\\w$.]+|[^@=\\s]+\\.(java|jar)" },
	{ "node(js)?|bun|deno", NULL, "-r|--require|--import|--loader",
	  "-(e|p|pe)|--(eval|print)(=.*)?|eval", "[^=\\s]+\\.[cm]?[jt]sx?" },
	{ "dotnet|mono(-sgen)?", NULL, "--(runtimeconfig|depsfile|roll-forward|fx-version)", NULL,
	  "[^=\\s]+\\.(dll|exe)" },
	{ "(python|pypy)[\\d.]*t?", "-m", "-X|-W", "-[a-zA-Z]*c.*", "[^=\\s]+\\.pyz?" },
	{ "php[\\d.]*", "-f", "-d|-c", "-[rBRE].*", "[^=\\s]+\\.(php|phar)" },
	{ "(ruby|perl|lua(jit)?|julia|(ba|da|z)?sh)[\\d.]*", NULL, "-I",
	  "-[a-zA-Z]*[ceE].*|--(eval|print).*", "[^=\\s]+\\.(rb|pl|lua|jl|sh)" },
};

/* Programs that only run another. */
#define WRAPPERS "env|sudo|nice|nohup|time|timeout|taskset|numactl|chrt|setpriv|setarch|stdbuf"

/* The options of a recorder, ours or perf's, whose value is the next word. */
#define VALUED_RECORDER_OPTIONS                                                                 \
	"-[agiqsRT]*[cCDeFGjkmoprtu]|--(event|filter|output|freq|count|call-graph|pid|tid|cpu|" \
	"delay|mmap-pages|clockid)"

static bool matches(const char *pattern, const char *word)
{
	g_autofree char *whole = g_strdup_printf("^(?:%s)\\z", pattern ?: "(?!)");

	return g_regex_match_simple(whole, word, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static const char *without_folders(const char *word)
{
	const char *slash = strrchr(word, '/');

	return slash && slash[1] ? slash + 1 : word;
}

static const struct runtime *runtime_of(const char *program)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (matches(runtimes[i].program, without_folders(program)))
			return &runtimes[i];
	}
	return NULL;
}

/* Whether a thread with samples is named after this program. */
static bool was_sampled(const struct filtered_profile *filtered, const char *program)
{
	for (guint i = 0; i < filtered->profile->contexts->len; i++) {
		if (strncmp(profile_context(filtered->profile, i)->comm, without_folders(program),
			    LONGEST_COMM) == 0)
			return true;
	}
	return false;
}

/*
 * A workload needs no "--" before it, so after a word that may have begun one, "--" proves nothing.
 */
static const char **find_workload(const struct filtered_profile *filtered, const char **words)
{
	bool in_doubt = false;

	for (; *words; words++) {
		if (strcmp(*words, "--") == 0 && !in_doubt)
			return words + 1;
		if (**words == '-')
			words += words[1] && matches(VALUED_RECORDER_OPTIONS, *words);
		else if (was_sampled(filtered, *words))
			break;
		else
			in_doubt = true;
	}
	return words;
}

static const char **skip_wrappers(const struct filtered_profile *filtered, const char **command)
{
	if (!matches(WRAPPERS, without_folders(*command)))
		return command;
	for (const char **word = command + 1; *word; word++) {
		if (!strchr(*word, '=') && !matches(WRAPPERS, without_folders(*word)) &&
		    (runtime_of(*word) || was_sampled(filtered, *word)))
			return word;
	}
	return command;
}

/* Only the first plain word can be the script. After an option, it may also be that one's value. */
static const char *find_script(const struct runtime *runtime, const char **words)
{
	bool in_doubt = false;

	for (; *words; words++) {
		if (matches(runtime->naming, *words) && words[1] && words[1][0] != '-')
			return words[1];
		if (matches(runtime->giving, *words))
			return NULL;
		/* This gives what runs, so that every plain word is an argument. */
		if (g_str_has_prefix(*words, "--module=") && runtime->naming)
			return *words + strlen("--module=");
		if (**words != '-' && !matches("run|exec", *words))
			return !in_doubt || matches(runtime->script, *words) ? *words : NULL;
		words += words[1] && matches(runtime->valued, *words);
		in_doubt = true;
	}
	return NULL;
}

static char *whole_command(const char **words)
{
	GString *title = g_string_new(NULL);

	for (; *words; words++)
		g_string_append_printf(
			title, "%s%s", title->len ? " " : "",
			**words == '-' || strchr(*words, ' ') ? *words : without_folders(*words));
	return g_string_free(title, FALSE);
}

static char *program_and_script(const char **command)
{
	const struct runtime *runtime = runtime_of(*command);
	const char *script = runtime ? find_script(runtime, command + 1) : NULL;

	return g_strjoin(" ", without_folders(*command), script ? without_folders(script) : NULL,
			 NULL);
}

char *export_title(const struct filtered_profile *filtered, bool arguments)
{
	struct cursor line = perf_meta_feature(filtered->replay->meta, FEATURE_COMMAND_LINE);
	g_autoptr(GPtrArray) words = g_ptr_array_new();

	for (uint32_t count = cursor_u32(&line); count && cursor_remaining(&line); count--)
		g_ptr_array_add(words, (void *)feature_string(&line));
	g_ptr_array_add(words, NULL);

	/* The first two words are the recorder and its command. */
	const char **command =
		find_workload(filtered, (const char **)words->pdata + MIN(words->len - 1, 2));

	/* A sleep only says for how long something else was recorded. */
	if (!*command || strcmp(without_folders(*command), "sleep") == 0)
		return g_strdup(filtered_profile_thread(filtered, 0)->comm);
	return arguments ? whole_command(command)
			 : program_and_script(skip_wrappers(filtered, command));
}
