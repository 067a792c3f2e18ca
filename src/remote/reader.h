/*
 * The reader of one running process's memory, which its runtimes, the copier and the unwinder
 * share. It works in turns. Each turn has a budget, and keeps the pages that it has read, so that
 * following pointers through neighbouring structures takes few system calls.
 */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "remote/budget.h"

#include <sys/types.h>

struct remote_reader;

/* Stands in for a process. It gives the number of bytes read, which is short where memory ends. */
typedef size_t remote_source(void *context, uint64_t address, void *buffer, size_t size);

/* Nothing can be read before the first turn. */
struct remote_reader *remote_reader_create(pid_t pid);

/* Reads from an image of a process, within the same budgets. It needs no cache, and has none. */
struct remote_reader *remote_reader_create_over(remote_source *source, void *context);

void remote_reader_destroy(struct remote_reader *reader);
DEFINE_SCOPED(remote_reader, remote_reader_destroy)

pid_t remote_pid(const struct remote_reader *reader);

/* Starts a turn, with an empty cache. */
void remote_begin_turn(struct remote_reader *reader, struct budget budget);

/* What is left of the turn's budget. */
const struct budget *remote_budget(const struct remote_reader *reader);

/*
 * Whether the turn's budget is overdrawn, so that reads fail until the next turn. Such a
 * failure says nothing about the process, so nothing that was concluded from it may be kept.
 */
bool remote_is_cut_off(const struct remote_reader *reader);

/*
 * Empties the cache, so that later reads see the memory as it is from now on. Call it before
 * reading something a second time to check that it has not changed.
 */
void remote_refresh(struct remote_reader *reader);

/*
 * Gives the number of bytes read. That is short where the range runs into a guard page or the end
 * of a mapping, and errno then says why: as for process_read_some(), or ETIME when cut off.
 */
size_t remote_read_some(struct remote_reader *reader, uint64_t address, void *buffer, size_t size);

static inline bool remote_read(struct remote_reader *reader, uint64_t address, void *buffer,
			       size_t size)
{
	return remote_read_some(reader, address, buffer, size) == size;
}

/* The 64-bit word at an address, or 0 where the address is null or cannot be read. */
uint64_t remote_word(struct remote_reader *reader, uint64_t address);
