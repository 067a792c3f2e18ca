#include "record/kernel_walker.h"

#include "base/intmap.h"
#include "base/pack.h"
#include "process/status.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The machine's own pid namespace always has this inode. */
#define FIRST_NAMESPACE 0xeffffffc

/* A sample gets its time just before the program runs, or on older kernels just after. */
#define SAMPLE_DELAY (100 * MICROSECOND)

enum {
	RING_SIZE_PER_CPU = 4 << 20,
	LARGEST_RING = 64 << 20,
	/* More can wait only if the recorder has fallen behind, and it then sheds their samples. */
	MOST_WAITING_BYTES = 256 << 20,
};

/* What has come from one CPU. */
struct arrivals {
	GQueue stacks;
	GByteArray
		*copies; /* since its last stack: for each, the address, the size and the bytes */
};

struct kernel_walker {
	struct bpf_object *object;
	struct ring_buffer *ring;
	sent_stack_handler *handler;
	void *context;
	bool knows_all_pids;
	struct walk_namespace namespaces[MOST_WALKED_NAMESPACES];
	struct intmap cpus; /* to struct arrivals */
	size_t waiting_bytes;
	uint64_t receiving_until;
};

static int map_named(const struct kernel_walker *walker, const char *name)
{
	return bpf_object__find_map_fd_by_name(walker->object, name);
}

static size_t size_of(const struct sent_stack *stack)
{
	return sizeof(*stack) + stack->count * sizeof(struct walked_frame);
}

static struct arrivals *arrivals_of(struct kernel_walker *walker, unsigned cpu)
{
	struct intmap_slot *slot = intmap_claim(&walker->cpus, cpu);

	if (!slot->pointer)
		slot->pointer = g_memdup2(&(struct arrivals){ .copies = g_byte_array_new() },
					  sizeof(struct arrivals));
	return slot->pointer;
}

static void receive_stack(struct kernel_walker *walker, struct arrivals *arrivals,
			  const struct walked_stack *walked)
{
	size_t frames_size = walked->count * sizeof(struct walked_frame);
	struct sent_stack *stack = g_malloc(sizeof(*stack) + frames_size);

	*stack = (struct sent_stack){ walked->header.serial, walked->began,
				      walked->ended,	     walked->ip,
				      walked->state,	     walked->anchors_are_wrong,
				      walked->count };
	memcpy(stack->frames, walked->frames, frames_size);
	walker->handler(walker->context, stack,
			cursor_over(arrivals->copies->data, arrivals->copies->len));
	g_byte_array_set_size(arrivals->copies, 0);
	if (walker->waiting_bytes > MOST_WAITING_BYTES) {
		g_free(stack);
		return;
	}
	walker->waiting_bytes += size_of(stack);
	g_queue_push_tail(&arrivals->stacks, stack);
}

/* A negative result ends the reading of the ring, which a busy machine would fill for ever. */
static int receive(void *context, void *data, size_t size G_GNUC_UNUSED)
{
	struct kernel_walker *walker = context;
	const struct walk_record *record = data;
	struct arrivals *arrivals = arrivals_of(walker, record->cpu);

	if (record->kind == WALK_COPY) {
		const struct walk_copy *copy = data;

		pack_u64(arrivals->copies, copy->address);
		pack_u64(arrivals->copies, copy->size);
		pack_bytes(arrivals->copies, copy->bytes, copy->size);
		return 0;
	}

	const struct walked_stack *stack = data;

	receive_stack(walker, arrivals, stack);
	return stack->began > walker->receiving_until ? -1 : 0;
}

static bool read_namespace(pid_t pid, struct walk_namespace *namespace)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", pid);
	struct stat status;

	if (stat(path, &status) < 0)
		return false;
	*namespace = (struct walk_namespace){
		(uint64_t)major(status.st_dev) << 20 | minor(status.st_dev), status.st_ino
	};
	return true;
}

static bool load(struct kernel_walker *walker, const struct frame_walker *kind, GError **error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "jitlens");
	uint32_t ring_size = RING_SIZE_PER_CPU;

	while (ring_size < MIN((uint64_t)RING_SIZE_PER_CPU * g_get_num_processors(), LARGEST_RING))
		ring_size *= 2;
	libbpf_set_print(NULL);
	walker->object = bpf_object__open_mem(kind->program, *kind->program_size, &options);
	if (walker->object &&
	    bpf_map__set_max_entries(bpf_object__find_map_by_name(walker->object, "records"),
				     ring_size) == 0 &&
	    bpf_object__load(walker->object) == 0)
		walker->ring =
			ring_buffer__new(map_named(walker, "records"), receive, walker, NULL);
	return walker->ring ||
	       fail_errno(error, "the kernel refuses our eBPF program, which needs Linux 5.10");
}

