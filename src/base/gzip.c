#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
	GZIP_WRAPPER = 16,
	PIECE = 1 << 16,
};

void gzip_append(struct out *out, const void *data, size_t size)
{
	z_stream stream = { .next_in = data };
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				  MAX_WBITS + GZIP_WRAPPER, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

	if (status != Z_OK)
		g_error("no memory to compress with");
	while (status == Z_OK) {
		stream.avail_in = (uInt)MIN(size - stream.total_in, PIECE);
		out_make_room(out, PIECE);
		stream.next_out = (Bytef *)out->data + out->used;
		stream.avail_out = PIECE;
		status = deflate(&stream,
				 stream.total_in + stream.avail_in == size ? Z_FINISH : Z_NO_FLUSH);
		out->used += PIECE - stream.avail_out;
	}
	deflateEnd(&stream);
}
