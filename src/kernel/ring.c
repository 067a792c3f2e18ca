#include "kernel/ring.h"

#include "base/pack.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_init(struct ring *ring, int fd, size_t pages)
{
	void *memory =
		mmap(NULL, (pages + 1) * page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct ring){ memory, pages * page_size(), fd };
	return true;
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->size + page_size());
	ring->control = NULL;
}

void ring_drain(struct ring *ring, GByteArray *to)
{
	if (!ring->control)
		return;

	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;

	if (head == tail)
		return;

	const uint8_t *data = (const uint8_t *)ring->control + page_size();
	size_t start = tail & (ring->size - 1);
	size_t before_wrap = MIN(head - tail, ring->size - start);

	pack_bytes(to, data + start, before_wrap);
	pack_bytes(to, data, head - tail - before_wrap);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}
