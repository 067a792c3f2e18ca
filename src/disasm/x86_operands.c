#include "disasm/x86.h"

#include <inttypes.h>

static void write_hex(GString *text, uint64_t value, unsigned bits)
{
	g_string_append_printf(text, "0x%" PRIx64,
			       bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value);
}

static void write_signed(GString *text, int64_t value, const char *plus)
{
	g_string_append(text, value < 0 ? "-" : plus);
	write_hex(text, value < 0 ? -(uint64_t)value : (uint64_t)value, 64);
}

static void write_register(const struct x86_instruction *x86, ZydisRegister reg, GString *text)
{
	g_string_append(text, x86->att ? "%" : "");
	g_string_append(text, ZydisRegisterGetString(reg));
}

/* A SIB byte without an index, where none is needed, is padding: objdump shows a zero register. */
static const char *index_name(const struct x86_instruction *x86, const ZydisDecodedOperand *operand)
{
	const ZydisDecodedInstruction *decoded = &x86->decoded;
	bool needed = operand->mem.base ? decoded->raw.sib.base == 4 : decoded->stack_width == 64;

	if (operand->mem.index)
		return ZydisRegisterGetString(operand->mem.index);
	if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) || (needed && !decoded->raw.sib.scale))
		return NULL;
	return decoded->address_width == 64 ? "riz" : "eiz";
}

static bool write_segment(const struct x86_instruction *x86, const ZydisDecodedOperand *operand,
			  GString *text)
{
	if (!x86_is_string_operation(x86) && !(x86->decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
		return false;
	write_register(x86, operand->mem.segment, text);
	g_string_append_c(text, ':');
	return true;
}

static void write_att_memory(const struct x86_instruction *x86, const ZydisDecodedOperand *operand,
			     GString *text)
{
	const char *index = index_name(x86, operand);

	write_segment(x86, operand, text);
	if (!operand->mem.base && !index) {
		write_hex(text, (uint64_t)operand->mem.disp.value, x86->decoded.address_width);
		return;
	}
	if (operand->mem.disp.has_displacement)
		write_signed(text, operand->mem.disp.value, "");
	g_string_append_c(text, '(');
	if (operand->mem.base)
		write_register(x86, operand->mem.base, text);
	if (index)
		g_string_append_printf(text, ",%%%s,%d", index, 1 << x86->decoded.raw.sib.scale);
	g_string_append_c(text, ')');
}

static const char *size_name(const struct x86_instruction *x86, const ZydisDecodedOperand *operand)
{
	static const char *const names[] = {
		[1] = "BYTE",	[2] = "WORD",	  [4] = "DWORD",    [6] = "FWORD",    [8] = "QWORD",
		[10] = "TBYTE", [16] = "XMMWORD", [32] = "YMMWORD", [64] = "ZMMWORD",
	};
	ZydisInstructionCategory category = x86->decoded.meta.category;
	ZydisMnemonic mnemonic = x86->decoded.mnemonic;

	if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
	    !(x86->decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM || x86_is_string_operation(x86)) ||
	    mnemonic == ZYDIS_MNEMONIC_LDDQU || mnemonic == ZYDIS_MNEMONIC_VLDDQU)
		return NULL;
	if (category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_CLFLUSHOPT ||
	    category == ZYDIS_CATEGORY_CLWB || mnemonic == ZYDIS_MNEMONIC_CLFLUSH)
		return "BYTE";
	if (mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B)
		return "OWORD";
	return operand->size / 8 < G_N_ELEMENTS(names) ? names[operand->size / 8] : NULL;
}

static bool broadcasts(const struct x86_instruction *x86)
{
	return x86->decoded.avx.broadcast.mode && !x86->decoded.avx.broadcast.is_static;
}

static void write_intel_memory(const struct x86_instruction *x86,
			       const ZydisDecodedOperand *operand, GString *text)
{
	const char *index = index_name(x86, operand), *size = size_name(x86, operand);

	if (size)
		g_string_append_printf(text, broadcasts(x86) ? "%s BCST " : "%s PTR ", size);

	bool has_segment = write_segment(x86, operand, text);

	if (!operand->mem.base && !index) {
		g_string_append(text, has_segment ? "" : "ds:");
		write_hex(text, (uint64_t)operand->mem.disp.value, x86->decoded.address_width);
		return;
	}
	g_string_append_c(text, '[');
	if (operand->mem.base)
		write_register(x86, operand->mem.base, text);
	if (index)
		g_string_append_printf(text, "%s%s*%d", operand->mem.base ? "+" : "", index,
				       1 << x86->decoded.raw.sib.scale);
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		write_hex(g_string_append_c(text, '+'), (uint64_t)operand->mem.disp.value, 64);
	else if (operand->mem.disp.has_displacement)
		write_signed(text, operand->mem.disp.value, "+");
	g_string_append_c(text, ']');
}

static void write_immediate(const struct x86_instruction *x86, const ZydisDecodedOperand *operand,
			    GString *text)
{
	if (operand->imm.is_relative) {
		write_hex(text, x86->target, 64);
	} else if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_IMPLICIT) {
		g_string_append_c(text, '1');
	} else {
		g_string_append(text, x86->att ? "$" : "");
		write_hex(text, operand->imm.value.u,
			  operand->imm.is_signed ? x86->decoded.operand_width : operand->size);
	}
}

