#include "kernel/counters.h"

#include "kernel/event_filter.h"
#include "kernel/event_open.h"

#include <sys/ioctl.h>

struct counter {
	int fd;
	pid_t tid;
	int cpu;
	bool needs_switching_on;
};

struct counters {
	GPtrArray *by_event; /* of arrays of struct counter; NULL for an unsupported event */
};

static void close_counter(void *counter)
{
	fd_close(&((struct counter *)counter)->fd);
}

static void free_counters(void *list)
{
	if (list)
		g_array_unref(list);
}

/* Where an event is to be counted. A PMU that serves a whole socket has CPUs of its own. */
static GArray *places_of(const struct event *event, const struct counter_target *target)
{
	g_autoptr(GArray) own_cpus = event->cpus ? cpus_of_list(event->cpus) : NULL;
	bool by_thread = target->tids && !own_cpus;
	const GArray *ids = by_thread ? target->tids : own_cpus ? own_cpus : target->cpus;
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct counter));

	g_array_set_clear_func(places, close_counter);
	for (guint i = 0; !event->tool && i < ids->len; i++) {
		int id = g_array_index(ids, int, i);
		struct counter place = { -1, by_thread ? id : -1, by_thread ? -1 : id };

		g_array_append_val(places, place);
	}
	return places;
}

static int open_counter(struct event *event, struct perf_event_attr *attr,
			const struct counter *place, int group)
{
	for (;;) {
		int fd = event_open(attr, place->tid, place->cpu, group);

		if (fd >= 0)
			return fd;
		if (errno == EACCES && !event->privilege_given && place->tid != -1) {
			event_restrict_to_user(event);
			attr->exclude_kernel = attr->exclude_hv = 1;
		} else if (event->most_precise && attr->precise_ip) {
			attr->precise_ip--;
		} else {
			return -1;
		}
	}
}

static int group_fd(const GArray *leader, const struct counter *place, guint index)
{
	const struct counter *same = leader && index < leader->len
					     ? &g_array_index(leader, struct counter, index)
					     : NULL;

	return same && same->tid == place->tid && same->cpu == place->cpu ? same->fd : -1;
}

/* `*opened` stays NULL where the machine lacks the event. */
static bool open_event(struct event *event, const struct counter_target *target,
		       const GArray *leader, GArray **opened, GError **error)
{
	g_autoptr(GArray) places = places_of(event, target);

	for (guint i = 0; i < places->len; i++) {
		struct counter *place = &g_array_index(places, struct counter, i);
		struct perf_event_attr attr = event->attr;
		int group = group_fd(leader, place, i);

		attr.sample_period = attr.freq = 0;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		attr.inherit = target->inherit && place->tid != -1;
		attr.disabled = group < 0;
		attr.enable_on_exec = attr.disabled && target->start_at_exec && place->tid != -1;
		place->needs_switching_on = attr.disabled && !attr.enable_on_exec;
		place->fd = open_counter(event, &attr, place, group);
		if (place->fd < 0 && event_is_unsupported(&attr, errno))
			return true;
		/* A thread may exit while we look. */
		if (place->fd < 0 && errno != ESRCH) {
			event_explain_refusal(error, event->name, &attr, place->tid, place->cpu,
					      errno);
			return false;
		}
		if (place->fd >= 0 && !event_apply_filter(event, place->fd, error))
			return false;
	}
	*opened = g_steal_pointer(&places);
	return true;
}

struct counters *counters_open(GPtrArray *events, const struct counter_target *target,
			       GError **error)
{
	scoped(counters) counters = g_new0(struct counters, 1);
	const GArray *leader = NULL;

	counters->by_event = g_ptr_array_new_with_free_func(free_counters);
	for (guint i = 0; i < events->len; i++) {
		struct event *event = events->pdata[i];
		GArray *opened = NULL;

		if (!event->leader || event->leader == event)
			leader = NULL;
		if (!open_event(event, target, leader, &opened, error))
			return NULL;
		g_ptr_array_add(counters->by_event, opened);
		/* The first event of a group that can be counted leads it. */
		if (!leader && !event->tool)
			leader = opened;
	}
	return g_steal_pointer(&counters);
}

void counters_close(struct counters *counters)
{
	g_ptr_array_unref(counters->by_event);
	g_free(counters);
}

void counters_switch(const struct counters *counters, bool on)
{
	for (guint i = 0; i < counters->by_event->len; i++) {
		const GArray *list = counters->by_event->pdata[i];

		for (guint j = 0; list && j < list->len; j++) {
			const struct counter *counter = &g_array_index(list, struct counter, j);

			if (!on || counter->needs_switching_on)
				ioctl(counter->fd,
				      on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		}
	}
}

struct count counters_read(const struct counters *counters, unsigned index, int cpu)
{
	const GArray *list = counters->by_event->pdata[index];
	struct count sum = { .supported = list != NULL };

	for (guint i = 0; list && i < list->len; i++) {
		const struct counter *counter = &g_array_index(list, struct counter, i);
		uint64_t values[3];

		if ((cpu == -1 || cpu == counter->cpu) &&
		    read(counter->fd, values, sizeof(values)) == sizeof(values)) {
			sum.value += values[0];
			sum.enabled += values[1];
			sum.running += values[2];
		}
	}
	return sum;
}

double count_scaled(const struct count *count)
{
	if (!count->running || count->running >= count->enabled)
		return (double)count->value;
	return (double)count->value * (double)count->enabled / (double)count->running;
}
