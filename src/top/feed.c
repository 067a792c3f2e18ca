#include "top/feed.h"

#include "base/clock.h"
#include "base/pack.h"
#include "base/thread.h"

#include <sys/eventfd.h>

/* A sample's name and bytes come in the round after its own at the latest. */
#define NAMING_TIME (25 * MILLISECOND)
#define SIGNAL_CHECK_INTERVAL (50 * MILLISECOND)
/* The CPU time that the last table may always take, so that a loaded machine still shows it. */
#define LAST_TABLE_TIME (500 * MILLISECOND)

enum {
	PRESSING_SIZE = 8 << 20,
	/* From here on the recorder waits, and its own queue takes what the kernel delivers. */
	FULL_SIZE = 64 << 20,
};

struct queue {
	GByteArray *records;
	GByteArray *notes; /* each is a u32 kind, a u32 size and the payload */
};

struct feed {
	struct recorder *recorder;
	GThread *thread;
	int signal;
	struct queue step; /* the thread's own */

	GMutex lock;
	GCond changed;
	struct queue ready;
	uint64_t named_until;
	bool started;
	bool stopping; /* the run is to end */
	bool over;     /* the recorder has finished, with `status` */
	bool closing;  /* the thread is to end */
	int status;
};

static struct queue new_queue(void)
{
	return (struct queue){ g_byte_array_new(), g_byte_array_new() };
}

static void free_queue(struct queue queue)
{
	g_byte_array_unref(queue.records);
	g_byte_array_unref(queue.notes);
}

static size_t queue_size(struct queue queue)
{
	return (size_t)queue.records->len + queue.notes->len;
}

static void add_record(void *context, const struct perf_record *record)
{
	pack_bytes(((struct queue *)context)->records, record->start, record->size);
}

static void add_note(void *context, enum note_kind kind, const void *payload, size_t size)
{
	GByteArray *notes = ((struct queue *)context)->notes;

	pack_u32(notes, kind);
	pack_u32(notes, (uint32_t)size);
	pack_bytes(notes, payload, size);
}

static void move_bytes(GByteArray *to, GByteArray *from)
{
	pack_bytes(to, from->data, from->len);
	g_byte_array_set_size(from, 0);
}

/* The caller has the lock. */
static void wait_a_little(struct feed *feed)
{
	g_cond_wait_until(&feed->changed, &feed->lock,
			  (gint64)((clock_now() + SIGNAL_CHECK_INTERVAL) / MICROSECOND));
}

/* Returns false when the run is to end. */
static bool publish(struct feed *feed, uint64_t named_until, bool over)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	move_bytes(feed->ready.records, feed->step.records);
	move_bytes(feed->ready.notes, feed->step.notes);
	feed->named_until = named_until;
	feed->over = over;
	if (over)
		g_cond_broadcast(&feed->changed);
	if (over || queue_size(feed->ready) >= PRESSING_SIZE)
		eventfd_write(feed->signal, 1);
	while (queue_size(feed->ready) >= FULL_SIZE && !feed->stopping && !over &&
	       !recorder_is_over(feed->recorder))
		wait_a_little(feed);
	return !feed->stopping;
}

/*
 * The thread that draws may be deep in a library, reading a huge or hostile file. If it outlasts
 * the deadline that a signal has set, the process is ended. The terminal's handler restores the
 * screen.
 */
static void enforce_deadline(struct feed *feed)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);
	uint64_t cpu_deadline = clock_read(CLOCK_PROCESS_CPUTIME_ID) + LAST_TABLE_TIME;
	sigset_t term;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	for (; !feed->closing; wait_a_little(feed)) {
		if (clock_now() >= recorder_deadline(feed->recorder) &&
		    clock_read(CLOCK_PROCESS_CPUTIME_ID) >= cpu_deadline) {
			pthread_sigmask(SIG_UNBLOCK, &term, NULL);
			raise(SIGTERM);
		}
	}
}

static void *work(void *context)
{
	struct feed *feed = context;

	g_mutex_lock(&feed->lock);

	bool started = feed->started;

	g_mutex_unlock(&feed->lock);
	if (!started)
		return NULL;
	for (uint64_t start = clock_now();
	     recorder_step(feed->recorder) && publish(feed, start - NAMING_TIME, false);)
		start = clock_now();
	feed->status = recorder_finish(feed->recorder).status;
	publish(feed, TIME_NEVER, true);
	enforce_deadline(feed);
	return NULL;
}

struct feed *feed_create(struct recorder *recorder, GError **error)
{
	scoped(feed) feed = g_new0(struct feed, 1);

	feed->recorder = recorder;
	feed->step = new_queue();
	feed->ready = new_queue();
	g_mutex_init(&feed->lock);
	g_cond_init(&feed->changed);
	feed->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (feed->signal < 0) {
		error_set_errno(error, "cannot make an eventfd");
		return NULL;
	}

	/*
	 * The thread must exist when --exclude-perf lists ours. The lock holds it until the start.
	 */
	g_mutex_lock(&feed->lock);
	feed->thread = thread_start(work, feed);

	bool started = recorder_start(
		recorder, &(struct record_sink){ add_record, add_note, &feed->step }, error);

	feed->started = started;
	g_mutex_unlock(&feed->lock);
	return started ? g_steal_pointer(&feed) : NULL;
}

static void end_thread(struct feed *feed)
{
	if (!feed->thread)
		return;
	g_mutex_lock(&feed->lock);
	feed->stopping = feed->closing = true;
	g_cond_broadcast(&feed->changed);
	g_mutex_unlock(&feed->lock);
	g_thread_join(g_steal_pointer(&feed->thread));
}

void feed_destroy(struct feed *feed)
{
	end_thread(feed);
	fd_close(&feed->signal);
	free_queue(feed->step);
	free_queue(feed->ready);
	g_mutex_clear(&feed->lock);
	g_cond_clear(&feed->changed);
	g_free(feed);
}

int feed_fd(const struct feed *feed)
{
	return feed->signal;
}

bool feed_is_over(struct feed *feed)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	return feed->over;
}

int feed_finish(struct feed *feed)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	feed->stopping = true;
	g_cond_broadcast(&feed->changed);
	while (!feed->over)
		g_cond_wait(&feed->changed, &feed->lock);
	return feed->status;
}

uint64_t feed_take(struct feed *feed, note_handler *handler, void *context, GByteArray *records)
{
	eventfd_t signals;

	g_mutex_lock(&feed->lock);

	struct queue taken = feed->ready;
	uint64_t named_until = feed->named_until;

	feed->ready = new_queue();
	if (!feed->over)
		eventfd_read(feed->signal, &signals);
	g_cond_broadcast(&feed->changed);
	g_mutex_unlock(&feed->lock);

	for (struct cursor cur = cursor_over(taken.notes->data, taken.notes->len);
	     cursor_remaining(&cur);) {
		struct note note = { .kind = cursor_u32(&cur) };

		note.payload = cursor_slice(&cur, cursor_u32(&cur));
		handler(context, &note);
	}
	move_bytes(records, taken.records);
	free_queue(taken);
	return named_until;
}
