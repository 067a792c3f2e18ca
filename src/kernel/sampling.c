#include "kernel/sampling.h"

#include "base/files.h"
#include "kernel/event_open.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static uint64_t allowed_frequency(uint64_t wanted, struct notices *notices)
{
	uint64_t limit =
		(uint64_t)read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);

	if (wanted > limit && wanted != FREQUENCY_MAX)
		notice(notices,
		       "sampling at %" PRIu64
		       " Hz: kernel.perf_event_max_sample_rate does not allow %" PRIu64,
		       limit, wanted);
	return MIN(wanted, limit);
}

static void set_rate(struct perf_event_attr *attr, const struct sampling_options *options,
		     struct notices *notices)
{
	/* Every event is a sample, and one such as sched_stat_runtime has a weight of its own. */
	if (attr->type == PERF_TYPE_TRACEPOINT && !attr->sample_period && !options->period &&
	    !options->frequency) {
		attr->sample_period = 1;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
	if (!attr->sample_period) {
		attr->freq = !options->period;
		attr->sample_period = options->period	   ? options->period
				      : options->frequency ? options->frequency
							   : DEFAULT_FREQUENCY;
	}
	if (attr->freq)
		attr->sample_freq = allowed_frequency(attr->sample_freq, notices);
}

/* Some kernels refuse call chains to an unprivileged user unless this is said as well. */
static void keep_chains_in_user_space(struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && attr->exclude_kernel)
		attr->exclude_callchain_kernel = 1;
}

void sampling_configure(struct event *event, const struct sampling_options *options, bool several,
			struct notices *notices)
{
	struct perf_event_attr *attr = &event->attr;

	attr->size = sizeof(*attr);
	set_rate(attr, options, notices);
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	/* Asked for its period, a software event would ignore a fixed one and sample every time. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (options->raw_samples || event->tracepoint)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (several)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	if (options->call_graph)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (options->stack_copy) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = SAMPLED_REGISTERS;
		attr->sample_stack_user = options->stack_copy;
		attr->exclude_callchain_user = options->call_graph == CALL_GRAPH_COPIES;
		if (options->call_graph == CALL_GRAPH_AUTOMATIC && can_have_second_event(attr))
			attr->sample_stack_user = SMALL_STACK_COPY;
	}
	keep_chains_in_user_space(attr);
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = options->clock;
}

struct perf_event_attr sampling_for_large_copies(const struct perf_event_attr *sampled)
{
	/*
	 * Asking for the period changes when a tracepoint fires, so the two must agree in that.
	 * Otherwise the CPU takes its place, which keeps the layout the same.
	 */
	uint64_t second_field = sampled->sample_type & PERF_SAMPLE_PERIOD ?: PERF_SAMPLE_CPU;

	return (struct perf_event_attr){
		.type = sampled->type,
		.size = sampled->size,
		.config = sampled->config,
		.sample_period = sampled->sample_period,
		.sample_type = PERF_SAMPLE_TIME | second_field | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.inherit = sampled->inherit,
		.exclude_user = sampled->exclude_user,
		.exclude_kernel = sampled->exclude_kernel,
		.exclude_hv = sampled->exclude_hv,
		.use_clockid = 1,
		.clockid = sampled->clockid,
		.sample_regs_user = sampled->sample_regs_user,
		.sample_stack_user = LARGEST_STACK_COPY,
	};
}

bool sampling_has_tracepoints(const struct sampling_options *options)
{
	for (guint i = 0; options->events && i < options->events->len; i++) {
		if (((const struct event *)options->events->pdata[i])->tracepoint)
			return true;
	}
	return false;
}

void sampling_add_tracking(struct perf_event_attr *attr, const struct sampling_options *options)
{
	attr->context_switch = options->switch_events;
	/* perf finds the unwind tables of a file by way of its data mappings. */
	attr->mmap_data = options->keep_stacks;
	attr->ksymbol = 1;
	attr->mmap = attr->mmap2 = attr->build_id = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
}

static bool use_cpu_clock(struct event *event, struct notices *notices)
{
	const char *modifiers = strchr(event->name, ':');
	char *name = g_strconcat("cpu-clock", modifiers, NULL);

	if (event->attr.type != PERF_TYPE_HARDWARE ||
	    event->attr.config != PERF_COUNT_HW_CPU_CYCLES) {
		g_free(name);
		return false;
	}
	notice(notices, "this machine cannot sample cycles, so cpu-clock is used");
	g_free(event->name);
	event->name = name;
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event->attr.precise_ip = 0;
	return true;
}

/* Gives up what older kernels lack, the newest feature first. */
static bool ask_for_less(struct perf_event_attr *attr)
{
	if (attr->read_format & PERF_FORMAT_LOST)
		attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	else if (attr->build_id)
		attr->build_id = 0;
	else if (attr->ksymbol)
		attr->ksymbol = 0;
	else
		return false;
	return true;
}

bool sampling_fall_back(struct event *event, int errno_value, struct notices *notices)
{
	struct perf_event_attr *attr = &event->attr;

	if (event->most_precise && attr->precise_ip &&
	    (errno_value == EOPNOTSUPP || errno_value == EINVAL)) {
		attr->precise_ip--;
		return true;
	}
	if ((errno_value == EACCES || errno_value == EPERM) && !attr->exclude_kernel &&
	    !event->privilege_given && !event->tracepoint) {
		event_restrict_to_user(event);
		keep_chains_in_user_space(attr);
		return true;
	}
	if (errno_value == EINVAL && ask_for_less(attr))
		return true;
	return event_is_unsupported(attr, errno_value) && use_cpu_clock(event, notices);
}
