#include "runtime/dotnet/file_part.h"

#include "base/files.h"

#include <libdeflate.h>
#include <sys/stat.h>

struct file_part file_part_of(int fd)
{
	struct stat status;

	return (struct file_part){ fd, 0, fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0 };
}

GBytes *file_part_read(const struct file_part *part, uint64_t offset, uint64_t size)
{
	if (!size || size > LARGEST_PIECE || offset > part->size || size > part->size - offset)
		return NULL;
	if (part->content)
		return g_bytes_new_from_bytes(part->content, offset, size);

	g_autofree void *data = g_malloc(size);

	if (read_at(part->fd, data, size, part->offset + offset) != (ssize_t)size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&data), size);
}

GBytes *inflate_piece(struct cursor deflated, uint64_t size)
{
	if (!size || size > LARGEST_PIECE)
		return NULL;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	g_autofree void *data = g_malloc(size);
	bool done = inflater && libdeflate_deflate_decompress(inflater, deflated.at,
							      cursor_remaining(&deflated), data,
							      size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return done ? g_bytes_new_take(g_steal_pointer(&data), size) : NULL;
}

struct cursor cursor_over_bytes(GBytes *bytes)
{
	return bytes ? cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
		     : cursor_over(NULL, 0);
}
