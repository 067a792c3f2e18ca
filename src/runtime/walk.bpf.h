/*
 * The part of a walker's eBPF program that is the same for every runtime. A runtime's own part
 * includes it, and defines walk_frames(). The kernel runs the program for each sample, before it
 * writes the sample.
 */
#pragma once

#include "runtime/walk.h"

/* The kernel lets only a program under a licence of this kind read a process's memory. */
char program_license[] SEC("license") = "Dual MIT/GPL";

/* The place of the instruction pointer among the registers that the program is given. */
#ifdef WALK_ON_AARCH64
#define IP_WORD 32
#else
#define IP_WORD 16
#endif

#define KEEP_SAMPLE 1
#define INNER_TURNS 32
#define SEEN_SLOTS (1 << 16)

#define ARRAY(name, kind, value_type, count)  \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, (count)); \
		__type(key, uint32_t);        \
		__type(value, value_type);    \
	} name SEC(".maps")

/* The kernel verifies a function that is not static only once. It can take and give only numbers.
 */
#define WALK_FUNCTION(name, ...) \
	int name(__VA_ARGS__);   \
	__noinline int name(__VA_ARGS__)

/*
 * Defines a function that calls `step` until that gives 0, about `most` times at most. The kernel
 * verifies each turn of a loop, so two nested ones load much faster than a long one.
 */
#define WALK_LOOP(name, step, most)                                              \
	WALK_FUNCTION(name##_inner, void)                                        \
	{                                                                        \
		for (int i = 0; i < INNER_TURNS; i++) {                          \
			if (!step())                                             \
				return false;                                    \
		}                                                                \
		return true;                                                     \
	}                                                                        \
	WALK_INLINE void name(void)                                              \
	{                                                                        \
		for (int i = 0; i < (most) / INNER_TURNS && name##_inner(); i++) \
			continue;                                                \
	}

/* The recorder fills the next three, and sets the size of the fourth. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_WALKED_PROCESSES);
	__type(key, struct walk_key);
	__type(value, struct walk_target);
} targets SEC(".maps");

ARRAY(namespaces, BPF_MAP_TYPE_ARRAY, struct walk_namespace, MOST_WALKED_NAMESPACES);
ARRAY(next_walker, BPF_MAP_TYPE_PROG_ARRAY, uint32_t, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

ARRAY(stacks, BPF_MAP_TYPE_PERCPU_ARRAY, struct walked_stack, 1);
ARRAY(copies, BPF_MAP_TYPE_PERCPU_ARRAY, struct walk_copy, 1);
ARRAY(seen_functions, BPF_MAP_TYPE_ARRAY, uint64_t, SEEN_SLOTS);

/* Adds the frames of the thread that has this id in its own namespace, and sets the state. */
static void walk_frames(const struct walk_target *target, uint32_t own_tid,
			struct walked_stack *stack);

WALK_INLINE void *element(void *array, uint32_t index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* True for a function whose memory has not been sent lately. It now counts as sent. */
WALK_INLINE bool walk_is_first_sight(const struct walked_stack *stack, uint64_t identity)
{
	uint64_t key = walk_hash(identity, stack->header.serial);
	uint64_t *seen = element(&seen_functions, key % SEEN_SLOTS);

	if (!seen || *seen == key)
		return false;
	*seen = key;
	return true;
}

/* Sends the recorder a copy of some memory. */
WALK_FUNCTION(walk_send_copy, uint64_t address, uint64_t wanted)
{
	const struct walked_stack *stack = element(&stacks, 0);
	struct walk_copy *copy = element(&copies, 0);
	uint64_t size = wanted < LARGEST_WALK_COPY ? wanted : LARGEST_WALK_COPY;

	if (!stack || !copy || !walk_read(NULL, address, copy->bytes, size))
		return 0;
	copy->header = stack->header;
	copy->header.kind = WALK_COPY;
	copy->address = address;
	copy->size = size;
	bpf_ringbuf_output(&records, copy, offsetof(struct walk_copy, bytes) + size,
			   BPF_RB_NO_WAKEUP);
	return 0;
}

/* A recorder that is in a container itself knows no pids of the machine's own namespace. */
WALK_INLINE const struct walk_target *find_target(void)
{
	struct walk_key key = { bpf_get_current_pid_tgid() >> 32 };
	const struct walk_target *target = bpf_map_lookup_elem(&targets, &key);

	for (uint32_t i = 0; !target && i < MOST_WALKED_NAMESPACES; i++) {
		const struct walk_namespace *namespace = element(&namespaces, i);
		struct bpf_pidns_info ids;

		if (!namespace || !namespace->inode)
			break;
		if (bpf_get_ns_current_pid_tgid(namespace->device, namespace->inode, &ids,
						sizeof(ids)) == 0) {
			key = (struct walk_key){ ids.tgid, namespace->inode };
			return bpf_map_lookup_elem(&targets, &key);
		}
	}
	return target;
}

int jitlens_walk(uint64_t *registers);

SEC("perf_event") int jitlens_walk(uint64_t *registers)
{
	const struct walk_target *target = find_target();
	struct walked_stack *stack = element(&stacks, 0);
	struct bpf_pidns_info ids;

	if (!target || !stack ||
	    bpf_get_ns_current_pid_tgid(target->namespace.device, target->namespace.inode, &ids,
					sizeof(ids)) != 0) {
		bpf_tail_call(registers, &next_walker, 0);
		return KEEP_SAMPLE;
	}
	stack->header =
		(struct walk_record){ WALK_STACK, bpf_get_smp_processor_id(), target->serial };
	stack->began = bpf_ktime_get_ns();
	stack->ip = registers[IP_WORD];
	stack->count = stack->anchors_are_wrong = 0;
	stack->state = WALK_GOES_ON;
	walk_frames(target, ids.pid, stack);
	stack->ended = bpf_ktime_get_ns();

	uint64_t count = stack->count;

	if (count <= MOST_WALKED)
		bpf_ringbuf_output(&records, stack,
				   offsetof(struct walked_stack, frames) +
					   count * sizeof(struct walked_frame),
				   BPF_RB_NO_WAKEUP);
	return KEEP_SAMPLE;
}
