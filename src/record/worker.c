#include "record/worker.h"

#include "base/clock.h"
#include "base/thread.h"

struct worker {
	const struct worker_type *type;
	void *state;
	GThread *thread;

	GMutex lock;
	GCond changed;
	GQueue jobs;
	GQueue results;
	bool busy;
	bool ending;
	bool abandoned; /* so the thread frees the worker */
};

static void free_worker(struct worker *worker)
{
	g_queue_clear_full(&worker->jobs, worker->type->free_job);
	g_queue_clear_full(&worker->results, worker->type->free_result);
	worker->type->free_state(worker->state);
	g_cond_clear(&worker->changed);
	g_mutex_clear(&worker->lock);
	g_free(worker);
}

/* NULL when the thread is to end. */
static void *next_job(struct worker *worker)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	worker->busy = false;
	if (!worker->jobs.length)
		g_cond_broadcast(&worker->changed);
	while (!worker->jobs.length && !worker->ending)
		g_cond_wait(&worker->changed, &worker->lock);
	worker->busy = !worker->ending;
	return worker->busy ? g_queue_pop_head(&worker->jobs) : NULL;
}

static void *work(void *context)
{
	struct worker *worker = context;

	for (void *job; (job = next_job(worker)); worker->type->free_job(job))
		worker->type->serve(worker, worker->state, job);
	if (worker->abandoned)
		free_worker(worker);
	return NULL;
}

struct worker *worker_create(const struct worker_type *type, void *state)
{
	struct worker *worker = g_new0(struct worker, 1);

	worker->type = type;
	worker->state = state;
	g_mutex_init(&worker->lock);
	g_cond_init(&worker->changed);
	worker->thread = thread_start(work, worker);
	return worker;
}

void worker_destroy(struct worker *worker)
{
	GThread *thread = worker->thread;

	g_mutex_lock(&worker->lock);

	bool busy = worker->busy;

	worker->ending = true;
	worker->abandoned = busy;
	g_cond_broadcast(&worker->changed);
	g_mutex_unlock(&worker->lock);
	if (busy) {
		g_thread_unref(thread);
	} else {
		g_thread_join(thread);
		free_worker(worker);
	}
}

void worker_add_job(struct worker *worker, void *job)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	g_queue_push_tail(&worker->jobs, job);
	g_cond_broadcast(&worker->changed);
}

void worker_add_result(struct worker *worker, void *result)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	g_queue_push_tail(&worker->results, result);
}

void *worker_take_result(struct worker *worker)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	return g_queue_pop_head(&worker->results);
}

bool worker_wait(struct worker *worker, uint64_t until)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	while (worker->busy || worker->jobs.length) {
		if (!g_cond_wait_until(&worker->changed, &worker->lock,
				       (gint64)(until / MICROSECOND)))
			return false;
	}
	return true;
}
