/*
 * libjitlens: where the generated code of a process lies, how long it is, which tier made it and
 * what it does. The process may be the caller's own. It is never stopped, and needs no set-up
 * where `jitlens methods -p PID` needs none.
 *
 * Errors. A function that can fail returns an enum jitlens_status as an int, and
 * jitlens_message() then has the cause. The library prints nothing, never exits, starts no thread
 * and installs no signal handler. Only a lack of memory aborts.
 *
 * Lifetimes. Bodies and their strings belong to their process handle, and last until the next
 * successful jitlens_refresh() or jitlens_close(). The caller frees nothing but the handle.
 *
 * Threads. One thread at a time may use a handle and its bodies. Different handles may be used at
 * once, also for one process. No function may be called from a signal handler.
 *
 * Pointers must not be NULL unless it says so. Link with `pkg-config --cflags --libs jitlens`.
 */
#ifndef JITLENS_H
#define JITLENS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What was known of a process at its last refresh. */
typedef struct jitlens_process jitlens_process;

/* One compilation of one function. */
typedef struct jitlens_body jitlens_body;

/* Later versions may add values: treat one that you do not know as JITLENS_FAILED. */
enum jitlens_status {
	JITLENS_OK = 0,
	JITLENS_FAILED = 1,
	JITLENS_INVALID = 2,	 /* an argument is wrong */
	JITLENS_NO_PROCESS = 3,	 /* there is no such process, or it has exited */
	JITLENS_DENIED = 4,	 /* the caller may not read it */
	JITLENS_NOT_FOUND = 5,	 /* no known body is there */
	JITLENS_UNSUPPORTED = 6, /* it is not machine code that the library can decode */
};

enum jitlens_syntax {
	JITLENS_ATT = 0,
	JITLENS_INTEL = 1,
};

/* The library's version, such as "0.1.0". */
const char *jitlens_version(void);

/*
 * Opens a process, or with `pid` 0 the caller's own, and refreshes it. `*process` is set also on
 * failure, for jitlens_message(), and must always be closed.
 */
int jitlens_open(int32_t pid, jitlens_process **process);

/* `process` may be NULL. */
void jitlens_close(jitlens_process *process);

/*
 * Lists the process's bodies anew. It takes milliseconds to tenths of a second, and a few seconds
 * where a runtime does not answer. On failure the earlier bodies stay. Between calls, nothing runs
 * on the library's behalf in either process.
 */
int jitlens_refresh(jitlens_process *process);

/* Why the last failed call on this handle failed, or "". It lasts until the next failure. */
const char *jitlens_message(const jitlens_process *process);

/*
 * What the last successful refresh has to say, in whole lines, or "": for example the flag without
 * which a runtime does not name its code.
 */
const char *jitlens_warnings(const jitlens_process *process);

/* The generated bodies, by address. An index that is too high gives NULL. */
size_t jitlens_body_count(const jitlens_process *process);
const jitlens_body *jitlens_body_at(const jitlens_process *process, size_t index);

/*
 * The generated body that holds an address, or else the function of an ELF file that does.
 * `*body` is NULL on failure, here and below.
 */
int jitlens_find(jitlens_process *process, uint64_t address, const jitlens_body **body);

/*
 * The same for a function pointer, which in a runtime is often the address of a stub: its jumps
 * are followed to the body that a call would reach now. The method must have been compiled before
 * the last refresh.
 */
int jitlens_find_callee(jitlens_process *process, uint64_t pointer, const jitlens_body **body);

uint64_t jitlens_body_start(const jitlens_body *body);
size_t jitlens_body_size(const jitlens_body *body);

/* Such as "tier1", "c2" or "turbofan"; "" where it is unknown, as for a function of an ELF file. */
const char *jitlens_body_tier(const jitlens_body *body);

/*
 * The name exactly as the runtime wrote it, and the name that all compilations of the function
 * share. The process chose these bytes: they may hold control characters, or not be UTF-8.
 */
const char *jitlens_body_symbol(const jitlens_body *body);
const char *jitlens_body_function(const jitlens_body *body);

/*
 * Copies the bytes that are at the body's place now; a runtime may have patched or dropped it
 * since the refresh. `capacity` must be at least the body's size.
 */
int jitlens_read(jitlens_process *process, const jitlens_body *body, void *buffer, size_t capacity);

/*
 * Disassembles those bytes in an enum jitlens_syntax. `*text` gets a line "0xADDRESS\tTEXT\n" for
 * each instruction, as UTF-8 that is safe to print, or NULL on failure. It lasts until the next
 * call of this function on the handle, or its close.
 */
int jitlens_disassemble(jitlens_process *process, const jitlens_body *body, int syntax,
			const char **text);

#ifdef __cplusplus
}
#endif

#endif
