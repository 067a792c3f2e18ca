#include "record/large_copies.h"

#include "base/pack.h"
#include "kernel/sampling.h"
#include "record/copy_change.h"

#define REGISTER_BYTES ((size_t)__builtin_popcountll(SAMPLED_REGISTERS) * sizeof(uint64_t))

/* In a buffer, the registers and the bytes of the stack follow it. */
struct copy {
	uint64_t time;
	uint32_t size; /* of the stack */
	bool is_full;
};

struct copies_of_cpu {
	GByteArray *buffer;
	size_t next;	/* the offset of the first copy that no sample has passed */
	size_t fetched; /* the offset of the first copy of the latest fetch */
};

struct large_copies {
	struct ring_set *rings;
	struct copies_of_cpu *cpus; /* in the order of the rings */
	struct intmap by_cpu;
	uint64_t missed;
};

struct large_copies *large_copies_create(struct ring_set *rings)
{
	if (!rings->for_copies[0].control)
		return NULL;

	struct large_copies *copies = g_new0(struct large_copies, 1);

	copies->rings = rings;
	copies->cpus = g_new0(struct copies_of_cpu, rings->count);
	for (size_t i = 0; i < rings->count; i++) {
		copies->cpus[i].buffer = g_byte_array_new();
		intmap_claim(&copies->by_cpu, (uint64_t)rings->for_copies[i].cpu)->pointer =
			&copies->cpus[i];
	}
	return copies;
}

void large_copies_destroy(struct large_copies *copies)
{
	for (size_t i = 0; i < copies->rings->count; i++)
		g_byte_array_unref(copies->cpus[i].buffer);
	intmap_deinit(&copies->by_cpu);
	g_free(copies->cpus);
	g_free(copies);
}

/* The record is laid out as sampling_for_large_copies() asks. */
static void keep_copy(void *context G_GNUC_UNUSED, const uint8_t *record, size_t size,
		      GByteArray *to)
{
	struct cursor fields = cursor_over(record, size);
	uint32_t type = cursor_u32(&fields);

	cursor_u32(&fields); /* the rest of the header */

	struct copy copy = { cursor_u64(&fields) };

	cursor_u64(&fields); /* the period or the CPU */
	if (type != PERF_RECORD_SAMPLE || cursor_u64(&fields) == PERF_SAMPLE_REGS_ABI_NONE)
		return;

	struct cursor registers = cursor_slice(&fields, REGISTER_BYTES);
	struct cursor room = cursor_slice(&fields, cursor_u64(&fields));
	uint64_t valid = cursor_u64(&fields);

	if (fields.overrun || valid > cursor_remaining(&room))
		return;
	copy.size = (uint32_t)valid / 8 * 8;
	copy.is_full = valid == cursor_remaining(&room);
	pack_bytes(to, &copy, sizeof(copy));
	pack_bytes(to, registers.at, REGISTER_BYTES);
	pack_bytes(to, room.at, copy.size);
}

/* A copy can come one fetch before its sample, but no earlier. */
void large_copies_fetch(struct large_copies *copies)
{
	for (size_t i = 0; i < copies->rings->count; i++) {
		struct copies_of_cpu *cpu = &copies->cpus[i];

		g_byte_array_remove_range(cpu->buffer, 0, (guint)MAX(cpu->next, cpu->fetched));
		cpu->next = 0;
		cpu->fetched = cpu->buffer->len;
		ring_drain(&copies->rings->for_copies[i], cpu->buffer, keep_copy, NULL);
	}
}

/* Passes the copies up to a time, and gives the last of them, or NULL. */
static const struct copy *take_until(struct copies_of_cpu *cpu, uint64_t time)
{
	const struct copy *last = NULL;

	while (cpu && cpu->next < cpu->buffer->len) {
		const struct copy *copy = (const struct copy *)(cpu->buffer->data + cpu->next);

		if (copy->time > time)
			break;
		last = copy;
		cpu->next += sizeof(*copy) + REGISTER_BYTES + copy->size;
	}
	return last;
}

size_t large_copies_apply(struct large_copies *copies, const struct perf_record *record,
			  uint8_t *to)
{
	struct perf_sample sample;

	if (record->type != PERF_RECORD_SAMPLE || !perf_sample_parse(record, &sample) ||
	    !takes_small_copies(&sample.event->attr))
		return 0;

	const struct copy *copy =
		take_until(intmap_pointer(&copies->by_cpu, (uint64_t)sample.cpu), sample.time);
	const uint8_t *registers = copy ? (const uint8_t *)(copy + 1) : NULL;

	if (!sample.stack_is_full || !sample.register_abi)
		return 0;
	if (!copy || copy->size < cursor_remaining(&sample.stack) ||
	    memcmp(registers, sample.registers.at, REGISTER_BYTES) != 0 ||
	    memcmp(registers + REGISTER_BYTES, sample.stack.at, cursor_remaining(&sample.stack)) !=
		    0) {
		copies->missed++;
		return 0;
	}
	return sample_change_copy(record, &sample,
				  cursor_over(registers + REGISTER_BYTES, copy->size),
				  copy->is_full, to);
}

uint64_t large_copies_missed(const struct large_copies *copies)
{
	return copies->missed;
}
