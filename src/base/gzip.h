#pragma once

#include "base/out.h"

/* Appends the data as one gzip member. */
void gzip_append(struct out *out, const void *data, size_t size);
