#include "perfdata/order.h"

#include <glib.h>
#include <string.h>

void record_order_deinit(struct record_order *order)
{
	g_free(order->records);
	g_free(order->scratch);
	*order = (struct record_order){ 0 };
}

void record_order_grow(struct record_order *order)
{
	order->capacity = MAX(order->capacity * 2, 256);
	order->records = g_renew(struct timed_record, order->records, order->capacity);
	g_free(order->scratch);
	order->scratch = g_new(struct timed_record, order->capacity);
}

static size_t end_of_run(const struct timed_record *records, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && records[end].time >= records[end - 1].time)
		end++;
	return end;
}

static void merge(const struct timed_record *from, struct timed_record *to, size_t start,
		  size_t middle, size_t end)
{
	size_t left = start, right = middle, at = start;

	while (left < middle && right < end) {
		bool from_right = from[right].time < from[left].time;

		to[at++] = from[from_right ? right : left];
		right += from_right;
		left += !from_right;
	}
	memcpy(to + at, from + left, (middle - left) * sizeof(*to));
	memcpy(to + at + (middle - left), from + right, (end - right) * sizeof(*to));
}

static void sort(struct record_order *order)
{
	while (end_of_run(order->records, 0, order->count) < order->count) {
		struct timed_record *from = order->records;

		for (size_t start = 0, end; start < order->count; start = end) {
			size_t middle = end_of_run(from, start, order->count);

			end = end_of_run(from, middle, order->count);
			merge(from, order->scratch, start, middle, end);
		}
		order->records = order->scratch;
		order->scratch = from;
	}
}

void record_order_release(struct record_order *order, uint64_t time)
{
	if (order->next) {
		order->count -= order->next;
		memmove(order->records, order->records + order->next,
			order->count * sizeof(*order->records));
	}
	sort(order);
	order->next = order->ready = 0;
	while (order->ready < order->count && order->records[order->ready].time <= time)
		order->ready++;
}
