/* The events that have the same name on every machine: hardware, cache and software. */
#pragma once

#include "kernel/event.h"

struct named_event {
	char name[32];
	const char *alias; /* or NULL */
	uint32_t type;
	uint64_t config;
	enum event_tool tool;
};

/* An array of struct named_event, whether or not this machine can count them. */
GArray *named_events(void);

/* Also takes other spellings, such as l1d-read-miss. */
bool named_event_find(const char *name, struct named_event *found);
