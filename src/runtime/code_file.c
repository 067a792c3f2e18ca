#include "runtime/code_file.h"

#include "base/files.h"
#include "base/text.h"
#include "runtime/jitdump/jitdump.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/runtime.h"

#include <fcntl.h>

/* The head of a file has room for a second line, in case a runtime has garbled the first. */
#define HEAD_SIZE 4096

int32_t code_file_pid(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	const char *dash = strchr(name, '-');
	char *end = NULL;
	uint64_t pid = dash && g_ascii_isdigit(dash[1]) ? g_ascii_strtoull(dash + 1, &end, 10) : 0;
	bool is_map = end && g_str_has_prefix(name, "perf-") && strcmp(end, ".map") == 0;
	bool is_dump = g_str_has_suffix(name, ".dump") && path_is_jitdump(path);

	return (is_map || is_dump) && pid <= INT32_MAX ? (int32_t)pid : 0;
}

bool code_file_applies(const char *path, int32_t own_pid, enum code_file kind)
{
	int32_t pid = path ? code_file_pid(path) : 0;

	return path && (!pid || pid == own_pid) &&
	       g_str_has_suffix(path, ".dump") == (kind == CODE_FILE_JITDUMP);
}

static void ignore_appeared(void *context G_GNUC_UNUSED,
			    const struct sighting *sighting G_GNUC_UNUSED)
{
}

static void ignore_vanished(void *context G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED,
			    uint64_t time G_GNUC_UNUSED)
{
}

/* A timeline is made with its pid, so the header is read once ahead. */
static struct timeline *read_jitdump(int fd, const char *path, struct notices *notices,
				     GError **error)
{
	scoped(jitdump) header =
		jitdump_create(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, NULL, NULL, NULL);
	g_autoptr(GError) damage = NULL;

	jitdump_read(header, &(struct sighting_sink){ ignore_appeared, ignore_vanished },
		     &(struct budget){ 0 }, &damage);
	if (damage && !jitdump_pid(header)) {
		error_set(error, ERROR_CORRUPT, "%s", damage->message);
		return NULL;
	}

	struct timeline *timeline = timeline_create(jitdump_pid(header), NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	scoped(jitdump) dump =
		jitdump_create(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, NULL, NULL, notices);

	jitdump_read_whole(dump, &sink);
	return timeline;
}

static struct timeline *read_map(int fd, const char *path, struct notices *notices, GError **error)
{
	scoped(timeline) timeline = timeline_create(code_file_pid(path), NULL);
	struct sighting_sink sink = timeline_sink(timeline);

	return perfmap_read(fd, path, &sink, notices, error) ? g_steal_pointer(&timeline) : NULL;
}

static bool looks_like_map(const char *path, const char *head, size_t size)
{
	static const char line[] = "^(\xef\xbb\xbf)?[ \t]*((0x)?[0-9a-f]+[ \t]+){2}";
	g_autofree char *narrow =
		text_has_utf16_mark(head, size) ? text_from_utf16(head, &size, path, NULL) : NULL;

	if (g_str_has_prefix(head, "PERF") || g_str_has_prefix(head, "2ELIFREP"))
		return false;
	return g_str_has_suffix(path, ".map") ||
	       g_regex_match_simple(line, narrow ?: head,
				    G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

struct timeline *code_file_read(const char *path, struct notices *notices, GError **error)
{
	scoped_fd fd = open_regular(path, error);
	char head[HEAD_SIZE + 1] = "";

	if (fd < 0)
		return NULL;

	ssize_t size = read_at(fd, head, HEAD_SIZE, 0);

	if (g_str_has_prefix(head, "DTiJ") || g_str_has_prefix(head, "JiTD"))
		return read_jitdump(fd, path, notices, error);
	for (size_t i = 0; runtimes[i]; i++) {
		if (runtimes[i]->file_magic && g_str_has_prefix(head, runtimes[i]->file_magic))
			return runtimes[i]->read_file(fd, path, notices, error);
	}
	if (size >= 0 && looks_like_map(path, head, (size_t)size))
		return read_map(fd, path, notices, error);
	error_set(error, ERROR_UNSUPPORTED, "%s is not a perf map, a jitdump or a .NET trace",
		  path);
	return NULL;
}
