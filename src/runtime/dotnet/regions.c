#include "runtime/dotnet/regions.h"

#include "base/files.h"
#include "process/status.h"

/* With W^X, the runtime maps its code twice from this file. Without, that memory is anonymous. */
#define DOUBLE_MAPPING "/memfd:doublemapper"
/* The kernel adds this to the path of a file that has been removed or replaced. */
#define DELETED_MARK " (deleted)"

enum {
	/* The runtime alone has more code than this, so smaller programs need not be opened. */
	SMALLEST_BUNDLE = 4 << 20
};

struct region {
	uint64_t start;
	uint64_t end;
	enum region_kind kind;
};

void regions_deinit(struct regions *regions)
{
	g_clear_pointer(&regions->all, g_array_unref);
	g_free(regions->bundle_path);
}

bool mapping_shows_runtime(const struct process_mapping *mapping)
{
	return strstr(mapping->path, "/libcoreclr.so") ||
	       g_str_has_prefix(mapping->path, DOUBLE_MAPPING);
}

static bool is_library(const char *path)
{
	return g_str_has_suffix(path, ".dll") || g_str_has_suffix(path, ".so") ||
	       strstr(strrchr(path, '/'), ".so.");
}

static size_t length_without_mark(const char *path)
{
	return strlen(path) - (g_str_has_suffix(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
}

/* Either may be NULL. The file may have been replaced between the two. */
static bool is_same_path(const char *a, const char *b)
{
	return a && b && length_without_mark(a) == length_without_mark(b) &&
	       memcmp(a, b, length_without_mark(a)) == 0;
}

/* The link to a process's program leads to the file that runs, whatever is at its path now. */
static int open_program(const struct process_handle *handle, const char *path)
{
	g_autofree char *program = process_link(handle->pid, "exe");
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", handle->pid);
	int fd = is_same_path(program, path) ? open_regular(link, NULL) : -1;

	return fd >= 0 ? fd : process_handle_open_binary(handle, path, NULL);
}

struct bundle *mapping_open_bundle(const struct process_mapping *mapping,
				   const struct process_handle *handle)
{
	if (mapping->end - mapping->start < SMALLEST_BUNDLE || *mapping->path != '/' ||
	    path_is_anonymous(mapping->path) || is_library(mapping->path))
		return NULL;
	return bundle_open(open_program(handle, mapping->path));
}

void regions_set_bundle(struct regions *regions, const struct bundle *bundle, const char *path)
{
	g_free(regions->bundle_path);
	regions->bundle_path = g_strdup(path);
	regions->is_compressed = bundle_is_compressed(bundle);
}

static enum region_kind kind_of(const struct regions *regions, const char *path)
{
	if (g_str_has_suffix(path, ".dll") || g_str_has_suffix(path, ".dll" DELETED_MARK) ||
	    is_same_path(path, regions->bundle_path))
		return REGION_PRECOMPILED;
	if (g_str_has_prefix(path, DOUBLE_MAPPING))
		return REGION_GENERATED;
	return strcmp(path, "//anon") == 0 ? REGION_ANONYMOUS : REGION_OTHER;
}

void regions_add(struct regions *regions, const struct process_mapping *mapping)
{
	struct region region = { mapping->start, mapping->end, kind_of(regions, mapping->path) };

	regions->has_double_mapping |= region.kind == REGION_GENERATED;
	if (region.kind == REGION_OTHER)
		return;
	regions->all = regions->all ?: g_array_new(FALSE, FALSE, sizeof(struct region));
	g_array_append_val(regions->all, region);
}

enum region_kind regions_find(const struct regions *regions, uint64_t address)
{
	for (guint i = regions->all ? regions->all->len : 0; i-- > 0;) {
		struct region region = g_array_index(regions->all, struct region, i);

		if (address < region.start || address >= region.end)
			continue;
		if (regions->is_compressed && region.kind != REGION_PRECOMPILED)
			return REGION_UNPACKED;
		return region.kind == REGION_ANONYMOUS && regions->has_double_mapping ? REGION_OTHER
										      : region.kind;
	}
	return REGION_OTHER;
}
