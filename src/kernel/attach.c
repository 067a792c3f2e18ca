/*
 * A new thread inherits the events that its creator has at that instant. One that starts while we
 * attach may so have all of them, some or none, and the kernel does not tell which. Opening them
 * again would count it twice, and leaving it alone might miss it.
 *
 * We therefore open the events on each thread that we find, between two markers (see markers.h). A
 * thread that shows another's last marker has inherited everything, and its own events are closed.
 * One that shows only a first marker has inherited a part. Closing the creator's events takes that
 * part away, and the creator gets new ones in the next round.
 *
 * Most processes start no thread during an attach, so the first attempt does without markers.
 */
#include "kernel/attach.h"

#include "base/clock.h"
#include "base/intmap.h"
#include "kernel/markers.h"
#include "process/lifetime.h"
#include "process/status.h"

/* How long a round waits for threads that get no time on a CPU. */
#define ROUND_PATIENCE (500 * MILLISECOND)
#define PATIENCE (3 * SECOND)

enum {
	/* A listing of /proc can skip a thread when another exits, so one is not enough. */
	QUIET_ROUNDS = 2,
	/* An attempt fails where we are kept from reading the markers until their ring is full. */
	MARKED_ATTEMPTS = 3,
	PAUSE_MICROSECONDS = 500,
};

/* The events that we opened on one thread. */
struct root {
	pid_t pid;
	pid_t tid;
	GArray *events; /* NULL once they are closed */
	GArray *markers[MARKER_COUNT];
};

struct attach {
	const struct attach_request *request;
	struct markers *markers; /* or NULL */
	GPtrArray *roots;
	struct intmap by_tid; /* to the thread's latest root */
	/* For each marker, from a thread to a GPtrArray of the other threads' roots that it has. */
	struct intmap inherited[MARKER_COUNT];
};

static void close_root(struct root *root)
{
	g_clear_pointer(&root->markers[MARKER_LAST], g_array_unref);
	g_clear_pointer(&root->events, g_array_unref);
	g_clear_pointer(&root->markers[MARKER_FIRST], g_array_unref);
}

static void free_root(void *root)
{
	close_root(root);
	g_free(root);
}

static void attach_deinit(struct attach *attach)
{
	g_ptr_array_unref(attach->roots);
	g_clear_pointer(&attach->markers, markers_destroy);
	intmap_deinit(&attach->by_tid);
	for (enum marker marker = 0; marker < MARKER_COUNT; marker++) {
		struct intmap *map = &attach->inherited[marker];

		for (struct intmap_slot *slot = NULL; (slot = intmap_next(map, slot));)
			g_ptr_array_unref(slot->pointer);
		intmap_deinit(map);
	}
}

/* A root that is still open and whose marker the thread has inherited, or NULL. */
static struct root *giver_of(const struct attach *attach, pid_t tid, enum marker marker)
{
	const GPtrArray *givers = intmap_pointer(&attach->inherited[marker], (uint32_t)tid);

	for (guint i = 0; givers && i < givers->len; i++) {
		if (((struct root *)givers->pdata[i])->events)
			return givers->pdata[i];
	}
	return NULL;
}

static bool is_covered(const struct attach *attach, pid_t tid)
{
	const struct root *own = intmap_pointer(&attach->by_tid, (uint32_t)tid);

	return (own && own->events) || giver_of(attach, tid, MARKER_LAST);
}

static void see_marker(void *context, pid_t tid, enum marker marker, void *root)
{
	struct attach *attach = context;

	if (((struct root *)root)->tid == tid)
		return;

	struct intmap_slot *slot = intmap_claim(&attach->inherited[marker], (uint32_t)tid);

	if (!slot->pointer)
		slot->pointer = g_ptr_array_new();
	if (!g_ptr_array_find(slot->pointer, root, NULL))
		g_ptr_array_add(slot->pointer, root);
}

static void read_markers(struct attach *attach)
{
	if (attach->markers)
		markers_read(attach->markers, see_marker, attach);
}

static bool open_root(struct attach *attach, pid_t pid, pid_t tid, GError **error)
{
	struct root *root = g_new(struct root, 1);

	*root = (struct root){ pid, tid };
	g_ptr_array_add(attach->roots, root);
	intmap_claim(&attach->by_tid, (uint32_t)tid)->pointer = root;
	if (attach->markers)
		root->markers[MARKER_FIRST] =
			markers_open(attach->markers, tid, MARKER_FIRST, root);
	root->events = attach->request->open(attach->request->context, pid, tid, error);
	if (attach->markers)
		root->markers[MARKER_LAST] = markers_open(attach->markers, tid, MARKER_LAST, root);
	return root->events;
}

