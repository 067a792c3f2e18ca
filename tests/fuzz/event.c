/* The value of -e; after a newline, a filter; after another, the format of its tracepoint. */
#include "fuzz.h"

#include "kernel/event_filter.h"
#include "kernel/filter_check.h"

#include <fcntl.h>

int __wrap_tracefs_open(GError **error);

/* A small folder stands in for tracefs, which is slow to mount and to list. */
int __wrap_tracefs_open(GError **error)
{
	int fd = open(g_getenv("JITLENS_FUZZ_TRACEFS") ?: "", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		error_set_errno(error, "cannot open $JITLENS_FUZZ_TRACEFS");
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_auto(GStrv) parts = g_strsplit(text ?: "", "\n", 3);
	g_autoptr(GPtrArray) events = NULL;
	g_autoptr(GError) error = NULL;

	if (!parts[0])
		return 0;
	g_assert(event_list_parse(&events, parts[0], &error) == !error);
	for (guint i = 0; !error && i < events->len; i++)
		g_free(event_name_of(&((struct event *)events->pdata[i])->attr));
	if (parts[1] && !error)
		event_list_add_filter(events, parts[1], &error);
	if (parts[1] && parts[2])
		g_free(filter_explain(parts[1], parts[2]));
	return 0;
}
