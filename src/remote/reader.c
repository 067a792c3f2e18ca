#include "remote/reader.h"

#include "base/intmap.h"
#include "process/status.h"
#include "remote/memory.h"

#include <errno.h>
#include <string.h>

enum {
	/*
	 * Every real page size is a multiple of this, so such a page is readable whole or not at
	 * all.
	 */
	CACHED_PAGE_SIZE = 4096,
	CACHED_PAGE_COUNT = 64,
	/* A read from the cache takes less time than a look at the clock. */
	READS_PER_CHECK = 64,
};

struct cached_page {
	uint64_t address;
	uint64_t generation; /* the page is valid while this equals the reader's */
	int failure;	     /* the errno of a page that could not be read, or 0 */
	uint8_t bytes[CACHED_PAGE_SIZE];
};

struct remote_reader {
	pid_t pid;
	pid_t tid;	/* a living thread: the first one may exit before the others */
	bool has_ended; /* as found in this turn */
	remote_source *source;
	void *context;
	struct budget budget;
	unsigned unchecked_reads; /* how many more may pass before the budget is checked */
	uint64_t generation;
	struct cached_page *pages[CACHED_PAGE_COUNT]; /* each is allocated on first use */
};

struct remote_reader *remote_reader_create(pid_t pid)
{
	struct remote_reader *reader = g_new0(struct remote_reader, 1);

	reader->pid = pid;
	return reader;
}

struct remote_reader *remote_reader_create_over(remote_source *source, void *context)
{
	struct remote_reader *reader = remote_reader_create(0);

	reader->source = source;
	reader->context = context;
	return reader;
}

void remote_reader_destroy(struct remote_reader *reader)
{
	for (size_t i = 0; i < CACHED_PAGE_COUNT; i++)
		g_free(reader->pages[i]);
	g_free(reader);
}

pid_t remote_pid(const struct remote_reader *reader)
{
	return reader->pid;
}

void remote_begin_turn(struct remote_reader *reader, struct budget budget)
{
	reader->budget = budget;
	reader->unchecked_reads = 0;
	reader->tid = reader->pid;
	reader->has_ended = false;
	remote_refresh(reader);
}

const struct budget *remote_budget(const struct remote_reader *reader)
{
	return &reader->budget;
}

bool remote_is_cut_off(const struct remote_reader *reader)
{
	return budget_is_overdrawn(&reader->budget);
}

void remote_refresh(struct remote_reader *reader)
{
	reader->generation++;
}

static size_t read_process(struct remote_reader *reader, uint64_t address, void *buffer,
			   size_t size)
{
	/* A last look may try thousands of reads, and each would search /proc for a thread. */
	if (reader->has_ended) {
		errno = ESRCH;
		return 0;
	}

	ssize_t count = thread_read_some(reader->tid, address, buffer, size);

	if (count < 0 && errno == ESRCH) {
		reader->tid = process_living_thread(reader->pid);
		reader->has_ended = !process_is_running(reader->pid);
		count = thread_read_some(reader->tid, address, buffer, size);
	}
	if (count >= 0)
		errno = EFAULT;
	return (size_t)MAX(count, 0);
}

static size_t read_uncached(struct remote_reader *reader, uint64_t address, void *buffer,
			    size_t size)
{
	reader->budget.bytes -= (int64_t)size;
	reader->unchecked_reads = 0;
	return reader->source ? reader->source(reader->context, address, buffer, size)
			      : read_process(reader, address, buffer, size);
}

static const struct cached_page *page_at(struct remote_reader *reader, uint64_t address)
{
	struct cached_page **slot = &reader->pages[hash_u64(address) % CACHED_PAGE_COUNT];
	struct cached_page *page = *slot;

	if (!page)
		*slot = page = g_new(struct cached_page, 1);
	else if (page->address == address && page->generation == reader->generation)
		return page;

	size_t count = read_uncached(reader, address, page->bytes, CACHED_PAGE_SIZE);

	page->address = address;
	page->generation = reader->generation;
	page->failure = count == CACHED_PAGE_SIZE ? 0 : errno;
	return page;
}

size_t remote_read_some(struct remote_reader *reader, uint64_t address, void *buffer, size_t size)
{
	size_t done = 0;

	if (!reader->unchecked_reads) {
		if (remote_is_cut_off(reader)) {
			errno = ETIME;
			return 0;
		}
		reader->unchecked_reads = READS_PER_CHECK;
	}
	reader->unchecked_reads--;
	if (reader->source || size >= CACHED_PAGE_SIZE)
		return read_uncached(reader, address, buffer, size);
	while (done < size) {
		size_t offset = (address + done) % CACHED_PAGE_SIZE;
		size_t count = MIN(size - done, CACHED_PAGE_SIZE - offset);
		const struct cached_page *page = page_at(reader, address + done - offset);

		if (page->failure) {
			errno = page->failure;
			break;
		}
		memcpy((uint8_t *)buffer + done, page->bytes + offset, count);
		done += count;
	}
	return done;
}

uint64_t remote_word(struct remote_reader *reader, uint64_t address)
{
	uint64_t word = 0;

	return address && remote_read(reader, address, &word, sizeof(word)) ? word : 0;
}
