#include "top/feed.h"

#include "base/clock.h"
#include "base/pack.h"
#include "base/thread.h"

#include <sys/eventfd.h>

/* A sample's name and bytes come with the step after it at the latest. */
#define NAMING_TIME (25 * MILLISECOND)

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
	GCond taken;
	struct queue ready;
	uint64_t named_until;
	bool stopping;
	bool over;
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

/* Returns false when the thread is to stop. */
static bool publish(struct feed *feed, uint64_t named_until, bool over)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	move_bytes(feed->ready.records, feed->step.records);
	move_bytes(feed->ready.notes, feed->step.notes);
	feed->named_until = named_until;
	feed->over = over;
	if (over || queue_size(feed->ready) >= PRESSING_SIZE)
		eventfd_write(feed->signal, 1);
	while (queue_size(feed->ready) >= FULL_SIZE && !feed->stopping && !over)
		g_cond_wait(&feed->taken, &feed->lock);
	return !over && !feed->stopping;
}

static void *work(void *context)
{
	struct feed *feed = context;

	g_mutex_lock(&feed->lock);

	bool going = !feed->stopping;

	g_mutex_unlock(&feed->lock);
	while (going) {
		uint64_t start = clock_now();
		bool over = !recorder_step(feed->recorder);

		going = publish(feed, start - NAMING_TIME, over);
	}
	return NULL;
}

struct feed *feed_create(struct recorder *recorder, GError **error)
{
	scoped(feed) feed = g_new0(struct feed, 1);

	feed->recorder = recorder;
	feed->step = new_queue();
	feed->ready = new_queue();
	g_mutex_init(&feed->lock);
	g_cond_init(&feed->taken);
	feed->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (feed->signal < 0) {
		error_set_errno(error, "cannot make an eventfd");
		return NULL;
	}

	/* The thread must exist when --exclude-perf lists ours. The lock holds it until the start.
	 */
	g_mutex_lock(&feed->lock);
	feed->thread = thread_start(work, feed);

	bool started = recorder_start(
		recorder, &(struct record_sink){ add_record, add_note, &feed->step }, error);

	feed->stopping = !started;
	g_mutex_unlock(&feed->lock);
	return started ? g_steal_pointer(&feed) : NULL;
}

static void end_thread(struct feed *feed)
{
	if (!feed->thread)
		return;
	g_mutex_lock(&feed->lock);
	feed->stopping = true;
	g_cond_signal(&feed->taken);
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
	g_cond_clear(&feed->taken);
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
	end_thread(feed);

	int status = recorder_finish(feed->recorder).status;

	publish(feed, TIME_NEVER, true);
	return status;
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
	g_cond_signal(&feed->taken);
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
