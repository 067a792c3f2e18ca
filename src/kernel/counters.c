#include "kernel/counters.h"

#include "base/numbers.h"
#include "kernel/attach.h"
#include "kernel/event_filter.h"
#include "kernel/event_open.h"
#include "process/status.h"

#include <sys/ioctl.h>

struct reading {
	uint64_t value;
	uint64_t enabled;
	uint64_t running;
};

struct counter {
	int fd;
	pid_t tid;
	int cpu;
	guint event; /* its index */
	struct reading start;
};

struct counters {
	GPtrArray *events;
	const struct counter_target *target; /* only while they are being opened */
	GPtrArray *places; /* for each thread or CPU, an array of struct counter */
	bool *unsupported; /* by event */
};

static void close_counter(void *counter)
{
	fd_close(&((struct counter *)counter)->fd);
}

static bool has_number(const GArray *numbers, int number)
{
	for (guint i = 0; numbers && i < numbers->len; i++) {
		if (g_array_index(numbers, int, i) == number)
			return true;
	}
	return false;
}

static bool counts_threads(const struct counter_target *target)
{
	return target->tids || target->pids;
}

/* A PMU that serves a whole socket has CPUs of its own, whatever the target is. */
static bool is_counted_at(const struct event *event, const struct counter_target *target,
			  const struct counter *place)
{
	if (event->tool)
		return false;
	if (event->cpus) {
		g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));

		return cpu_list_append(cpus, event->cpus, NULL) && has_number(cpus, place->cpu);
	}
	return counts_threads(target) ? place->tid != -1 : has_number(target->cpus, place->cpu);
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

/* Leaves `counter->fd` at -1 where the machine lacks the event, or the thread has exited. */
static bool open_event(struct counters *counters, struct counter *counter, int group,
		       GError **error)
{
	struct event *event = counters->events->pdata[counter->event];
	const struct counter_target *target = counters->target;
	struct perf_event_attr attr = event->attr;

	attr.sample_period = attr.freq = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.inherit = target->inherit && counter->tid != -1;
	attr.enable_on_exec = group < 0 && target->start_at_exec && counter->tid != -1;
	attr.disabled = attr.enable_on_exec || (group < 0 && counter->tid == -1);
	counter->fd = open_counter(event, &attr, counter, group);
	if (counter->fd >= 0)
		return event_apply_filter(event, counter->fd, error);
	counters->unsupported[counter->event] = event_is_unsupported(&attr, errno);
	if (counters->unsupported[counter->event] || errno == ESRCH)
		return true;
	event_explain_refusal(error, event->name, &attr, counter->tid, counter->cpu, errno);
	return false;
}

/* Opens all that is counted on one thread or one CPU. The other of the two is -1. */
static GArray *open_place(struct counters *counters, pid_t tid, int cpu, GError **error)
{
	g_autoptr(GArray) opened = g_array_new(FALSE, FALSE, sizeof(struct counter));
	int group = -1;

	g_array_set_clear_func(opened, close_counter);
	for (guint i = 0; i < counters->events->len; i++) {
		const struct event *event = counters->events->pdata[i];
		struct counter counter = { -1, tid, cpu, i };

		if (!event->leader || event->leader == event)
			group = -1;
		if (counters->unsupported[i] || !is_counted_at(event, counters->target, &counter))
			continue;

		bool ok = open_event(counters, &counter, group, error);

		if (counter.fd >= 0)
			g_array_append_val(opened, counter);
		if (!ok)
			return NULL;
		/* The first event of a group that can be counted leads it. */
		if (group < 0)
			group = counter.fd;
	}
	return g_steal_pointer(&opened);
}

static GArray *open_thread(void *counters, pid_t pid G_GNUC_UNUSED, pid_t tid, GError **error)
{
	return open_place(counters, tid, -1, error);
}

static bool add_place(struct counters *counters, pid_t tid, int cpu, GError **error)
{
	GArray *opened = open_place(counters, tid, cpu, error);

	if (opened)
		g_ptr_array_add(counters->places, opened);
	return opened;
}

static bool add_cpus(struct counters *counters, GError **error)
{
	const GArray *chosen = counters->target->cpus;
	g_autoptr(GArray) cpus = cpus_online();

	/* The kernel is asked for an offline CPU too, so that its refusal is reported. */
	for (guint i = 0; chosen && i < chosen->len; i++) {
		if (!has_number(cpus, g_array_index(chosen, int, i)))
			g_array_append_val(cpus, g_array_index(chosen, int, i));
	}
	for (guint i = 0; i < cpus->len; i++) {
		if (!add_place(counters, -1, g_array_index(cpus, int, i), error))
			return false;
	}
	return true;
}

static bool belongs_to_any(pid_t tid, const GArray *pids)
{
	struct process_status status;

	return pids && process_status_read(tid, &status, NULL) && has_number(pids, status.pid);
}

static bool add_threads(struct counters *counters, GError **error)
{
	const struct counter_target *target = counters->target;
	struct attach_request request = { target->pids, target->inherit, open_thread, counters,
					  target->notices };

	for (guint i = 0; target->tids && i < target->tids->len; i++) {
		pid_t tid = g_array_index(target->tids, pid_t, i);

		if (!belongs_to_any(tid, target->pids) && !add_place(counters, tid, -1, error))
			return false;
	}
	return !target->pids || attach_to_threads(&request, counters->places, error);
}

struct counters *counters_open(GPtrArray *events, const struct counter_target *target,
			       GError **error)
{
	scoped(counters) counters = g_new0(struct counters, 1);

	counters->events = events;
	counters->target = target;
	counters->places = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	counters->unsupported = g_new0(bool, events->len);
	return add_cpus(counters, error) && add_threads(counters, error)
		       ? g_steal_pointer(&counters)
		       : NULL;
}

void counters_close(struct counters *counters)
{
	g_ptr_array_unref(counters->places);
	g_free(counters->unsupported);
	g_free(counters);
}

/*
 * A thread that is being created while its counters are switched on can keep them off for good. So
 * the counters of threads run from the outset, and what they have counted by now is left out.
 */
static void switch_on(struct counter *counter)
{
	if (counter->tid == -1)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	else if (read(counter->fd, &counter->start, sizeof(counter->start)) < 0)
		counter->start = (struct reading){ 0 };
}

void counters_switch(struct counters *counters, bool on)
{
	for (guint i = 0; i < counters->places->len; i++) {
		GArray *list = counters->places->pdata[i];

		for (guint j = 0; j < list->len; j++) {
			struct counter *counter = &g_array_index(list, struct counter, j);

			if (on)
				switch_on(counter);
			else
				ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
		}
	}
}

struct count counters_read(const struct counters *counters, unsigned index, int cpu)
{
	struct count sum = { .supported = !counters->unsupported[index] };

	for (guint i = 0; sum.supported && i < counters->places->len; i++) {
		const GArray *list = counters->places->pdata[i];

		for (guint j = 0; j < list->len; j++) {
			const struct counter *counter = &g_array_index(list, struct counter, j);
			struct reading now;

			if (counter->event == index && (cpu == -1 || cpu == counter->cpu) &&
			    read(counter->fd, &now, sizeof(now)) == sizeof(now)) {
				sum.value += now.value - counter->start.value;
				sum.enabled += now.enabled - counter->start.enabled;
				sum.running += now.running - counter->start.running;
			}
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
