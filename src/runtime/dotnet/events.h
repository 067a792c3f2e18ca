/* The runtime's events that we ask for, and their fields. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define PRIVATE_PROVIDER RUNTIME_PROVIDER "Private"

/* A session enables events by these bits, and gets them all at the level "verbose". */
#define KEYWORD_LOADER UINT64_C(0x8)
#define KEYWORD_JIT UINT64_C(0x10)
#define KEYWORD_IL_MAP UINT64_C(0x20000)
#define KEYWORD_TYPES UINT64_C(0x80000)
#define KEYWORD_METHOD_DETAILS UINT64_C(0x4000000000)
#define KEYWORD_PRIVATE_INLINING UINT64_C(0x40000)
#define LEVEL_VERBOSE 5

#define KEYWORDS_FOR_LINES (KEYWORD_JIT | KEYWORD_LOADER | KEYWORD_IL_MAP)
/* An inline tree has only the ids of methods, which these events lead to tokens. */
#define KEYWORDS_FOR_INLINING (KEYWORDS_FOR_LINES | KEYWORD_TYPES | KEYWORD_METHOD_DETAILS)

/* What a rundown lists comes without the time when it was loaded. */
enum event_kind {
	EVENT_OTHER,
	EVENT_METHOD_LOADED,
	EVENT_METHOD_UNLOADED,
	EVENT_METHOD_LISTED,
	EVENT_IL_MAP,	     /* follows its method's load */
	EVENT_IL_MAP_LISTED, /* comes just before its method */
	EVENT_INLINING,	     /* a chunk of the rich debug information; follows the load too */
	EVENT_MODULE,
	EVENT_TYPES,
	EVENT_METHOD_DETAILS,
};

enum event_kind event_kind_of(const char *provider, uint32_t number);

struct trace_event {
	enum event_kind kind;
	uint64_t time; /* in nanoseconds; on Linux the clock is CLOCK_MONOTONIC */
	struct cursor payload;
};

/* The event is valid only during the call. */
typedef void event_handler(void *context, const struct trace_event *event);

/* Reads UTF-16 up to a NUL, and returns it as UTF-8. A string that is not valid becomes U+FFFD. */
char *event_take_string(struct cursor *cur);

struct method_event {
	uint64_t id;
	uint64_t version; /* tells the compilations of one method apart */
	uint64_t module;
	uint64_t address;
	uint32_t size;
	uint32_t token; /* 0 for a method that was made at run time */
	uint32_t flags;
};

/* What follows those fields. The strings are for g_free(), also after a failure. */
struct method_names {
	char *type;
	char *name;
	char *signature; /* "instance void  (int32)" */
};

bool method_event_parse(struct cursor payload, struct method_event *event,
			struct method_names *names);
