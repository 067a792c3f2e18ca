#pragma once

#include <glib.h>

/* The lines of a text, each broken at spaces where it is wider than `width` columns. */
GPtrArray *wrap_text(const char *text, int width);
