#include "kernel/markers.h"

#include "base/intmap.h"
#include "base/scoped.h"
#include "kernel/event_open.h"
#include "kernel/ring.h"

#include <sys/ioctl.h>

struct markers {
	GArray *cpus;
	struct ring *rings;		    /* one for each CPU */
	struct intmap owners[MARKER_COUNT]; /* by the id of an event */
	GByteArray *records;
	bool failed;
};

struct switch_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t id; /* of the event that we opened, also where an inherited copy wrote this */
};

struct markers *markers_create(void)
{
	struct markers *markers = g_new0(struct markers, 1);

	markers->cpus = cpus_online();
	markers->rings = g_new0(struct ring, markers->cpus->len);
	markers->records = g_byte_array_new();
	for (guint i = 0; i < markers->cpus->len && !markers->failed; i++)
		markers->failed =
			!ring_open(&markers->rings[i], g_array_index(markers->cpus, int, i),
				   DEFAULT_RING_SIZE, CLOCK_MONOTONIC);
	return markers;
}

void markers_destroy(struct markers *markers)
{
	for (guint i = 0; i < markers->cpus->len; i++)
		ring_close(&markers->rings[i]);
	for (enum marker marker = 0; marker < MARKER_COUNT; marker++)
		intmap_deinit(&markers->owners[marker]);
	g_array_unref(markers->cpus);
	g_byte_array_unref(markers->records);
	g_free(markers->rings);
	g_free(markers);
}

static void close_fd(void *fd)
{
	fd_close(fd);
}

GArray *markers_open(struct markers *markers, pid_t tid, enum marker marker, void *owner)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_ID,
		.sample_id_all = 1,
		.inherit = 1,
		.context_switch = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	g_array_set_clear_func(fds, close_fd);
	for (guint i = 0; i < markers->cpus->len && !markers->failed; i++) {
		int fd = event_open(&attr, tid, g_array_index(markers->cpus, int, i), -1);
		uint64_t id;

		if (fd < 0 && errno == ESRCH)
			break;
		g_array_append_val(fds, fd);
		markers->failed = !ring_connect(&markers->rings[i], fd) ||
				  ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0;
		if (!markers->failed)
			intmap_claim(&markers->owners[marker], id)->pointer = owner;
	}
	return fds;
}

void markers_read(struct markers *markers,
		  void (*shown)(void *context, pid_t tid, enum marker marker, void *owner),
		  void *context)
{
	GByteArray *records = g_byte_array_set_size(markers->records, 0);

	for (guint i = 0; i < markers->cpus->len; i++) {
		guint before = records->len;

		ring_drain(&markers->rings[i], records, NULL, NULL);
		/* The kernel reports a loss only with the next record, so a full ring counts as
		 * one. */
		markers->failed |= records->len - before + 2 * sizeof(struct switch_record) >=
				   markers->rings[i].size;
	}
	for (guint at = 0; at < records->len;) {
		const struct switch_record *record = (const void *)(records->data + at);

		at += record->header.size;
		for (enum marker marker = 0;
		     record->header.type == PERF_RECORD_SWITCH && marker < MARKER_COUNT; marker++) {
			void *owner = intmap_pointer(&markers->owners[marker], record->id);

			if (owner)
				shown(context, (pid_t)record->tid, marker, owner);
		}
		markers->failed |= record->header.type == PERF_RECORD_LOST;
	}
}

bool markers_failed(const struct markers *markers)
{
	return markers->failed;
}
