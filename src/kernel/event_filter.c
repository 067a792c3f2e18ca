#include "kernel/event_filter.h"

#include "base/scoped.h"
#include "kernel/filter_check.h"
#include "kernel/own_threads.h"
#include "kernel/tracefs.h"

#include <errno.h>
#include <sys/ioctl.h>

/* Either may be NULL. */
static char *both(const char *first, const char *second)
{
	return first && second ? g_strdup_printf("(%s) && (%s)", first, second)
			       : g_strdup(first ? first : second);
}

static void add_filter(struct event *event, const char *filter)
{
	g_autofree char *before = event->filter;

	event->filter = both(before, filter);
}

static bool find_last_list(const GPtrArray *events, guint *first, GError **error)
{
	for (*first = events ? events->len : 0; *first > 0;) {
		const struct event *event = events->pdata[--*first];

		if (!event->tracepoint)
			return fail(error, ERROR_USAGE, "%s, before it, is not a tracepoint",
				    event->name);
		if (event->starts_list)
			return true;
	}
	return fail(error, ERROR_USAGE, "it must follow the -e of a tracepoint");
}

bool event_list_add_filter(GPtrArray *events, const char *filter, GError **error)
{
	guint first;

	if (!find_last_list(events, &first, error))
		return false;
	for (guint i = first; i < events->len; i++)
		add_filter(events->pdata[i], filter);
	return true;
}

bool event_list_exclude_perf(GPtrArray *events, GError **error)
{
	guint first;

	if (!find_last_list(events, &first, error))
		return false;
	for (guint i = first; i < events->len; i++)
		((struct event *)events->pdata[i])->exclude_perf = true;
	return true;
}

static char *filter_against_us(GError **error)
{
	g_autoptr(GArray) tids = own_threads_as_traced(error);
	GString *filter = tids ? g_string_new(NULL) : NULL;

	for (guint i = 0; tids && i < tids->len; i++)
		g_string_append_printf(filter, "%scommon_pid != %d", i ? " && " : "",
				       g_array_index(tids, int, i));
	return filter ? g_string_free(filter, FALSE) : NULL;
}

bool event_list_resolve_exclusions(GPtrArray *events, GError **error)
{
	g_autofree char *filter = NULL;

	for (guint i = 0; i < events->len; i++) {
		struct event *event = events->pdata[i];

		if (!event->exclude_perf)
			continue;
		if (!filter && !(filter = filter_against_us(error)))
			return false;
		g_free(event->exclusion);
		event->exclusion = g_strdup(filter);
	}
	return true;
}

bool event_apply_filter(const struct event *event, int fd, GError **error)
{
	g_autofree char *whole = both(event->filter, event->exclusion);

	if (!whole || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, whole) == 0)
		return true;
	/* Some mistakes come back as EPERM or ENOENT. */
	if (errno == ENOMEM || !event->filter)
		return fail_errno(error, "cannot set the filter of %s", event->name);

	scoped_fd tracefs = tracefs_open(NULL);
	g_autofree char *format = tracefs_tracepoint_file(tracefs, event->tracepoint, "format");
	g_autofree char *mistake = filter_explain(event->filter, format ? format : "");

	return fail(error, ERROR_USAGE, "bad filter for %s: %s", event->name, mistake);
}
