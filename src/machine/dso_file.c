#include "machine/dso_file.h"

#include "base/clock.h"
#include "base/files.h"
#include "symbols/debuginfod.h"
#include "symbols/preloader.h"

#include <sys/stat.h>

#define REPLACED "another file took its place during the run"
#define MOST_PRELOADED 64

/* perf reads the build ids at the end, from whatever is at each path by then. */
static bool took_its_place(const struct dso *dso, const struct elf_file *file)
{
	const struct dso_set *set = dso->set;
	struct stat status;

	return dso->inode && !dso->stored && !set->options.symfs && fstat(file->fd, &status) == 0 &&
	       status.st_dev == dso->device && status.st_ino != dso->inode &&
	       (set->open ||
		(set->from_this_host && time_of_timespec(status.st_ctim) <= set->recorded));
}

/*
 * Says how a file differs from the recorded one, or gives NULL if it is that one. Dates are ignored
 * under --symfs, since copies have dates of their own.
 */
static const char *difference(const struct dso *dso, const struct elf_file *file)
{
	bool dates_count = !dso->set->options.symfs;

	if (dso->build_id.size)
		return build_id_equal(&dso->build_id, &file->build_id) ? NULL
								       : "its build id differs";
	if (dso->modified)
		return file->size == dso->size && (!dates_count || file->modified == dso->modified)
			       ? NULL
			       : "its size or date differs";
	if (dso->stamp == STAMP_UNKNOWN || (dso->stamp && dates_count))
		return elf_file_stamp(file) == dso->stamp ? NULL : "it has been overwritten";
	return dates_count && dso->set->recorded && file->modified > dso->set->recorded
		       ? "it is newer than the recording"
		       : NULL;
}

/* Takes over the image, which may be NULL. */
static struct elf_image *if_recorded(const struct dso *dso, struct elf_image *image)
{
	if (image && difference(dso, elf_image_file(image)))
		g_clear_pointer(&image, elf_image_destroy);
	return image;
}

static struct elf_image *open_descriptor(const struct dso *dso, int fd)
{
	return fd < 0 ? NULL : elf_image_open(fd, dso->path, NULL);
}

static struct elf_image *open_at_path(const struct dso *dso)
{
	const struct dso_set *set = dso->set;
	g_autofree char *path = g_strconcat(set->options.symfs ?: "", dso->path, NULL);
	struct elf_image *loaded = set->preloader ? preloader_take(set->preloader, path) : NULL;

	if (loaded)
		return loaded;
	return open_descriptor(dso, set->open && !set->options.symfs ? set->open(set->context, dso)
								     : open_regular(path, NULL));
}

void dso_files_preload(struct dso_set *set, const struct perf_meta *meta)
{
	struct cursor cur = perf_meta_feature(meta, FEATURE_BUILD_ID);

	/* Only a file that is known to be the right one is worth asking a server about. */
	if (set->options.symfs || g_getenv("DEBUGINFOD_URLS") || !cursor_remaining(&cur))
		return;

	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (struct build_id_entry entry;
	     paths->len < MOST_PRELOADED && build_id_entry_next(&cur, &entry);) {
		if (!entry.kernel && entry.path[0] == '/')
			g_ptr_array_add(paths, g_strdup(entry.path));
	}
	set->preloader = preloader_create(paths);
}

/* perf keeps a copy of each file that it has sampled, under its build id. */
static struct elf_image *open_cached_copy(const struct dso *dso)
{
	if (dso->build_id.size < 2 || dso->set->options.symfs)
		return NULL;

	g_autofree char *id = build_id_text(&dso->build_id);
	g_autofree char *path = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(),
						id, id + 2, dso->kind == DSO_VDSO ? "vdso" : "elf");

	return if_recorded(dso, open_descriptor(dso, open_regular(path, NULL)));
}

static struct elf_image *open_vdso(const struct dso *dso)
{
	struct elf_image *ours =
		dso->build_id.size || dso->set->from_this_kernel ? elf_image_of_vdso(NULL) : NULL;

	return if_recorded(dso, ours) ?: open_cached_copy(dso);
}

static struct elf_image *refuse(const struct dso *dso, const char *why)
{
	if (why && !dso->stored)
		notice(dso->set->notices,
		       "%s has changed since it was recorded (%s), so its names are not used",
		       dso->path, why);
	return NULL;
}

static struct elf_image *open_file(const struct dso *dso)
{
	scoped(elf_image) found = open_at_path(dso);
	const char *why = found ? difference(dso, elf_image_file(found)) : NULL;

	if (found && !why)
		return took_its_place(dso, elf_image_file(found)) ? refuse(dso, REPLACED)
								  : g_steal_pointer(&found);

	struct elf_image *copy = open_cached_copy(dso);

	if (!copy && !dso->set->open)
		copy = if_recorded(dso,
				   open_descriptor(dso, debuginfod_fetch_program(&dso->build_id)));
	return copy ?: refuse(dso, why);
}

struct elf_image *dso_file_open(const struct dso *dso)
{
	struct elf_image *image = dso->kind == DSO_FILE	  ? open_file(dso)
				  : dso->kind == DSO_VDSO ? open_vdso(dso)
							  : NULL;

	if (image && dso->set->options.symfs)
		elf_image_set_symfs(image, dso->set->options.symfs);
	return image;
}
