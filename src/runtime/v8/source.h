/* The source of a script: where its lines end, and their text where no file has it. */
#pragma once

#include "runtime/v8/heap.h"

/* A zeroed struct stands for a source that cannot be read. */
struct v8_source {
	uint32_t length;   /* in UTF-16 code units, like all offsets */
	GArray *line_ends; /* of uint32_t */
	GArray *units;	   /* of uint16_t; NULL unless the text is kept */
};

void v8_source_read(struct v8_source *source, struct v8_heap *heap, uint64_t string,
		    bool keep_text);
void v8_source_deinit(struct v8_source *source);

/* The line that has an offset, counted from 0, and the offset of that line's start. */
uint32_t v8_source_line(const struct v8_source *source, uint32_t offset, uint32_t *start);

/*
 * The text of that line for g_free(), or NULL where it is not kept. Of a long line it gives only a
 * piece around the offset.
 */
char *v8_source_text(const struct v8_source *source, uint32_t offset);
