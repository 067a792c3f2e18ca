/*
 * Events, written as for perf:
 *
 *   cycles:u  L1-dcache-load-misses  cpu-clock/period=100000/  r1a8  mem:0x601040/8:w
 *   msr/tsc/  cpu/event=0x3c,umask=1/k  sched:sched_switch  sched:*  {cycles,instructions}:u
 */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

/* Events that `stat` measures by itself, without the kernel's help. */
enum event_tool {
	TOOL_NONE,
	TOOL_DURATION,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
};

struct event {
	char *name; /* as perf names it, such as "cpu-clock:u" */
	/* What to count, and at which privilege. It has a period or frequency only from a term. */
	struct perf_event_attr attr;
	enum event_tool tool;
	bool privilege_given; /* :u, :k or :h was typed */
	bool most_precise;    /* :P, so precise_ip may be lowered until the kernel accepts it */
	bool starts_list;     /* the first event of its -e */
	/* The first event of its {group}, which may be itself; NULL outside a group. */
	const struct event *leader;
	char *tracepoint; /* "system:event", or NULL */
	char *filter;	  /* or NULL */
	char *exclusion;  /* the filter that --exclude-perf comes to, or NULL */
	bool exclude_perf;
	char *unit;   /* of a count times `scale`, or NULL */
	double scale; /* usually 1 */
	char *cpus;   /* "0,18" where a PMU counts for a whole socket, or NULL */
};

/*
 * Appends a struct event for each event of a comma list, to an array that is created where
 * `*events` is NULL. A misspelt event is ERROR_USAGE, with the nearest names.
 */
bool event_list_parse(GPtrArray **events, const char *text, GError **error);

/* perf's name for an event of a file that has no names, with its modifiers. */
char *event_name_of(const struct perf_event_attr *attr);

/* Adds the modifier u to an event that may not count in the kernel, and to its name. */
void event_restrict_to_user(struct event *event);
