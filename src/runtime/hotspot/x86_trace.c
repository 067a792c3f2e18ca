#include "runtime/hotspot/x86_trace.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>
#include <glib.h>

enum {
	LONGEST_SEARCH = 20000,
	MOST_PATHS = 512,
	NEW_BASES = BASE_UNKNOWN - X86_REGISTER_COUNT,
};

static const struct symbolic unknown = { BASE_UNKNOWN };

static bool is_address(struct symbolic value)
{
	return value.base != BASE_UNKNOWN && !value.loaded;
}

static bool is_same(struct symbolic a, struct symbolic b)
{
	return a.base != BASE_UNKNOWN && a.base == b.base && a.loaded == b.loaded &&
	       a.offset == b.offset;
}

struct trace trace_begin(size_t at)
{
	struct trace trace = { at };

	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		trace.registers[i].base = (uint8_t)i;
	return trace;
}

struct symbolic trace_load(const struct trace *trace, struct symbolic address)
{
	for (size_t i = 0; i < trace->slot_count; i++) {
		if (is_same(trace->slots[i].address, address))
			return trace->slots[i].content;
	}
	if (address.loaded || address.offset < 0 || (address.base != RSP && address.base != RBP))
		return unknown;
	return (struct symbolic){ address.base, true, address.offset };
}

/* A store to an unknown address is taken to miss the stack. Only what a rule may need is kept. */
static void store(struct trace *trace, struct symbolic address, struct symbolic content)
{
	/* Code that has realigned the stack may keep its only way back in a slot. */
	bool matters = content.loaded || content.base == RBP || content.base == R13 ||
		       (content.base == RSP && address.base >= X86_REGISTER_COUNT);

	for (size_t i = 0; i < trace->slot_count; i++) {
		if (is_same(trace->slots[i].address, address)) {
			trace->slots[i].content = content;
			return;
		}
	}
	if (matters && is_address(address) && trace->slot_count < TRACE_SLOTS)
		trace->slots[trace->slot_count++] = (struct trace_slot){ address, content };
}

struct symbolic trace_follow(struct trace *trace, struct symbolic address)
{
	struct symbolic content = trace_load(trace, address);

	store(trace, address, content);
	return content;
}

static void set_register(struct trace *trace, unsigned number, struct symbolic value)
{
	if (number == RSP && !is_address(value))
		value = (struct symbolic){ X86_REGISTER_COUNT + trace->new_bases++ % NEW_BASES };
	if (number < X86_REGISTER_COUNT)
		trace->registers[number] = value;
	for (size_t i = 0; number == RSP && i < trace->slot_count; i++) {
		struct trace_slot *slot = &trace->slots[i];

		if (slot->address.base == value.base && slot->address.offset < value.offset)
			slot->content = unknown;
	}
}

static void push(struct trace *trace, struct symbolic value)
{
	set_register(trace, RSP, symbolic_plus(trace->registers[RSP], -WORD));
	store(trace, trace->registers[RSP], value);
}

static struct symbolic pop(struct trace *trace)
{
	struct symbolic value = trace_load(trace, trace->registers[RSP]);

	set_register(trace, RSP, symbolic_plus(trace->registers[RSP], WORD));
	return value;
}

/* Gives X86_REGISTER_COUNT for any but a general register or a part of one. */
static unsigned number_of(ZydisRegister name)
{
	static const uint8_t first_eight[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
	unsigned index = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
			 ZYDIS_REGISTER_RAX;

	return index < G_N_ELEMENTS(first_eight) ? first_eight[index]
						 : MIN(index, X86_REGISTER_COUNT);
}

static struct symbolic address_of(const struct trace *trace, const ZydisDecodedOperand *operand)
{
	unsigned base = number_of(operand->mem.base);

	if (base == X86_REGISTER_COUNT || operand->mem.index)
		return unknown;
	return symbolic_plus(trace->registers[base], operand->mem.disp.value);
}

static struct symbolic read_operand(const struct trace *trace, const ZydisDecodedOperand *operand)
{
	if (operand->size != WORD * 8)
		return unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return trace_load(trace, address_of(trace, operand));

	unsigned number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				  ? number_of(operand->reg.value)
				  : X86_REGISTER_COUNT;

	return number < X86_REGISTER_COUNT ? trace->registers[number] : unknown;
}

static void write_operand(struct trace *trace, const ZydisDecodedOperand *operand,
			  struct symbolic value)
{
	if (operand->size != WORD * 8)
		value = unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		store(trace, address_of(trace, operand), value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		set_register(trace, number_of(operand->reg.value), value);
}

static struct symbolic result_of(const struct trace *trace, ZydisMnemonic mnemonic,
				 const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return read_operand(trace, from);
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return address_of(trace, from);
	if (from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return unknown;

	struct symbolic old = read_operand(trace, to);
	int64_t amount = (int32_t)from->imm.value.s;

	if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)
		return symbolic_plus(old, mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount);
	if (mnemonic == ZYDIS_MNEMONIC_AND && amount == -16 && trace->is_aligned && old.base == RSP)
		return symbolic_plus(old, -(int64_t)(((uint32_t)old.offset + WORD) % 16));
	return unknown;
}

static void move_data(struct trace *trace, const ZydisDecodedInstruction *decoded,
		      const ZydisDecodedOperand *operands)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(trace,
		     decoded->operand_count_visible ? read_operand(trace, operands) : unknown);
		return;
	case ZYDIS_MNEMONIC_POP:
		write_operand(trace, operands, pop(trace));
		return;
	case ZYDIS_MNEMONIC_POPFQ:
		pop(trace);
		return;
	case ZYDIS_MNEMONIC_LEAVE:
		set_register(trace, RSP, trace->registers[RBP]);
		set_register(trace, RBP, pop(trace));
		return;
	default:
		for (size_t i = 0; i < decoded->operand_count; i++) {
			if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(trace, &operands[i],
					      i || decoded->operand_count_visible != 2
						      ? unknown
						      : result_of(trace, decoded->mnemonic,
								  operands, operands + 1));
		}
	}
}

