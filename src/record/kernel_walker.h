/* One runtime's eBPF program in the kernel: the processes that it walks, and what it sends. */
#pragma once

#include "base/cursor.h"
#include "kernel/sample_hook.h"
#include "runtime/walker.h"

/* The frames of one sample, as the program has sent them. */
struct sent_stack {
	uint32_t serial;
	uint64_t began;
	uint64_t ended;
	uint64_t ip;
	enum walk_state state;
	bool anchors_are_wrong;
	size_t count;
	struct walked_frame frames[];
};

/*
 * Is shown each stack as it arrives, and may change its frames. `copies` lasts for the call, and is
 * for sent_copies_read().
 */
typedef void sent_stack_handler(void *context, struct sent_stack *stack, struct cursor copies);

struct kernel_walker;

struct kernel_walker *kernel_walker_create(const struct frame_walker *kind,
					   struct sample_hook *hook, sent_stack_handler *handler,
					   void *context, GError **error);
void kernel_walker_destroy(struct kernel_walker *walker);

/* Starts on a process, and sets the key by which it is removed. False where there is no room. */
bool kernel_walker_add(struct kernel_walker *walker, pid_t pid, uint32_t serial,
		       const struct interpreter *interpreter, struct walk_key *key);
void kernel_walker_remove(struct kernel_walker *walker, struct walk_key key);

/*
 * Takes what has been sent until now, on the kernel's monotonic clock. That includes the stack of
 * every sample that has been drained.
 */
void kernel_walker_receive(struct kernel_walker *walker, uint64_t now);

/*
 * The stack of a sample, for g_free(); or NULL. The time is on that clock, and must rise for each
 * CPU.
 */
struct sent_stack *kernel_walker_take(struct kernel_walker *walker, int cpu, uint64_t time,
				      uint64_t ip);

/* Gives the number of bytes that the copies have from this address on, up to `size`. */
size_t sent_copies_read(struct cursor copies, uint64_t address, void *buffer, size_t size);
