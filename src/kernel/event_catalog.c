#include "kernel/event_catalog.h"

#include "base/scoped.h"
#include "kernel/event_names.h"
#include "kernel/event_open.h"
#include "kernel/pmu.h"
#include "kernel/tracefs.h"

#include <string.h>

static void clear_entry(void *data)
{
	struct catalog_entry *entry = data;

	g_free(entry->name);
	g_free(entry->alias);
	g_free(entry->terms);
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct catalog_entry *)a)->name,
		      ((const struct catalog_entry *)b)->name);
}

static void add(GArray *entries, struct catalog_entry entry)
{
	g_array_append_val(entries, entry);
}

static enum event_kind kind_of(const struct named_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return event->tool ? KIND_TOOL : KIND_SOFTWARE;
	return event->type == PERF_TYPE_HARDWARE ? KIND_HARDWARE : KIND_CACHE;
}

static bool can_count(const struct named_event *event)
{
	struct perf_event_attr attr = { .type = event->type,
					.size = sizeof(attr),
					.config = event->config,
					.disabled = 1,
					.exclude_kernel = 1 };
	scoped_fd fd = event_open(&attr, 0, -1, -1);

	return fd >= 0;
}

static void add_named(GArray *entries, enum event_kind kind)
{
	g_autoptr(GArray) known = named_events();

	for (guint i = 0; i < known->len; i++) {
		const struct named_event *event = &g_array_index(known, struct named_event, i);

		if (kind_of(event) == kind &&
		    (event->type == PERF_TYPE_SOFTWARE || can_count(event)))
			add(entries, (struct catalog_entry){ g_strdup(event->name),
							     g_strdup(event->alias) });
	}
}

static void add_pmus(GArray *entries)
{
	g_auto(GStrv) pmus = pmu_list();

	for (char **pmu = pmus; *pmu; pmu++) {
		g_auto(GStrv) events = pmu_events(*pmu);

		for (char **event = events; *event; event++)
			add(entries,
			    (struct catalog_entry){ g_strdup_printf("%s/%s/", *pmu, *event), NULL,
						    pmu_event_terms(*pmu, *event) });
	}
}

static bool add_tracepoints(GArray *entries, GError **error)
{
	scoped_fd tracefs = tracefs_open(error);
	g_auto(GStrv) names = tracefs_tracepoints(tracefs, "*:*");

	for (char **name = names; *name; name++)
		add(entries, (struct catalog_entry){ g_strdup(*name) });
	return tracefs >= 0;
}

GArray *event_catalog(enum event_kind kind, GError **error)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));

	g_array_set_clear_func(entries, clear_entry);
	if (kind == KIND_PMU)
		add_pmus(entries);
	else if (kind != KIND_TRACEPOINT)
		add_named(entries, kind);
	else if (!add_tracepoints(entries, error))
		return NULL;
	g_array_sort(entries, compare_entries);
	return g_steal_pointer(&entries);
}
