/* Tries each promise of jitlens.h, on code that it generates itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <jitlens.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static const uint8_t answer[] = { 0xb8, 42, 0, 0, 0, 0xc3 }; /* mov $42,%eax; ret */
static uint8_t *page;

static uint64_t at(size_t offset)
{
	return (uintptr_t)page + offset;
}

static void name_code(uint64_t address, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "perf-%d.map", getpid());

	FILE *map = fopen(path, "a");

	assert_non_null(map);
	fprintf(map, "%lx %zx %s\n", address, sizeof(answer), name);
	fclose(map);
}

static int make_code(void **state __attribute__((unused)))
{
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	memcpy(page, answer, sizeof(answer));
	name_code(at(0), "JS:*answer a.js:1:1");
	return 0;
}

static jitlens_process *open_self(void)
{
	jitlens_process *process;

	assert_int_equal(jitlens_open(0, &process), JITLENS_OK);
	return process;
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (folder && readdir(folder))
		count++;
	if (folder)
		closedir(folder);
	return count;
}

TEST(a_body_is_found_read_and_disassembled)
{
	jitlens_process *process = open_self();
	const jitlens_body *body;
	const char *text;
	char expected[128];
	uint8_t bytes[sizeof(answer)];

	assert_int_equal(jitlens_find(process, at(5), &body), JITLENS_OK);
	assert_ptr_equal(body, jitlens_body_at(process, 0));
	assert_null(jitlens_body_at(process, jitlens_body_count(process)));
	assert_int_equal(jitlens_body_start(body), at(0));
	assert_int_equal(jitlens_body_size(body), sizeof(answer));
	assert_string_equal(jitlens_body_tier(body), "turbofan");
	assert_string_equal(jitlens_body_symbol(body), "JS:*answer a.js:1:1");
	assert_string_equal(jitlens_body_function(body), "answer a.js:1:1");
	assert_string_equal(jitlens_message(process), "");

	assert_int_equal(jitlens_read(process, body, bytes, sizeof(bytes)), JITLENS_OK);
	assert_memory_equal(bytes, answer, sizeof(answer));
	assert_int_equal(jitlens_read(process, body, bytes, sizeof(bytes) - 1), JITLENS_INVALID);
	assert_int_equal(jitlens_disassemble(process, body, JITLENS_INTEL, &text), JITLENS_OK);
	snprintf(expected, sizeof(expected), "0x%lx\tmov    eax,0x2a\n0x%lx\tret\n", at(0), at(5));
	assert_string_equal(text, expected);
	assert_int_equal(jitlens_disassemble(process, body, 2, &text), JITLENS_INVALID);
	assert_null(text);

	assert_int_equal(jitlens_find(process, at(6), &body), JITLENS_NOT_FOUND);
	assert_null(body);
	assert_non_null(strstr(jitlens_message(process), "no known code holds address 0x"));
	jitlens_close(process);
	jitlens_close(NULL);
}

TEST(a_refresh_brings_new_bodies)
{
	static const char bytecode[] = "data that stands for bytecode";
	jitlens_process *process = open_self();
	const jitlens_body *body;
	const char *text;

	name_code(at(0x100), "late");
	name_code((uintptr_t)bytecode, "JS:~slow a.js:2:1");
	assert_int_equal(jitlens_find(process, at(0x100), &body), JITLENS_NOT_FOUND);
	assert_int_equal(jitlens_refresh(process), JITLENS_OK);
	assert_int_equal(jitlens_find(process, at(0x100), &body), JITLENS_OK);
	assert_string_equal(jitlens_body_tier(body), "");
	assert_int_equal(jitlens_find(process, (uintptr_t)bytecode, &body), JITLENS_OK);
	assert_int_equal(jitlens_disassemble(process, body, JITLENS_ATT, &text),
			 JITLENS_UNSUPPORTED);
	jitlens_close(process);
}

