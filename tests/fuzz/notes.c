/*
 * Our own records, without the compression and the lengths that would stop most changes early. The
 * input is an event's attribute, and then pieces: a mark, a note's kind and its payload, or the
 * kind 0 and ordinary records.
 */
#include "fuzz.h"

#include "perfdata/writer.h"

#include <fcntl.h>

static const char mark[4] = "\xfeJL\xfe";

static void write_pieces(struct perf_writer *writer, const uint8_t *at, const uint8_t *end)
{
	while (end - at > (ptrdiff_t)sizeof(mark)) {
		const uint8_t *payload = at + sizeof(mark) + 1;

		at = memmem(payload, (size_t)(end - payload), mark, sizeof(mark)) ?: (void *)end;
		if (payload[-1])
			perf_writer_add_note(writer, payload[-1], payload, (size_t)(at - payload));
		else
			perf_writer_add_records(writer, payload, (size_t)(at - payload));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_meta meta = { 0 };
	struct perf_event_attr attr;

	if (size < WRITTEN_ATTR_SIZE)
		return 0;
	perf_attr_read(cursor_over(data, size), &attr);
	perf_meta_add_event(&meta, &attr, "event");

	const char *path = fuzz_file(NULL, 0);
	scoped_fd fd = open(path, O_WRONLY | O_CLOEXEC);
	struct perf_writer *writer = perf_writer_create(fd, path, true, &meta, 0);

	write_pieces(writer, data + WRITTEN_ATTR_SIZE, data + size);
	perf_writer_finish(writer, NULL);
	perf_writer_destroy(writer);
	perf_meta_deinit(&meta);
	if (size % 7)
		fuzz_view(path, (unsigned)size);
	else
		fuzz_command("methods", path);
	return 0;
}