static enum flow_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return decoded->raw.imm[0].is_relative ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_INTERRUPT:
		return FLOW_TRAP;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_HLT ||
				       decoded->mnemonic == ZYDIS_MNEMONIC_UD0 ||
				       decoded->mnemonic == ZYDIS_MNEMONIC_UD2
			       ? FLOW_TRAP
			       : FLOW_ON;
	}
}

struct flow trace_step(struct trace *trace, const struct bare_code *code)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (trace->at >= code->size ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->bytes + trace->at,
						 code->size - trace->at, &decoded, operands))) {
		trace->at++;
		return (struct flow){ FLOW_TRAP };
	}
	trace->at += decoded.length;

	struct flow flow = { kind_of(&decoded),
			     decoded.raw.imm[0].is_relative
				     ? trace->at + (size_t)decoded.raw.imm[0].value.s
				     : SIZE_MAX,
			     decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE,
			     decoded.meta.isa_ext == ZYDIS_ISA_EXT_X87 };

	if (flow.kind == FLOW_ON)
		move_data(trace, &decoded, operands);
	/* Code that calls the next instruction only wants its own address. */
	if (flow.kind == FLOW_CALL && flow.target == trace->at) {
		push(trace, unknown);
		flow.kind = FLOW_ON;
	}
	for (unsigned i = RAX; flow.kind == FLOW_CALL && i <= R11; i++) {
		if (i != RBX && i != RBP && i != RSP)
			trace->registers[i] = unknown;
	}
	return flow;
}

/* The paths that are still to be followed, and a bit for each instruction that one has come to. */
struct paths {
	GArray *waiting;
	uint8_t *seen;
	size_t steps;
};

static bool visit(struct paths *paths, size_t at)
{
	bool is_new = !(paths->seen[at / 8] >> at % 8 & 1);

	paths->seen[at / 8] |= 1 << at % 8;
	return is_new && ++paths->steps < LONGEST_SEARCH;
}

/*
 * Follows one path, and notes where others leave it. `*after` is where its last instruction ends.
 */
static bool follow(struct trace *trace, const struct bare_code *code, struct trace_search search,
		   struct paths *paths, size_t *after)
{
	while (trace->at < code->size && !(search.is_beyond && search.is_beyond(trace))) {
		if (trace->at == code->at)
			return true;
		if (!visit(paths, trace->at))
			return false;

		struct flow flow = trace_step(trace, code);

		*after = MAX(*after, trace->at);
		if ((flow.kind == FLOW_BRANCH || flow.kind == FLOW_CALL) &&
		    flow.target < code->size && paths->waiting->len < MOST_PATHS) {
			struct trace other = *trace;

			other.at = flow.target;
			if (flow.kind == FLOW_CALL)
				push(&other, unknown);
			g_array_append_val(paths->waiting, other);
		}
		if (flow.kind == FLOW_JUMP)
			trace->at = flow.target;
		else if (flow.kind > FLOW_JUMP)
			return false;
	}
	/* A stub may end with a call. */
	return trace->at == code->at && trace->at == code->size;
}

bool trace_reach(struct trace *trace, const struct bare_code *code, struct trace_search search)
{
	g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(struct trace));
	g_autofree uint8_t *seen = g_malloc0(code->size / 8 + 1);
	struct paths paths = { waiting, seen };
	const struct trace entry = *trace;

	for (size_t start = entry.at, next_entry = 0;;) {
		size_t after = 0;

		if (follow(trace, code, search, &paths, &after))
			return true;
		if (after > start && after <= code->at)
			next_entry = MAX(next_entry, after);
		if (waiting->len) {
			*trace = g_array_index(waiting, struct trace, waiting->len - 1);
			g_array_set_size(waiting, waiting->len - 1);
		} else if (search.has_more_entries && next_entry > start) {
			*trace = entry;
			trace->at = start = next_entry;
		} else {
			return false;
		}
	}
}

