/* Where `methods` and `disasm` get their code bodies, and which of them the user wants. */
#pragma once

#include "cmd/reading.h"
#include "inspect/inspection.h"
#include "profile/method_list.h"

struct optional_address {
	bool given;
	uint64_t value;
};

struct code_settings {
	GArray *pids; /* with a file, they choose among its processes */
	bool kernel;
	struct reading_settings reading;
	const char *name;
	struct optional_address address;
	bool json;
};

/* A table for a struct code_settings. */
extern const struct option_spec code_options[];

bool code_settings_check(const struct code_settings *settings, GError **error);
void code_settings_release(struct code_settings *settings);

/* An OPTION_CALL parser for a struct optional_address: hexadecimal, with or without 0x. */
bool parse_address(void *field, const char *value, GError **error);

struct code_source {
	GArray *methods; /* of struct method */
	/* One of these three is set. */
	GPtrArray *processes; /* of struct inspection */
	struct timeline *file;
	struct body_cache *file_bodies;
	struct replay *replay;

	uint64_t next_id;
};

/* Whether the settings ask for running code rather than a file. */
static inline bool code_settings_inspect(const struct code_settings *settings)
{
	return (settings->pids || settings->kernel) && !settings->reading.replay.path;
}

/* Lists every body. `depth` is for the first refresh of running processes. */
struct code_source *code_source_open(struct code_settings *settings, enum refresh_depth depth,
				     const struct invocation *call, GError **error);
void code_source_destroy(struct code_source *source);
DEFINE_SCOPED(code_source, code_source_destroy)

/* Applies -s and --address. Fails with ERROR_MISSING where they leave nothing. */
bool code_settings_select(const struct code_settings *settings, GArray *methods, GError **error);
