#include "runtime/cpython/recognise.h"

#include "disasm/disasm.h"
#include "process/maps.h"
#include "runtime/cpython/releases.h"

#include <string.h>

enum {
	FIRST_WITH_TABLE = 13,
	LARGEST_LOOP = 1 << 20,
};

/* The table that a release has at the start of _PyRuntime begins like this. */
struct table_header {
	char cookie[8];
	uint64_t version;
	uint64_t is_free_threaded;
};

/* Py_Version is new in 3.11. The two releases before it are known by a function that each added. */
static unsigned minor_version(struct remote_reader *reader, const struct exports *exports)
{
	uint64_t version = remote_word(reader, exports_find(exports, "Py_Version"));

	if (version)
		return version >> 16 & UINT8_MAX;
	if (exports_find(exports, "Py_NewRef"))
		return 10;
	return exports_find(exports, "PyCMethod_New") ? 9 : 0;
}

static const struct python_release *find_release(unsigned minor, bool is_free_threaded)
{
	for (size_t i = 0; i < G_N_ELEMENTS(python_releases); i++) {
		const struct python_constants *is = &python_releases[i].is;

		if (is->minor == minor && is->is_free_threaded == is_free_threaded)
			return &python_releases[i];
	}
	return NULL;
}

/* Replaces each place in the interpreter's table by the offset that is there. */
static bool look_up_offsets(struct remote_reader *reader, uint64_t table,
			    struct python_offsets *offsets)
{
	uint16_t all[sizeof(*offsets) / sizeof(uint16_t)];

	memcpy(all, offsets, sizeof(all));
	for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
		uint64_t offset = all[i] ? remote_word(reader, table + all[i]) : 0;

		if (offset > UINT16_MAX)
			return false;
		all[i] = (uint16_t)offset;
	}
	memcpy(offsets, all, sizeof(all));
	return offsets->frame_size && offsets->frame_size < LARGEST_HEADER && offsets->code_size &&
	       offsets->code_size < LARGEST_HEADER;
}

/* A wrong offset finds no thread, so it cannot lead to wrong frames. */
static uint16_t tid_in_pthread(pid_t pid)
{
	g_autoptr(GArray) mappings = process_mappings(pid, NULL);
	bool is_x86 = disasm_native_machine() == EM_X86_64;

	for (guint i = 0; mappings && i < mappings->len; i++) {
		if (strstr(g_array_index(mappings, struct process_mapping, i).path, "/ld-musl-"))
			return is_x86 ? 0x30 : 0x20;
	}
	return is_x86 ? 0x2d0 : 0xd0;
}

/*
 * A stripped file does not name the cold part of the loop. But that part is in one piece, and it is
 * where the conditional jumps lead that leave the rest.
 */
static void find_cold_part(struct remote_reader *reader, struct loop_code *loop)
{
	uint64_t start = loop->start, size = loop->size, lowest = UINT64_MAX, highest = 0;
	g_autofree uint8_t *code = size <= LARGEST_LOOP ? g_malloc(size) : NULL;
	scoped(disassembler) disassembler =
		disassembler_create(disasm_native_machine(), SYNTAX_ATT, NULL);
	struct instruction one;

	if (!code || !disassembler || !remote_read(reader, start, code, size))
		return;
	for (size_t at = 0; at < size; at += one.size) {
		disassembler_decode(disassembler, code + at, size - at, start + at, &one);
		if (one.flow != FLOW_BRANCH || one.target - start < size)
			continue;
		lowest = MIN(lowest, one.target);
		highest = MAX(highest, one.target);
	}
	if (highest && highest - lowest < LARGEST_LOOP)
		*loop = (struct loop_code){ start, size, lowest, highest - lowest + 1 };
}

static bool read_layout(struct remote_reader *reader, uint64_t runtime, unsigned minor,
			struct python_layout *layout, GError **error)
{
	struct table_header table = { 0 };

	if (minor >= FIRST_WITH_TABLE)
		remote_read(reader, runtime, &table, sizeof(table));

	const struct python_release *release = find_release(minor, table.is_free_threaded);

	if (!minor)
		return fail(error, ERROR_UNSUPPORTED, "it is older than 3.9");
	if (!release)
		return fail(
			error, ERROR_UNSUPPORTED,
			"3.%u is newer than this jitlens; until you upgrade, start it with PYTHON_PERF_JIT_SUPPORT=1",
			minor);
	layout->is = release->is;
	layout->at = release->at;
	if (minor >= FIRST_WITH_TABLE &&
	    (memcmp(table.cookie, "xdebugpy", sizeof(table.cookie)) != 0 ||
	     !look_up_offsets(reader, runtime, &layout->at)))
		return fail(error, ERROR_UNSUPPORTED, "its table of offsets is not understood");
	layout->interpreters = runtime + layout->at.runtime_interpreters;
	layout->pthread_tid = minor <= 10 ? tid_in_pthread(remote_pid(reader)) : 0;
	return true;
}

bool python_recognise(struct remote_reader *reader, const struct exports *exports,
		      struct interpreter *interpreter, GError **error)
{
	struct python_layout layout = { .code_type = exports_find(exports, "PyCode_Type") };
	uint64_t runtime = exports_find(exports, "_PyRuntime"), size = 0;
	uint64_t loop = exports_find_function(exports, "_PyEval_EvalFrameDefault", &size);

	if (!layout.code_type)
		return fail(error, ERROR_MISSING, "the file has no interpreter");
	if (!read_layout(reader, runtime, runtime ? minor_version(reader, exports) : 0, &layout,
			 error))
		return false;
	*interpreter = (struct interpreter){ .loop = { loop, size } };
	memcpy(interpreter->layout, &layout, sizeof(layout));
	/* Later releases tell which native frame runs each of their frames. */
	if (layout.is.minor == 9)
		find_cold_part(reader, &interpreter->loop);
	return true;
}
