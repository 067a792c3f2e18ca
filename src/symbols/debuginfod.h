/* Files from the servers in DEBUGINFOD_URLS. Without that variable nothing is asked or loaded. */
#pragma once

#include "symbols/build_id.h"

/* Each gives a descriptor of the copy in the user's cache, or -1. */
int debuginfod_fetch_debug_file(const struct build_id *id);
int debuginfod_fetch_program(const struct build_id *id);
int debuginfod_fetch_source(const struct build_id *id, const char *path);