/* Finds a register from which a value can be computed. A caller has only the first two. */
static bool in_register(const struct trace *trace, struct symbolic value, bool interrupted,
			struct recovery *recovery)
{
	for (unsigned i = 0; i < (interrupted ? X86_REGISTER_COUNT : 2); i++) {
		uint8_t number = (RBP + i) % X86_REGISTER_COUNT;
		struct symbolic held = trace->registers[number];
		int64_t offset = (int64_t)value.offset - held.offset;

		if (value.base == BASE_UNKNOWN || held.base != value.base ||
		    held.loaded != value.loaded ||
		    (value.loaded ? offset != 0 : offset != (int32_t)offset))
			continue;
		recovery->base = number;
		recovery->offset = (int32_t)offset;
		return true;
	}
	return false;
}

static bool in_slot(const struct trace *trace, struct symbolic value, bool interrupted,
		    struct recovery *recovery)
{
	for (size_t i = 0; i < trace->slot_count; i++) {
		if (is_same(trace->slots[i].content, value) &&
		    in_register(trace, trace->slots[i].address, interrupted, recovery))
			return recovery->load = true;
	}
	return false;
}

/* Finds a slot with a pointer from which an address can be computed. */
static bool from_saved_pointer(const struct trace *trace, struct symbolic address, bool interrupted,
			       struct recovery *recovery, struct arena *arena)
{
	for (size_t i = 0; is_address(address) && i < trace->slot_count; i++) {
		const struct trace_slot *slot = &trace->slots[i];
		int64_t offset = (int64_t)address.offset - slot->content.offset;
		struct recovery place;

		if (slot->content.base != address.base || slot->content.loaded ||
		    offset != (int32_t)offset ||
		    !in_register(trace, slot->address, interrupted, &place))
			continue;

		const Dwarf_Op load[] = {
			{ DW_OP_bregx, place.base, (Dwarf_Word)(int64_t)place.offset },
			{ DW_OP_deref },
		};

		*recovery =
			(struct recovery){ recovery->target, .operation_count = G_N_ELEMENTS(load),
					   .offset = (int32_t)offset,
					   .operations = memcpy(arena_alloc(arena, sizeof(load)),
								load, sizeof(load)) };
		return true;
	}
	return false;
}

static bool in_slot_behind_pointer(const struct trace *trace, struct symbolic value,
				   bool interrupted, struct recovery *recovery, struct arena *arena)
{
	for (size_t i = 0; i < trace->slot_count; i++) {
		if (is_same(trace->slots[i].content, value) &&
		    from_saved_pointer(trace, trace->slots[i].address, interrupted, recovery,
				       arena))
			return recovery->load = true;
	}
	return false;
}

/*
 * A slot is preferred: the trace has been through each loop only once, and loops change registers.
 */
static bool find(const struct trace *trace, struct symbolic value, bool interrupted,
		 struct recovery *recovery, struct arena *arena)
{
	return in_slot(trace, value, interrupted, recovery) ||
	       in_register(trace, value, interrupted, recovery) ||
	       in_slot_behind_pointer(trace, value, interrupted, recovery, arena) ||
	       from_saved_pointer(trace, value, interrupted, recovery, arena);
}

const struct rule *trace_rule(const struct trace *trace, struct traced_caller caller,
			      bool interrupted, struct arena *arena)
{
	struct recovery sp = { REGISTER_CFA }, pc = { REGISTER_PC }, fp = { RBP, REGISTER_COUNT };

	if (!find(trace, caller.pc, interrupted, &pc, arena))
		return NULL;
	/*
	 * Only code that the interpreter calls loses the stack pointer or pops past it. The
	 * interpreter's frame is found by the frame pointer, so a nearby value will do.
	 */
	if (!find(trace, caller.sp, interrupted, &sp, arena)) {
		sp = pc.load ? pc : (struct recovery){ .base = RSP };
		sp.target = REGISTER_CFA;
		sp.load = false;
		if (pc.load)
			sp.offset = symbolic_plus((struct symbolic){ .offset = pc.offset }, WORD)
					    .offset;
	}
	if (sp.base == RSP && !sp.load)
		sp.offset = MAX(sp.offset, 0);
	find(trace, caller.fp, interrupted, &fp, arena);
	if (fp.base == RBP && !fp.load && !fp.offset)
		return rule_guess(arena, NULL, sp, pc);
	return rule_guess(arena, NULL, sp, pc, fp);
}
