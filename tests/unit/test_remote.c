/* The reader of another process's memory, tried on this process. */
#include "unit.h"

#include "remote/reader.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLENTY (60 * SECOND)

static struct remote_reader *reader_of_self(struct budget budget)
{
	/* QEMU's emulation of a single program lacks this system call. */
	if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == ENOSYS)
		skip();

	struct remote_reader *reader = remote_reader_create(getpid());

	remote_begin_turn(reader, budget);
	return reader;
}

TEST(a_page_is_kept_until_a_refresh_or_the_next_turn)
{
	static volatile uint64_t word = 1;
	scoped(remote_reader) reader = reader_of_self(budget_of_time(PLENTY));

	assert_int_equal(remote_word(reader, (uintptr_t)&word), 1);
	word = 2;
	assert_int_equal(remote_word(reader, (uintptr_t)&word), 1);
	remote_refresh(reader);
	assert_int_equal(remote_word(reader, (uintptr_t)&word), 2);
	word = 3;
	remote_begin_turn(reader, budget_of_time(PLENTY));
	assert_int_equal(remote_word(reader, (uintptr_t)&word), 3);
}

/* There are more pages than the cache holds, and every fifth is a guard page. */
TEST(a_read_of_any_size_ends_at_a_guard_page)
{
	const size_t page = CLAMP((size_t)sysconf(_SC_PAGESIZE), 4096, 65536);
	const size_t period = 5 * page, size = 40 * period;
	uint8_t *area =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	scoped(remote_reader) reader = reader_of_self(budget_of_time(PLENTY));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree uint8_t *copy = g_malloc(2 * page);

	for (size_t i = 0; i < size; i++)
		area[i] = (uint8_t)g_rand_int(random);
	for (size_t guard = period - page; guard < size; guard += period)
		assert_int_equal(mprotect(area + guard, page, PROT_NONE), 0);
	for (int i = 0; i < 5000; i++) {
		size_t start = (size_t)g_rand_int_range(random, 0, (int)size),
		       wanted = 1 + g_rand_int(random) % (2 * page);
		size_t readable = period - page - MIN(start % period, period - page);
		size_t count = remote_read_some(reader, (uintptr_t)area + start, copy, wanted);

		assert_true(count == wanted || errno == EFAULT);
		assert_int_equal(count, MIN(wanted, readable));
		assert_memory_equal(copy, area + start, count);
	}
	munmap(area, size);
}

TEST(a_spent_budget_allows_an_overdraft_and_no_more)
{
	enum {
		SIZE = 1 << 20
	};
	g_autofree uint8_t *source = g_malloc0(SIZE), *copy = g_malloc(SIZE);
	scoped(remote_reader) reader = reader_of_self(budget_of_bytes(SIZE));
	unsigned reads = 0;

	assert_false(budget_is_spent(remote_budget(reader)));
	while (reads < 1000 && remote_read(reader, (uintptr_t)source, copy, SIZE)) {
		assert_true(budget_is_spent(remote_budget(reader)));
		reads++;
	}
	assert_int_equal(errno, ETIME);
	assert_int_equal(reads, 2 + OVERDRAFT_BYTES / SIZE);

	remote_begin_turn(reader, (struct budget){ clock_now() - OVERDRAFT_TIME, SIZE });
	assert_false(remote_read(reader, (uintptr_t)source, copy, 1));
	remote_begin_turn(reader, budget_of_time(PLENTY));
	assert_true(remote_read(reader, (uintptr_t)source, copy, 1));
}

TEST(every_read_of_an_ended_process_says_so)
{
	static uint64_t word = 1;
	uint64_t copy;

	remote_reader_destroy(reader_of_self(budget_of_time(PLENTY)));

	pid_t child = fork();

	if (!child)
		_exit(0);
	assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);

	scoped(remote_reader) reader = remote_reader_create(child);

	remote_begin_turn(reader, budget_of_time(PLENTY));
	for (int i = 0; i < 3; i++) {
		remote_refresh(reader);
		assert_false(remote_read(reader, (uintptr_t)&word, &copy, sizeof(copy)));
		assert_int_equal(errno, ESRCH);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_is_kept_until_a_refresh_or_the_next_turn),
		cmocka_unit_test(a_read_of_any_size_ends_at_a_guard_page),
		cmocka_unit_test(a_spent_budget_allows_an_overdraft_and_no_more),
		cmocka_unit_test(every_read_of_an_ended_process_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
