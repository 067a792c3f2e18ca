#include "view/objdump.h"
#include "cmd/command.h"
#include "process/status.h"
#include "runtime/code_file.h"

struct request {
	struct objdump_style style;
	uint64_t start;
	uint64_t stop;
};

/* The value of "--name=VALUE" or "--name VALUE", which moves `*word` on; NULL for another word. */
static const char *value_of(char ***word, const char *name)
{
	if (!g_str_has_prefix(**word, name))
		return NULL;

	const char *rest = **word + strlen(name);

	if (!*rest)
		return (*word)[1] ? *++*word : "";
	return *rest == '=' ? rest + 1 : name[1] != '-' ? rest : NULL;
}

/* The other flags that perf passes ask for source lines, demangling and sections. */
static bool parse_request(char **words, struct request *request, GError **error)
{
	for (char **word = words; *word; word++) {
		const char *start = value_of(&word, "--start-address");
		const char *stop = start ? NULL : value_of(&word, "--stop-address");
		const char *syntax = value_of(&word, "-M");

		if (!syntax)
			syntax = value_of(&word, "--disassembler-options");
		if ((start && !parse_number(start, &request->start, error)) ||
		    (stop && !parse_number(stop, &request->stop, error)))
			return false;
		if (syntax)
			request->style.syntax = strstr(syntax, "intel") ? SYNTAX_INTEL : SYNTAX_ATT;
		else if (g_str_has_suffix(*word, "-show-raw-insn"))
			request->style.hide_bytes = g_str_has_prefix(*word, "--no-");
		else if (strcmp(*word, "--no-addresses") == 0)
			request->style.hide_addresses = true;
	}
	return request->start < request->stop ||
	       fail(error, ERROR_USAGE, "the stop address must be above the start address");
}

/* A map's name has the pid that its writer sees, which for a container's process is not ours. */
static pid_t writer_of(const char *map, pid_t own_pid)
{
	g_autoptr(GArray) pids = g_file_test(map, G_FILE_TEST_EXISTS) ? NULL : process_list();
	pid_t found = 0;

	for (guint i = 0; pids && i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autofree char *inside = g_strdup_printf("/proc/%d/root/%s", pid, map);
		struct process_status status;

		if (!process_status_read(pid, &status, NULL) || status.own_pid != own_pid ||
		    !g_file_test(inside, G_FILE_TEST_IS_REGULAR))
			continue;
		if (found)
			return 0;
		found = pid;
	}
	return found ? found : own_pid;
}

static bool print_bodies(const struct request *request, struct inspection *inspection,
			 struct out *out, GError **error)
{
	g_autoptr(GPtrArray) bodies = inspection_bodies(inspection);

	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];
		uint64_t start = MAX(body->address, request->start);
		uint64_t stop = MIN(body->address + body->size, request->stop);

		if (start < stop && inspection_mapping(inspection, start) &&
		    !objdump_print_range(out, &request->style, inspection, start, stop, error))
			return false;
	}
	return true;
}

static bool disassemble(const char *map, struct invocation *call, GError **error)
{
	struct request request = { .stop = UINT64_MAX };
	pid_t pid = writer_of(map, code_file_pid(map));

	if (!parse_request(call->words, &request, error))
		return false;
	if (!pid)
		return fail(error, ERROR_FAILED, "several containers have a %s", map);

	scoped(inspection) inspection =
		inspection_open(pid, &(struct inspection_options){ 0 }, error);

	if (!inspection || !inspection_refresh(inspection, REFRESH_LAST, error)) {
		if (error_is(*error, ERROR_MISSING))
			g_prefix_error(error,
				       "only jitlens record keeps code past its process's exit: ");
		return false;
	}
	objdump_print_heading(call->out, map);
	if (!request.start || request.stop == UINT64_MAX)
		return print_bodies(&request, inspection, call->out, error);
	return objdump_print_range(call->out, &request.style, inspection, request.start,
				   request.stop, error);
}

static bool run(void *settings G_GNUC_UNUSED, struct invocation *call, GError **error)
{
	for (char **word = call->words; *word; word++) {
		if (g_str_has_suffix(*word, ".map") && code_file_pid(*word))
			return disassemble(*word, call, error);
	}

	g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(0, NULL, TRUE);

	g_ptr_array_add(argv, "objdump");
	for (char **word = call->words; *word; word++)
		g_ptr_array_add(argv, *word);
	execvp("objdump", (char **)argv->pdata);
	return fail_errno(error, "cannot run objdump, which ordinary files need");
}

const struct command objdump_command = {
	.name = "objdump",
	.summary = "stand in for objdump, so that perf can annotate generated code",
	.usage = "[objdump's options] FILE",
	.description =
		"Where FILE is named perf-PID.map, disassembles the code of that running process in "
		"objdump's layout. Anything else goes on to objdump unchanged. It is also installed "
		"as jitlens-objdump.",
	.examples =
		(const struct example[]){
			{ "perf top --objdump=jitlens-objdump",
			  "annotate generated code in perf top" },
			{ "perf annotate --objdump=jitlens-objdump",
			  "the same for a recording, while its process still runs" },
			{ NULL },
		},
	.syntax = { .groups = (const struct option_group[]){ { NULL } }, .passes_words_on = true },
	.run = run,
};
