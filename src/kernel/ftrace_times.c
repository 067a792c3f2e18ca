#include "kernel/ftrace_times.h"

#include "base/arena.h"
#include "base/intmap.h"
#include "kernel/event_open.h"
#include "kernel/ftrace_journal.h"

#include <kbuffer.h>
#include <tracefs.h>

enum {
	PAGES_A_TURN = 64
};

struct ftrace_times {
	struct tep_handle *formats;
	struct tep_event *returned;
	struct tep_format_field *type, *function, *call_time, *return_time;
	GPtrArray *cpus; /* of struct tracefs_cpu */
	struct kbuffer *decoder;
	void *page;
	struct arena arena;
	struct intmap functions;
	struct call_histogram histogram;
};

static bool load_format(struct ftrace_times *times, struct tracefs_instance *instance,
			GError **error)
{
	g_autofree char *format = setting_read(instance, "events/ftrace/funcgraph_exit/format");
	struct tep_event *event = NULL;

	if (format)
		tep_parse_format(times->formats, &event, format, strlen(format), "ftrace");
	if (event) {
		times->returned = event;
		times->type = tep_find_common_field(event, "common_type");
		times->function = tep_find_field(event, "func");
		times->call_time = tep_find_field(event, "calltime");
		times->return_time = tep_find_field(event, "rettime");
	}
	return (times->type && times->function && times->call_time && times->return_time) ||
	       fail(error, ERROR_UNSUPPORTED, "the kernel's funcgraph_exit has an unknown format");
}

static bool open_buffers(struct ftrace_times *times, struct tracefs_instance *instance,
			 GError **error)
{
	g_autoptr(GArray) cpus = cpus_online();

	for (guint i = 0; i < cpus->len; i++) {
		struct tracefs_cpu *cpu =
			tracefs_cpu_open(instance, g_array_index(cpus, int, i), true);

		if (!cpu)
			return fail_errno(error, "cannot open tracefs's trace_pipe_raw");
		g_ptr_array_add(times->cpus, cpu);
		times->page = g_realloc(times->page, (size_t)tracefs_cpu_read_size(cpu));
	}
	return true;
}

struct ftrace_times *ftrace_times_create(const struct ftrace *ftrace, uint64_t histogram_unit,
					 GError **error)
{
	scoped(ftrace_times) times = g_new0(struct ftrace_times, 1);
	bool big = G_BYTE_ORDER == G_BIG_ENDIAN;

	times->histogram.unit = histogram_unit;
	times->formats = tep_alloc();
	tep_set_file_bigendian(times->formats, big ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	times->cpus = g_ptr_array_new_with_free_func((GDestroyNotify)tracefs_cpu_close);
	times->decoder = kbuffer_alloc(sizeof(long) == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
				       big ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);
	if (!load_format(times, ftrace_instance(ftrace), error) ||
	    !open_buffers(times, ftrace_instance(ftrace), error))
		return NULL;
	return g_steal_pointer(&times);
}

void ftrace_times_destroy(struct ftrace_times *times)
{
	g_ptr_array_unref(times->cpus);
	kbuffer_free(times->decoder);
	tep_free(times->formats);
	intmap_deinit(&times->functions);
	arena_deinit(&times->arena);
	g_free(times->page);
	g_free(times);
}

static void add_call(struct call_times *times, uint64_t duration)
{
	times->shortest = times->calls ? MIN(times->shortest, duration) : duration;
	times->longest = MAX(times->longest, duration);
	times->total += duration;
	times->calls++;
}

static uint64_t field_of(struct tep_format_field *field, const void *record)
{
	unsigned long long value = 0;

	tep_read_number_field(field, record, &value);
	return value;
}

static void take_return(struct ftrace_times *times, const void *record)
{
	uint64_t address = field_of(times->function, record);
	uint64_t called = field_of(times->call_time, record);
	/* A call that moved to another CPU may seem to end before it began. */
	uint64_t duration = MAX(field_of(times->return_time, record), called) - called;
	uint64_t units = duration / times->histogram.unit;
	struct intmap_slot *slot = intmap_claim(&times->functions, address);

	if (!slot->value) {
		slot->pointer = arena_new(&times->arena, struct call_times);
		((struct call_times *)slot->pointer)->address = address;
	}
	add_call(slot->pointer, duration);
	add_call(&times->histogram.all, duration);
	times->histogram.buckets[units ? MIN(g_bit_storage(units), DURATION_BUCKETS - 1) : 0]++;
}

static bool read_page(struct ftrace_times *times, struct tracefs_cpu *cpu)
{
	if (tracefs_cpu_read(cpu, times->page, true) <= 0 ||
	    kbuffer_load_subbuffer(times->decoder, times->page) < 0)
		return false;
	for (const void *record = kbuffer_read_event(times->decoder, NULL); record;
	     record = kbuffer_next_event(times->decoder, NULL)) {
		if (field_of(times->type, record) == (uint64_t)times->returned->id)
			take_return(times, record);
	}
	return true;
}

bool ftrace_times_read_some(struct ftrace_times *times)
{
	bool any = false;

	for (guint i = 0; i < times->cpus->len; i++) {
		for (int n = 0; n < PAGES_A_TURN && read_page(times, times->cpus->pdata[i]); n++)
			any = true;
	}
	return any;
}

const struct call_histogram *ftrace_times_histogram(const struct ftrace_times *times)
{
	return &times->histogram;
}

GArray *ftrace_times_functions(const struct ftrace_times *times)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct call_times));

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&times->functions, slot));)
		g_array_append_vals(rows, slot->pointer, 1);
	return rows;
}