TEST(stubs_are_followed_but_not_for_ever)
{
	static const uint8_t through_memory[] = { 0xff, 0x25, 2, 0, 0, 0 }, loop[] = { 0xeb, 0xfe };
	uint64_t *slot = (uint64_t *)(page + 0x208);
	jitlens_process *process = open_self();
	const jitlens_body *body;

	memcpy(page + 0x200, through_memory, sizeof(through_memory));
	memcpy(page + 0x300, loop, sizeof(loop));
	*slot = at(0);
	assert_int_equal(((int (*)(void))at(0x200))(), 42);
	assert_int_equal(jitlens_find_callee(process, at(0x200), &body), JITLENS_OK);
	assert_int_equal(jitlens_body_start(body), at(0));

	const uint64_t dead_ends[] = { at(0x300), (uintptr_t)open_self, 0x1000, 0 };

	for (size_t i = 0; i < sizeof(dead_ends) / sizeof(*dead_ends); i++) {
		*slot = dead_ends[i];
		assert_int_equal(jitlens_find_callee(process, at(0x200), &body), JITLENS_NOT_FOUND);
	}
	jitlens_close(process);
}

TEST(a_c_function_has_an_end_too)
{
	jitlens_process *process = open_self();
	const jitlens_body *body, *again;
	const char *text;

	assert_int_equal(jitlens_find_callee(process, (uintptr_t)open_self, &body), JITLENS_OK);
	assert_string_equal(jitlens_body_function(body), "open_self");
	assert_int_equal(jitlens_body_start(body), (uintptr_t)open_self);
	assert_int_equal(
		jitlens_find(process, (uintptr_t)open_self + jitlens_body_size(body) - 1, &again),
		JITLENS_OK);
	assert_ptr_equal(again, body);
	assert_int_equal(jitlens_disassemble(process, body, JITLENS_ATT, &text), JITLENS_OK);
	assert_non_null(strstr(text, " <jitlens_open@plt>\n"));
	jitlens_close(process);
}

TEST(an_exit_is_an_error_and_the_bodies_stay)
{
	jitlens_process *process;
	const jitlens_body *body;
	uint8_t bytes[4096];
	pid_t child = fork();

	if (child == 0)
		_exit(pause());

	int status = jitlens_open(child, &process);

	jitlens_find(process, (uintptr_t)open_self, &body);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(status, JITLENS_OK);
	assert_int_equal(jitlens_refresh(process), JITLENS_NO_PROCESS);
	assert_string_equal(jitlens_body_symbol(body), "open_self");
	assert_int_equal(jitlens_read(process, body, bytes, sizeof(bytes)), JITLENS_NO_PROCESS);
	jitlens_close(process);

	assert_int_equal(jitlens_open(child, &process), JITLENS_NO_PROCESS);
	assert_non_null(strstr(jitlens_message(process), "no such process"));
	assert_int_equal(jitlens_body_count(process), 0);
	assert_int_equal(jitlens_find(process, at(0), &body), JITLENS_INVALID);
	jitlens_close(process);
}

static void *use_a_handle(void *successes)
{
	jitlens_process *process;
	const jitlens_body *body;
	const char *text;

	jitlens_open(0, &process);
	for (int i = 0; i < 20; i++)
		*(int *)successes +=
			jitlens_refresh(process) == JITLENS_OK &&
			jitlens_find(process, (uintptr_t)open_self, &body) == JITLENS_OK &&
			jitlens_disassemble(process, body, i % 2, &text) == JITLENS_OK;
	jitlens_close(process);
	return NULL;
}

TEST(handles_work_at_once_and_leave_nothing_open)
{
	int descriptors = count_entries("/proc/self/fd"), successes[4] = { 0 };
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, use_a_handle, &successes[i]);
	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], NULL);
		assert_int_equal(successes[i], 20);
	}
	assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_body_is_found_read_and_disassembled),
		cmocka_unit_test(a_refresh_brings_new_bodies),
		cmocka_unit_test(stubs_are_followed_but_not_for_ever),
		cmocka_unit_test(a_c_function_has_an_end_too),
		cmocka_unit_test(an_exit_is_an_error_and_the_bodies_stay),
		cmocka_unit_test(handles_work_at_once_and_leave_nothing_open),
	};

	return cmocka_run_group_tests(tests, make_code, NULL);
}