struct kernel_walker *kernel_walker_create(const struct frame_walker *kind,
					   struct sample_hook *hook, sent_stack_handler *handler,
					   void *context, GError **error)
{
	struct kernel_walker *walker = g_new0(struct kernel_walker, 1);
	struct walk_namespace own;

	walker->handler = handler;
	walker->context = context;
	walker->knows_all_pids = read_namespace(getpid(), &own) && own.inode == FIRST_NAMESPACE;
	if (load(walker, kind, error) &&
	    sample_hook_add(hook, bpf_program__fd(bpf_object__next_program(walker->object, NULL)),
			    map_named(walker, "next_walker"), error))
		return walker;
	kernel_walker_destroy(walker);
	return NULL;
}

void kernel_walker_destroy(struct kernel_walker *walker)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&walker->cpus, slot));) {
		g_autofree struct arrivals *arrivals = slot->pointer;

		g_queue_clear_full(&arrivals->stacks, g_free);
		g_byte_array_unref(arrivals->copies);
	}
	intmap_deinit(&walker->cpus);
	ring_buffer__free(walker->ring);
	bpf_object__close(walker->object);
	g_free(walker);
}

static bool add_namespace(struct kernel_walker *walker, struct walk_namespace namespace)
{
	for (uint32_t i = 0; i < MOST_WALKED_NAMESPACES; i++) {
		if (walker->namespaces[i].inode == namespace.inode)
			return true;
		if (!walker->namespaces[i].inode) {
			walker->namespaces[i] = namespace;
			return bpf_map_update_elem(map_named(walker, "namespaces"), &i, &namespace,
						   BPF_ANY) == 0;
		}
	}
	return false;
}

bool kernel_walker_add(struct kernel_walker *walker, pid_t pid, uint32_t serial,
		       const struct interpreter *interpreter, struct walk_key *key)
{
	struct walk_target target = { .serial = serial };

	memcpy(target.layout, interpreter->layout, sizeof(target.layout));
	if (!read_namespace(pid, &target.namespace))
		return false;
	*key = walker->knows_all_pids ? (struct walk_key){ (uint32_t)pid }
				      : (struct walk_key){ (uint32_t)thread_own_id(pid),
							   (uint32_t)target.namespace.inode };
	return (walker->knows_all_pids || add_namespace(walker, target.namespace)) &&
	       bpf_map_update_elem(map_named(walker, "targets"), key, &target, BPF_ANY) == 0;
}

void kernel_walker_remove(struct kernel_walker *walker, struct walk_key key)
{
	bpf_map_delete_elem(map_named(walker, "targets"), &key);
}

void kernel_walker_receive(struct kernel_walker *walker, uint64_t now)
{
	walker->receiving_until = now;
	ring_buffer__consume(walker->ring);
}

/* How far a time is from the run of the program. */
static uint64_t distance(const struct sent_stack *stack, uint64_t time)
{
	return time < stack->began ? stack->began - time : time - MIN(time, stack->ended);
}

/* Stacks are left over where their samples were lost, and a later one may be nearer to the time. */
static bool is_left_over(GQueue *stacks, uint64_t time)
{
	const struct sent_stack *first = g_queue_peek_head(stacks);
	const struct sent_stack *second = g_queue_peek_nth(stacks, 1);

	return first && first->ended < time &&
	       (distance(first, time) > SAMPLE_DELAY ||
		(second && distance(second, time) < distance(first, time)));
}

static struct sent_stack *pop(struct kernel_walker *walker, GQueue *stacks)
{
	struct sent_stack *stack = g_queue_pop_head(stacks);

	walker->waiting_bytes -= size_of(stack);
	return stack;
}

struct sent_stack *kernel_walker_take(struct kernel_walker *walker, int cpu, uint64_t time,
				      uint64_t ip)
{
	GQueue *stacks = &arrivals_of(walker, (unsigned)cpu)->stacks;

	while (is_left_over(stacks, time))
		g_free(pop(walker, stacks));

	const struct sent_stack *first = g_queue_peek_head(stacks);

	return first && first->ip == ip && distance(first, time) <= SAMPLE_DELAY
		       ? pop(walker, stacks)
		       : NULL;
}

size_t sent_copies_read(struct cursor copies, uint64_t address, void *buffer, size_t size)
{
	while (cursor_remaining(&copies)) {
		uint64_t offset = address - cursor_u64(&copies);
		struct cursor bytes = cursor_slice(&copies, cursor_u64(&copies));

		if (offset < cursor_remaining(&bytes)) {
			size = MIN(size, cursor_remaining(&bytes) - offset);
			memcpy(buffer, bytes.at + offset, size);
			return size;
		}
	}
	return 0;
}
