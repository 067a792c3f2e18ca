#include "kernel/ring.h"

#include "base/pack.h"
#include "base/scoped.h"
#include "kernel/event_open.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	/* With its control page, this is what an unprivileged user may lock for each CPU. */
	SMALL_RING = 512 << 10,
	/* A quarter of a second at the default rate. */
	COPIES_IN_A_RING = 1024,
	ALL_RINGS = 256 << 20,
};

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* Locking memory needs the same rights as mapping a ring does. The test touches no page. */
static bool may_lock(size_t size)
{
	void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);

	return memory != MAP_FAILED && munmap(memory, size) == 0;
}

size_t ring_default_pages(size_t stack_copy, size_t rings)
{
	size_t size = SMALL_RING;

	while (size < stack_copy * COPIES_IN_A_RING && 2 * size * rings <= ALL_RINGS &&
	       may_lock((2 * size + page_size()) * rings))
		size *= 2;
	return size / page_size();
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

bool ring_open(struct ring *ring, int cpu, size_t pages, clockid_t clock)
{
	struct perf_event_attr owner = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(owner),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = clock,
	};
	scoped_fd fd = event_open(&owner, 0, cpu, -1);

	return fd >= 0 && ring_init(ring, fd, pages) && g_steal_fd(&fd) >= 0;
}

void ring_close(struct ring *ring)
{
	if (ring->control)
		fd_close(&ring->fd);
	ring_deinit(ring);
}

bool ring_connect(const struct ring *ring, int event)
{
	return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

size_t ring_drain(struct ring *ring, GByteArray *to)
{
	if (!ring->control)
		return 0;

	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;

	if (head == tail)
		return ring->size;

	const uint8_t *data = (const uint8_t *)ring->control + page_size();
	size_t start = tail & (ring->size - 1);
	size_t before_wrap = MIN(head - tail, ring->size - start);

	pack_bytes(to, data + start, before_wrap);
	pack_bytes(to, data, head - tail - before_wrap);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);

	/* The kernel went on writing while we copied. */
	uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - tail;

	return ring->size - MIN(used, ring->size);
}
