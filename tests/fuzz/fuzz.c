#include "fuzz.h"

#include "base/files.h"
#include "cmd/command.h"
#include "code/bodies.h"
#include "perfdata/writer.h"
#include "runtime/names.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

enum {
	PAGE = 4096
};

void *__real_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t size);
int __wrap_munmap(void *address, size_t size);

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	char *start = __real_mmap64(address, size, protection, flags, fd, offset);

	if (start != MAP_FAILED && fd >= 0)
		__asan_poison_memory_region(start + size, -size % PAGE);
	return start;
}

int __wrap_munmap(void *address, size_t size)
{
	__asan_unpoison_memory_region((char *)address + size / PAGE * PAGE, size % PAGE ? PAGE : 0);
	return __real_munmap(address, size);
}

const char *__lsan_default_suppressions(void);

/* It leaks the half-parsed rest of a damaged format. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so\n";
}

const char *fuzz_file(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0) {
		fd = memfd_create("input", 0);
		g_snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0 || !write_all(fd, data, size))
		abort();
	return path;
}

static void write_pieces(struct perf_writer *writer, const uint8_t *at, const uint8_t *end)
{
	while (end - at > (ptrdiff_t)sizeof(fuzz_mark)) {
		const uint8_t *payload = at + sizeof(fuzz_mark) + 1;

		at = memmem(payload, (size_t)(end - payload), fuzz_mark, sizeof(fuzz_mark))
			     ?: (void *)end;
		if (payload[-1])
			perf_writer_add_note(writer, payload[-1], payload, (size_t)(at - payload));
		else
			perf_writer_add_records(writer, payload, (size_t)(at - payload));
	}
}

const char *fuzz_pieces(const uint8_t *data, size_t size)
{
	struct perf_meta meta = { 0 };
	struct perf_event_attr attr;

	if (size < WRITTEN_ATTR_SIZE)
		return NULL;
	perf_attr_read(cursor_over(data, size), &attr);
	perf_meta_add_event(&meta, &attr, "event");

	const char *path = fuzz_file(NULL, 0);
	scoped_fd fd = open(path, O_WRONLY | O_CLOEXEC);
	struct perf_writer *writer = perf_writer_create(fd, path, true, &meta, 0);

	write_pieces(writer, data + WRITTEN_ATTR_SIZE, data + size);
	perf_writer_finish(writer, NULL);
	perf_writer_destroy(writer);
	perf_meta_deinit(&meta);
	return path;
}

void fuzz_command(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *words = g_strdup_vprintf(format, args);
	va_end(args);

	g_autofree char *line = g_strconcat("jitlens ", words, NULL);
	g_auto(GStrv) argv = g_strsplit(line, " ", -1);
	const struct command *const *command = commands;

	while (strcmp((*command)->name, argv[1]) != 0)
		command++;
	if (command_main(*command, argv, argv + 2) == 2)
		abort(); /* the words are out of date, so nothing would be tested */
}

void fuzz_view(const char *path, unsigned choice)
{
	static const char *const views[] = {
		"report --stdio --header",
		"report --json --sort comm,pid,cpu,dso,symbol,function,tier",
		"script --show-task-events --show-mmap-events --show-switch-events",
		"script --json --show-task-events --show-mmap-events --show-lost-events",
		"annotate --stdio",
		"annotate --json",
	};

	/* The paths in an input lead nowhere, so a run depends on nothing else. */
	fuzz_command("%s --symfs /dev/null -i %s", views[choice % G_N_ELEMENTS(views)], path);
}

void fuzz_timeline(struct timeline *timeline)
{
	scoped(body_cache) cache = body_cache_create(code_name_parse);
	g_autoptr(GPtrArray) bodies = body_cache_list(cache, timeline);

	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];
		uint64_t last = body->address + body->size - 1;
		const struct code_body *found =
			body_cache_find(cache, timeline, last, body->start_time, false, NULL);
		size_t count;

		g_assert(!found || last - found->address < found->size);
		g_assert(body->symbol && body->function);
		g_free(body_bytes(body));
		body_lines_at(body, last, &count);
	}
}