static void write_register_operand(const struct x86_instruction *x86,
				   const ZydisDecodedOperand *operand, GString *text)
{
	ZydisRegister reg = operand->reg.value;

	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_X87) {
		g_string_append(text, x86->att ? "%st" : "st");
		if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
			g_string_append_printf(text, "(%d)", ZydisRegisterGetId(reg));
	} else if (x86->att && reg == ZYDIS_REGISTER_DX &&
		   (x86->decoded.meta.category == ZYDIS_CATEGORY_IO ||
		    x86->decoded.meta.category == ZYDIS_CATEGORY_IOSTRINGOP)) {
		g_string_append(text, "(%dx)");
	} else {
		write_register(x86, reg, text);
	}
}

static void write_operand(const struct x86_instruction *x86, const ZydisDecodedOperand *operand,
			  GString *text)
{
	if (x86->att && x86->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    x86->decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM && x86->decoded.opcode == 0xff)
		g_string_append_c(text, '*');
	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		write_register_operand(x86, operand, text);
		break;
	case ZYDIS_OPERAND_TYPE_MEMORY:
		(x86->att ? write_att_memory : write_intel_memory)(x86, operand, text);
		if (x86->att && broadcasts(x86))
			g_string_append_printf(text, "{1to%d}",
					       x86->decoded.avx.vector_length /
						       MAX(operand->size, 1));
		break;
	case ZYDIS_OPERAND_TYPE_POINTER:
		g_string_append_printf(text, x86->att ? "$0x%x,$0x%x" : "0x%x:0x%x",
				       operand->ptr.segment, operand->ptr.offset);
		break;
	default:
		write_immediate(x86, operand, text);
	}
}

static void write_mask(const struct x86_instruction *x86, GString *text)
{
	if (x86->decoded.avx.mask.reg <= ZYDIS_REGISTER_K0)
		return;
	write_register(x86, x86->decoded.avx.mask.reg, g_string_append_c(text, '{'));
	g_string_append(text, x86->decoded.raw.evex.z ? "}{z}" : "}");
}

/* It goes with the last operand that is not an immediate. */
static const char *rounding_at(const struct x86_instruction *x86, unsigned index)
{
	static const char *const modes[] = { "{sae}", "{rn-sae}", "{rd-sae}", "{ru-sae}",
					     "{rz-sae}" };
	unsigned last = x86->shown_count - 1;

	last -= x86->shown[last]->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	if (index != last || (!x86->decoded.avx.has_sae && !x86->decoded.avx.rounding.mode))
		return NULL;
	return modes[x86->decoded.avx.rounding.mode];
}

void x86_write_operands(const struct x86_instruction *x86, GString *text)
{
	bool reversed = x86->att && x86->decoded.mnemonic != ZYDIS_MNEMONIC_ENTER;

	for (unsigned i = 0; i < x86->shown_count; i++) {
		unsigned index = reversed ? x86->shown_count - 1 - i : i;
		const char *rounding = rounding_at(x86, index);

		if (i)
			g_string_append_c(text, ',');
		if (rounding && x86->att)
			g_string_append_printf(text, "%s,", rounding);
		write_operand(x86, x86->shown[index], text);
		if (index == 0)
			write_mask(x86, text);
		if (rounding && !x86->att)
			g_string_append(text, rounding);
	}
}
