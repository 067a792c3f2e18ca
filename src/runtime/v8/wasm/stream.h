/* Reads the binary format of a WebAssembly module where it lies in a process. */
#pragma once

#include "runtime/v8/wasm/engine.h"

/* What is left of a part of a module. */
struct wasm_stream {
	struct remote_reader *reader;
	uint64_t position;
	uint64_t end;
	bool is_unreadable; /* which may pass, unlike the faults of a module */
};

static inline bool wasm_has_more(const struct wasm_stream *stream)
{
	return stream->position < stream->end && !stream->is_unreadable;
}

struct wasm_stream wasm_sections(struct remote_reader *reader, const struct wasm_module *module);

/* Narrows a stream to its first section or subsection with this number, and this title if any. */
bool wasm_enter(struct wasm_stream *stream, uint64_t wanted, const char *title);

/* A malformed number is 0, and ends the stream. */
uint64_t wasm_take_number(struct wasm_stream *stream);

/* Takes a length, and that many bytes. */
bool wasm_take_sized(struct wasm_stream *stream, struct wasm_stream *contents);
