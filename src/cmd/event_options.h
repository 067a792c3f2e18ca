/* OPTION_CALL parsers for the options that choose events. The field is a GPtrArray of events. */
#pragma once

#include "base/error.h"

bool parse_events_option(void *field, const char *value, GError **error);
bool parse_filter_option(void *field, const char *value, GError **error);
bool parse_exclude_perf_option(void *field, const char *value, GError **error);
