#include "doctor/checks.h"

#include "doctor/rights.h"
#include "inspect/inspection.h"
#include "process/status.h"
#include "remote/memory.h"

#include <linux/capability.h>
#include <sys/mman.h>

#define NAMES "the names of its generated code"

/* The kernel checks our right before it looks at the address. */
static void check_access(GArray *findings, const struct process_status *status)
{
	uint8_t byte;
	bool readable = process_read_some(status->pid, 0, &byte, 1) >= 0 || errno == EFAULT;
	g_autofree char *name = thread_name(status->pid);
	struct finding *finding =
		findings_add(findings, "target", "may%s read process %d (%s) of user %u",
			     readable ? "" : " not", status->pid, name ?: "?", status->uid);
	bool ours = status->uid == geteuid() || has_right(CAP_SYS_PTRACE);

	if (!readable)
		finding_lacks(finding,
			      ours ? "disasm, the instructions of its generated code, and "
				     "HotSpot's names"
				   : "every command with -p for it",
			      "%s", ours && mend_for_yama() ? mend_for_yama() : mend_by_rights());
}

static void keep_notice(void *notices, const char *text)
{
	g_ptr_array_add(notices, g_strdup(text));
}

static void add_notice(GArray *findings, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
	size_t length = strlen(lines[0]) - g_str_has_suffix(lines[0], ":");

	finding_lacks(findings_add(findings, "runtime", "%.*s", (int)length, lines[0]), NAMES,
		      lines[1] ? "%s" : NULL, lines[1]);
}

static bool has_generated_code(pid_t pid)
{
	g_autoptr(GArray) mappings = process_mappings(pid, NULL);

	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (mapping->protection & PROT_EXEC && path_is_anonymous(mapping->path))
			return true;
	}
	return false;
}

static void judge_runtime(GArray *findings, struct inspection *inspection, const GPtrArray *notices)
{
	g_autoptr(GPtrArray) bodies = inspection_bodies(inspection);
	const char *runtime = inspection_runtime(inspection);
	pid_t pid = inspection_pid(inspection);

	if (bodies->len)
		findings_add(findings, "runtime", "%s names %u code bodies", runtime ?: "it",
			     bodies->len);
	else if (notices->len)
		add_notice(findings, notices->pdata[0]);
	else if (runtime)
		findings_add(findings, "runtime", "%s has named no code so far", runtime);
	else if (!has_generated_code(pid))
		findings_add(findings, "runtime", "it has no generated code");
	else
		finding_lacks(findings_add(findings, "runtime",
					   "an unknown runtime generates code without naming it"),
			      NAMES, "have it write /tmp/perf-%d.map, or give --perf-map FILE",
			      pid);
}

static bool check_runtime(GArray *findings, pid_t pid, GError **error)
{
	g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
	scoped(notices) notices = notices_create(keep_notice, said);
	g_autoptr(GError) cause = NULL;
	scoped(inspection) inspection =
		inspection_open(pid, &(struct inspection_options){ notices }, &cause);

	if (inspection && inspection_refresh(inspection, REFRESH_LAST, &cause))
		judge_runtime(findings, inspection, said);
	else if (error_is(cause, ERROR_MISSING))
		return fail(error, ERROR_MISSING, "%s", cause->message);
	else
		findings_add_unknown(findings, "runtime", "it needs the target's mappings");
	return true;
}

bool check_process(GArray *findings, pid_t pid, GError **error)
{
	struct process_status status;
	guint first = findings->len;

	if (!process_status_read(pid, &status, error))
		return false;
	check_access(findings, &status);
	if (!check_runtime(findings, pid, error))
		return false;
	for (guint i = first; i < findings->len; i++)
		g_array_index(findings, struct finding, i).pid = status.pid;
	return true;
}
