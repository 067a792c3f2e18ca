#include "base/gzip.h"

#include <libdeflate.h>

enum {
	USUAL_LEVEL = 6
};

void gzip_append(struct out *out, const void *data, size_t size)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(USUAL_LEVEL);

	if (!compressor)
		g_error("no memory to compress with");

	size_t room = libdeflate_gzip_compress_bound(compressor, size);

	out_make_room(out, room);
	out->used += libdeflate_gzip_compress(compressor, data, size, out->data + out->used, room);
	libdeflate_free_compressor(compressor);
}
