#include "machine/disk_names.h"

#include "base/clock.h"
#include "base/files.h"
#include "runtime/code_file.h"
#include "runtime/jitdump/jitdump.h"
#include "runtime/perfmap/perfmap.h"

#include <sys/stat.h>

struct disk_names {
	char *symfs;
	const char *given;
	bool only_given;
	struct notices *notices;
	GHashTable *dumps_read;
	GPtrArray *mapped_dumps;
	bool monotonic;	      /* the samples are on the clock that dumps use */
	bool on_perf_clock;   /* the clock that counts of cycles convert to */
	uint64_t wall_offset; /* from the samples' clock to the wall clock; 0 where unknown */
	uint64_t cycle_shift;
	uint64_t cycle_factor;
	uint64_t cycle_zero;
};

struct disk_names *disk_names_create(const struct perf_meta *meta,
				     const struct symbol_options *options, bool only_given,
				     struct notices *notices)
{
	const struct perf_event_attr *attr = &meta->events[0]->attr;
	struct disk_names *names = g_new0(struct disk_names, 1);
	struct cursor clock = perf_meta_feature(meta, FEATURE_CLOCK_DATA);

	names->symfs = g_strdup(options->symfs ? options->symfs : "");
	names->given = options->perf_map;
	names->only_given = only_given;
	names->notices = notices;
	names->dumps_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	names->mapped_dumps = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
	names->monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	names->on_perf_clock = !attr->use_clockid;
	cursor_u64(&clock);
	names->wall_offset = cursor_u64(&clock);
	names->wall_offset -= cursor_u64(&clock);
	return names;
}

void disk_names_destroy(struct disk_names *names)
{
	g_hash_table_destroy(names->dumps_read);
	g_ptr_array_unref(names->mapped_dumps);
	g_free(names->symfs);
	g_free(names);
}

void disk_names_set_cycle_rate(struct disk_names *names, struct cursor body)
{
	names->cycle_shift = cursor_u64(&body) % 64;
	names->cycle_factor = cursor_u64(&body);
	names->cycle_zero = cursor_u64(&body);
}

static int open_written_by(const struct disk_names *names, const struct process *process,
			   const char *path)
{
	g_autofree char *full = g_strconcat(path == names->given ? "" : names->symfs, path, NULL);
	g_autoptr(GError) error = NULL;
	scoped_fd fd = open_regular(full, &error);
	struct stat status;

	if (error && (path == names->given || !error_is(error, ERROR_MISSING)))
		notice(names->notices, "%s", error->message);
	if (fd >= 0 && names->wall_offset && process->since && fstat(fd, &status) == 0 &&
	    time_of_timespec(status.st_mtim) + SECOND < process->since + names->wall_offset) {
		notice(names->notices, "%s is older than process %d, so its names are not used",
		       full, process->pid);
		return -1;
	}
	return g_steal_fd(&fd);
}

static void read_map(struct disk_names *names, struct process *process, const char *path)
{
	struct sighting_sink sink = timeline_sink(process->timeline);
	scoped_fd fd = open_written_by(names, process, path);
	g_autoptr(GError) error = NULL;

	if (fd >= 0 && !perfmap_read(fd, path, &sink, names->notices, &error))
		notice(names->notices, "%s", error->message);
}

static uint64_t to_sample_clock(void *context, uint64_t stamp, bool cycles)
{
	const struct disk_names *names = context;

	if (cycles && names->on_perf_clock && names->cycle_factor) {
		uint64_t whole = stamp >> names->cycle_shift;
		uint64_t rest = stamp - (whole << names->cycle_shift);

		return names->cycle_zero + whole * names->cycle_factor +
		       (rest * names->cycle_factor >> names->cycle_shift);
	}
	if (!cycles && names->monotonic)
		return stamp;
	notice_once(
		names->notices, "undated jitdump",
		"the samples are not on the jitdump's clock, so the last code at each address gets them all; give perf record -k mono");
	return 0;
}

static void read_dump(struct disk_names *names, struct process *process, const char *path)
{
	if (!g_hash_table_add(names->dumps_read, g_strdup_printf("%d %s", process->pid, path)))
		return;

	int fd = open_written_by(names, process, path);

	if (fd < 0)
		return;

	scoped(jitdump) dump = jitdump_create(fd, path, to_sample_clock, names, names->notices);
	struct sighting_sink sink = timeline_sink(process->timeline);
	GMappedFile *mapped = g_mapped_file_new_from_fd(fd, FALSE, NULL);

	if (mapped) {
		jitdump_use_mapping(dump, g_mapped_file_get_contents(mapped),
				    g_mapped_file_get_length(mapped));
		g_ptr_array_add(names->mapped_dumps, mapped);
	}
	jitdump_read_whole(dump, &sink);
}

void disk_names_add_dump(struct disk_names *names, struct process *process, const char *path)
{
	if (!names->only_given)
		read_dump(names, process, path);
}

/* A dump that no mapping announced may lie in /tmp, or where the recording is being read. */
static void read_usual_files(struct disk_names *names, struct process *process)
{
	g_autofree char *map = perfmap_path(process->pid);
	g_autofree char *name = g_strdup_printf("jit-%d.dump", process->pid);
	g_autofree char *in_tmp = g_canonicalize_filename(name, "/tmp");
	g_autofree char *here = g_canonicalize_filename(name, NULL);

	read_map(names, process, map);
	read_dump(names, process, in_tmp);
	read_dump(names, process, here);
}

void disk_names_find_map(struct disk_names *names, struct process *process)
{
	if (process->disk_was_searched)
		return;
	process->disk_was_searched = true;
	if (!names->only_given)
		read_usual_files(names, process);
	if (code_file_applies(names->given, process->pid, CODE_FILE_MAP))
		read_map(names, process, names->given);
	if (code_file_applies(names->given, process->pid, CODE_FILE_JITDUMP))
		read_dump(names, process, names->given);
}