static bool open_uncovered(struct attach *attach, GError **error)
{
	const GArray *pids = attach->request->pids;

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(GArray) threads = process_threads(pid);

		for (guint j = 0; j < threads->len; j++) {
			pid_t tid = g_array_index(threads, pid_t, j);

			read_markers(attach);
			if (!is_covered(attach, tid) && !open_root(attach, pid, tid, error))
				return false;
		}
	}
	return true;
}

/*
 * Waits until the threads of the roots from `first` on have slept, or run for a while. By then each
 * has shown its markers, and a thread that it was in the middle of creating is listed in /proc.
 */
static void let_threads_move_on(struct attach *attach, guint first)
{
	uint64_t deadline = clock_now() + ROUND_PATIENCE;
	g_autofree int64_t *ticks = g_new(int64_t, attach->roots->len);

	for (guint i = first; i < attach->roots->len; i++) {
		const struct root *root = attach->roots->pdata[i];

		ticks[i] = thread_busy_ticks(root->pid, root->tid);
		read_markers(attach);
	}
	for (guint i = first; i < attach->roots->len; i++) {
		const struct root *root = attach->roots->pdata[i];

		while (ticks[i] >= 0 && clock_now() < deadline &&
		       !giver_of(attach, root->tid, MARKER_LAST) &&
		       thread_busy_ticks(root->pid, root->tid) == ticks[i]) {
			g_usleep(PAUSE_MICROSECONDS);
			read_markers(attach);
		}
	}
	read_markers(attach);
}

/*
 * Closes what would count a thread twice. Returns whether the roots from `first` on were all
 * superfluous, and no other had to be closed.
 */
static bool close_overlaps(struct attach *attach, guint first)
{
	bool quiet = true;

	for (guint i = 0; i < attach->roots->len; i++) {
		struct root *root = attach->roots->pdata[i];
		struct root *giver = giver_of(attach, root->tid, MARKER_FIRST);

		if (!root->events)
			continue;
		if (giver_of(attach, root->tid, MARKER_LAST)) {
			close_root(root);
			quiet &= i >= first;
		} else if (giver) {
			close_root(giver);
			quiet = false;
		} else {
			quiet &= i < first;
		}
	}
	return quiet;
}

/* Sets `*certain` unless the threads kept coming faster than we could account for them. */
static bool settle(struct attach *attach, bool *certain, GError **error)
{
	uint64_t deadline = 0;

	for (unsigned quiet = 0; quiet < QUIET_ROUNDS;) {
		guint first = attach->roots->len;

		if (!open_uncovered(attach, error))
			return false;
		if (!attach->request->inherit)
			break;
		if (!attach->markers && first && attach->roots->len > first)
			return true;
		let_threads_move_on(attach, first);
		deadline = deadline ?: clock_now() + PATIENCE;
		if (clock_now() > deadline || stop_signal_is_waiting() ||
		    (attach->markers && markers_failed(attach->markers)))
			return true;
		quiet = close_overlaps(attach, first) ? quiet + 1 : 0;
	}
	*certain = true;
	return true;
}

static void start_again(struct attach *attach)
{
	attach_deinit(attach);
	*attach = (struct attach){ attach->request,
				   .roots = g_ptr_array_new_with_free_func(free_root) };
}

bool attach_to_threads(const struct attach_request *request, GPtrArray *kept, GError **error)
{
	__attribute__((cleanup(attach_deinit))) struct attach attach = {
		request, .roots = g_ptr_array_new_with_free_func(free_root)
	};
	bool certain = false;

	if (!settle(&attach, &certain, error))
		return false;
	for (unsigned attempt = 0;
	     !certain && attempt < MARKED_ATTEMPTS && !stop_signal_is_waiting(); attempt++) {
		start_again(&attach);
		attach.markers = markers_create();
		settle(&attach, &certain, NULL);
	}
	if (!certain) {
		start_again(&attach);
		if (!open_uncovered(&attach, error))
			return false;
		if (!stop_signal_is_waiting())
			notice(request->notices,
			       "threads that started during the attach may be left out: they came too fast, "
			       "or ulimit -n or -l left no room to track them");
	}
	for (guint i = 0; i < attach.roots->len; i++) {
		struct root *root = attach.roots->pdata[i];

		if (root->events)
			g_ptr_array_add(kept, g_steal_pointer(&root->events));
	}
	return true;
}
