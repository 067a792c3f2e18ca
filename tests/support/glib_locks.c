/*
 * Tells ThreadSanitizer about GLib's locks, which are futexes inside a library that it does not
 * instrument. A build with that sanitizer links our calls of them to these wrappers.
 */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define WRAPPED(name) extern typeof(name) __real_##name, __wrap_##name

WRAPPED(g_mutex_lock);
WRAPPED(g_mutex_unlock);
WRAPPED(g_cond_wait);
WRAPPED(g_cond_wait_until);

void __wrap_g_mutex_lock(GMutex *mutex)
{
	__real_g_mutex_lock(mutex);
	__tsan_acquire(mutex);
}

void __wrap_g_mutex_unlock(GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_mutex_unlock(mutex);
}

void __wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_cond_wait(condition, mutex);
	__tsan_acquire(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 end)
{
	__tsan_release(mutex);

	gboolean woken = __real_g_cond_wait_until(condition, mutex, end);

	__tsan_acquire(mutex);
	return woken;
}

WRAPPED(g_async_queue_push);
WRAPPED(g_async_queue_push_front);
WRAPPED(g_async_queue_pop);

void __wrap_g_async_queue_push(GAsyncQueue *queue, void *item)
{
	__tsan_release(item);
	__real_g_async_queue_push(queue, item);
}

void __wrap_g_async_queue_push_front(GAsyncQueue *queue, void *item)
{
	__tsan_release(item);
	__real_g_async_queue_push_front(queue, item);
}

void *__wrap_g_async_queue_pop(GAsyncQueue *queue)
{
	void *item = __real_g_async_queue_pop(queue);

	__tsan_acquire(item);
	return item;
}
