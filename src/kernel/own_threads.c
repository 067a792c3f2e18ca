#include "kernel/own_threads.h"

#include "base/cursor.h"
#include "base/files.h"
#include "base/scoped.h"
#include "kernel/event.h"
#include "kernel/event_open.h"
#include "kernel/tracefs.h"

#include <event-parse.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RENAME "task:task_rename"

enum {
	RING_PAGES = 16
};

static GArray *own_threads(void)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GDir) dir = g_dir_open("/proc/self/task", 0, NULL);

	for (const char *name; dir && (name = g_dir_read_name(dir));)
		g_array_append_vals(tids, &(int){ (int)strtol(name, NULL, 10) }, 1);
	return tids;
}

static void rename_to_same(int tid)
{
	g_autofree char *path = g_strdup_printf("/proc/self/task/%d/comm", tid);
	g_autofree char *name = read_file(NULL, "%s", path);
	scoped_fd fd = open(path, O_WRONLY | O_CLOEXEC);

	if (name && fd >= 0)
		write_all(fd, name, strcspn(name, "\n"));
}

/* A few kernels leave out whom the event is about; they still name the thread that renames. */
static size_t offset_of_tid(void)
{
	scoped_fd tracefs = tracefs_open(NULL);
	g_autofree char *format = tracefs_tracepoint_file(tracefs, RENAME, "format");
	struct tep_handle *formats = tep_alloc();
	struct tep_event *event = NULL;
	const struct tep_format_field *field = NULL;

	if (format)
		tep_parse_format(formats, &event, format, strlen(format), "task");
	if (event)
		field = tep_find_field(event, "pid") ?: tep_find_common_field(event, "common_pid");

	size_t offset = field ? (size_t)field->offset : SIZE_MAX;

	tep_free(formats);
	return offset;
}

static void read_tids(const struct perf_event_mmap_page *ring, GArray *tids)
{
	uint64_t used = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	struct cursor cur = cursor_over((const char *)ring + ring->data_offset, used);
	size_t offset = offset_of_tid();

	g_array_set_size(tids, 0);
	while (cursor_remaining(&cur)) {
		struct perf_event_header header;

		cursor_copy(&cur, &header, sizeof(header));

		struct cursor body = cursor_slice(&cur, header.size - sizeof(header));
		struct cursor raw = cursor_slice(&body, cursor_u32(&body));

		cursor_bytes(&raw, offset);

		int tid = (int)cursor_u32(&raw);

		if (header.type == PERF_RECORD_SAMPLE && !raw.overrun)
			g_array_append_val(tids, tid);
	}
}

/* Nothing in /proc gives the outer ids, but a tracepoint does: so make one fire for each thread. */
static bool translate(GArray *tids, GError **error)
{
	g_autoptr(GPtrArray) events = NULL;

	if (!event_list_parse(&events, RENAME "/period=1/", error))
		return false;

	struct perf_event_attr *attr = &((struct event *)events->pdata[0])->attr;
	size_t size = (RING_PAGES + 1) * (size_t)getpagesize();

	attr->sample_type = PERF_SAMPLE_RAW;

	scoped_fd fd = event_open(attr, 0, -1, -1);

	if (fd < 0) {
		event_explain_refusal(error, RENAME, attr, 0, -1, errno);
		return false;
	}

	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return fail_errno(error, "cannot map a ring buffer");
	for (guint i = 0; i < tids->len; i++)
		rename_to_same(g_array_index(tids, int, i));
	read_tids(ring, tids);
	munmap(ring, size);
	return true;
}

GArray *own_threads_as_traced(GError **error)
{
	g_autoptr(GArray) tids = own_threads();

	if (!in_first_pid_namespace() && !translate(tids, error))
		return NULL;
	if (tids->len)
		return g_steal_pointer(&tids);
	error_set(error, ERROR_FAILED, "cannot find our own threads: is /proc mounted?");
	return NULL;
}
