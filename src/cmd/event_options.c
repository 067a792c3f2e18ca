#include "cmd/event_options.h"

#include "kernel/event_filter.h"

bool parse_events_option(void *field, const char *value, GError **error)
{
	return event_list_parse(field, value, error);
}

bool parse_filter_option(void *field, const char *value, GError **error)
{
	return event_list_add_filter(*(GPtrArray **)field, value, error);
}

bool parse_exclude_perf_option(void *field, const char *value G_GNUC_UNUSED, GError **error)
{
	return event_list_exclude_perf(*(GPtrArray **)field, error);
}
