#include "remote/mapped_elf.h"

#include "base/files.h"
#include "process/status.h"

#include <inttypes.h>
#include <sys/stat.h>

static uint64_t load_bias(const struct elf_image *image, const struct process_mapping *mapping)
{
	size_t count;
	const struct elf_segment *segments = elf_image_segments(image, &count);
	uint64_t end = mapping->offset + (mapping->end - mapping->start);
	const struct elf_segment *best = NULL;
	uint64_t best_overlap = 0;

	/* Mappings are whole pages, so their ends may reach into the neighbouring segments. */
	for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
		uint64_t from = MAX(segment->offset, mapping->offset);
		uint64_t to = MIN(segment->offset + segment->size, end);

		if (to > from && to - from > best_overlap) {
			best = segment;
			best_overlap = to - from;
		}
	}
	return mapping->start - mapping->offset - (best ? best->address - best->offset : 0);
}

static int open_in_process(const void *handle, const char *path)
{
	return process_handle_open_binary(handle, path, NULL);
}

struct file_root file_root_of_process(const struct process_handle *handle)
{
	return (struct file_root){ open_in_process, handle, handle->foreign };
}

/* An overlay keeps the number of its layer in the high bits. */
static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return !inode || (fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode);
}

/* Takes over `fd`. */
static struct elf_image *open_if_same(int fd, const char *path, const struct build_id *id,
				      uint64_t inode, GError **error)
{
	bool same = id->size || has_inode(fd, inode);
	g_autoptr(GError) cause = NULL;
	scoped(elf_image) image = elf_image_open(fd, path, &cause);

	if (!same || (id->size && !(image && build_id_equal(id, elf_image_build_id(image))))) {
		error_set(error, ERROR_CORRUPT, "%s was replaced while it ran", path);
		return NULL;
	}
	if (cause)
		g_propagate_error(error, g_steal_pointer(&cause));
	return g_steal_pointer(&image);
}

static struct elf_image *open_through_link(pid_t pid, const char *name, const char *path,
					   const struct build_id *id, uint64_t inode)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/%s", pid, name);
	int fd = open_regular(link, NULL);

	return fd < 0 ? NULL : open_if_same(fd, path, id, inode, NULL);
}

struct elf_image *mapped_elf_find(const struct process_handle *handle,
				  const struct process_mapping *mapping, const struct build_id *id,
				  GError **error)
{
	g_autofree char *range =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	g_autofree char *target = process_link(handle->pid, range);
	const char *path = mapping->path;
	/* Not every file system reports the inode that the mapping has. */
	bool is_still_mapped = target && g_str_has_prefix(target, path);

	/* Opening the first of these links takes privileges. */
	struct elf_image *image = open_through_link(handle->pid, range, path, id,
						    is_still_mapped ? 0 : mapping->inode);

	if (!image && (id->size || mapping->inode))
		image = open_through_link(handle->pid, "exe", path, id, mapping->inode);
	if (image)
		return image;

	int fd = process_handle_open_binary(handle, path, error);

	return fd < 0 ? NULL : open_if_same(fd, path, id, mapping->inode, error);
}

struct elf_image *mapped_elf_open(const struct process_handle *handle,
				  const struct process_mapping *mapping, uint64_t *bias,
				  GError **error)
{
	struct elf_image *image = mapped_elf_find(handle, mapping, &(struct build_id){ 0 }, error);

	if (image)
		elf_image_set_root(image, file_root_of_process(handle));
	*bias = image ? load_bias(image, mapping) : 0;
	return image;
}
