#include "disasm/x86.h"

#include <string.h>

#define M(name) ZYDIS_MNEMONIC_##name

/* Where objdump's name is not Zydis's: in both syntaxes, then in AT&T's alone. */
static const struct {
	ZydisMnemonic mnemonic;
	const char *intel;
	const char *att;
} renamed[] = {
	{ M(CBW), NULL, "cbtw" }, { M(CWDE), NULL, "cwtl" }, { M(CDQE), NULL, "cltq" },
	{ M(CWD), NULL, "cwtd" }, { M(CDQ), NULL, "cltd" },  { M(CQO), NULL, "cqto" },
	{ M(PUSHFQ), "pushf" },	  { M(POPFQ), "popf" },	     { M(PUSHFD), "pushf" },
	{ M(POPFD), "popf" },	  { M(PUSHAD), "pusha" },    { M(POPAD), "popa" },
	{ M(IRETD), "iret" },
};

static const char *const conditions[] = { "o", "no", "b", "ae", "e", "ne", "be", "a",
					  "s", "ns", "p", "np", "l", "ge", "le", "g" };

static const char *const float_predicates[] = {
	"eq",	 "lt",	   "le",     "unord",	 "neq",	   "nlt",    "nle",    "ord",
	"eq_uq", "nge",	   "ngt",    "false",	 "neq_oq", "ge",     "gt",     "true",
	"eq_os", "lt_oq",  "le_oq",  "unord_s",	 "neq_us", "nlt_uq", "nle_uq", "ord_s",
	"eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us",
};

static char size_suffix(unsigned bits)
{
	return bits == 8 ? 'b' : bits == 16 ? 'w' : bits == 32 ? 'l' : 'q';
}

static bool is_legacy(const struct x86_instruction *x86, ZydisOpcodeMap map)
{
	return x86->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       x86->decoded.opcode_map == map;
}

/* 66 90, the two-byte nop. */
static bool is_wide_nop(const struct x86_instruction *x86)
{
	return x86->decoded.mnemonic == M(NOP) && x86->decoded.opcode == 0x90 &&
	       x86->decoded.operand_width == 16;
}

static const char *segment_prefix(const struct x86_instruction *x86, uint8_t prefix)
{
	ZyanU64 attributes = x86->decoded.attributes;

	if (prefix == 0x3e && attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
		return "notrack";
	if (attributes & ZYDIS_ATTRIB_HAS_SEGMENT && x86_memory(x86))
		return NULL;
	if (prefix >= 0x64)
		return prefix == 0x64 ? "fs" : "gs";
	return (const char *[]){ "es", "cs", "ss", "ds" }[prefix >> 3 & 3];
}

static bool uses_size_prefix(const struct x86_instruction *x86, unsigned index)
{
	for (unsigned i = index + 1; i < x86->decoded.raw.prefix_count; i++) {
		if (x86->decoded.raw.prefixes[i].value == 0x66)
			return false;
	}
	return x86->decoded.operand_width == 16;
}

/* NULL for a prefix that shows in the operands or belongs to the opcode. */
static const char *prefix_name(const struct x86_instruction *x86, unsigned index)
{
	const ZydisDecodedInstruction *decoded = &x86->decoded;
	uint8_t prefix = decoded->raw.prefixes[index].value;

	if (decoded->raw.prefixes[index].type == ZYDIS_PREFIX_TYPE_MANDATORY &&
	    !x86_is_string_operation(x86))
		return NULL;
	switch (prefix) {
	case 0xf0:
		return "lock";
	case 0xf2:
		if (decoded->attributes & ZYDIS_ATTRIB_HAS_XACQUIRE)
			return "xacquire";
		return decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ? "bnd" : "repnz";
	case 0xf3:
		if (decoded->attributes & ZYDIS_ATTRIB_HAS_XRELEASE)
			return "xrelease";
		return decoded->attributes & ZYDIS_ATTRIB_HAS_REP ? "rep" : "repz";
	case 0x66:
		return uses_size_prefix(x86, index) ? NULL : "data16";
	case 0x67:
		if (x86_memory(x86) || decoded->opcode == 0xe3)
			return NULL;
		return decoded->stack_width == 64 ? "addr32" : "addr16";
	default:
		return (prefix & 0xf0) == 0x40 ? NULL : segment_prefix(x86, prefix);
	}
}

/* A REX prefix that changes nothing is padding, which linkers and JITs leave before branches. */
static void write_idle_rex(const struct x86_instruction *x86, GString *text)
{
	const ZydisDecodedInstruction *decoded = &x86->decoded;
	ZydisInstructionCategory category = decoded->meta.category;

	if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_REX) || !decoded->raw.rex.W ||
	    decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE &&
	     category != ZYDIS_CATEGORY_PUSH && category != ZYDIS_CATEGORY_POP))
		return;
	g_string_append_printf(text, "rex.W%s%s%s ", decoded->raw.rex.R ? "R" : "",
			       decoded->raw.rex.X ? "X" : "", decoded->raw.rex.B ? "B" : "");
}

static void write_prefixes(const struct x86_instruction *x86, GString *text)
{
	for (unsigned i = 0; i < x86->decoded.raw.prefix_count; i++) {
		const char *name = prefix_name(x86, i);

		if (name)
			g_string_append_c(g_string_append(text, name), ' ');
	}
	write_idle_rex(x86, text);
}

static bool write_conditional(const struct x86_instruction *x86, GString *text)
{
	unsigned row = x86->decoded.opcode >> 4;
	bool escaped = is_legacy(x86, ZYDIS_OPCODE_MAP_0F);

	if (escaped ? row == 8 : row == 7 && is_legacy(x86, ZYDIS_OPCODE_MAP_DEFAULT))
		g_string_append(text, "j");
	else if (escaped && (row == 4 || row == 9))
		g_string_append(text, row == 4 ? "cmov" : "set");
	else
		return false;
	g_string_append(text, conditions[x86->decoded.opcode & 15]);
	return true;
}

/* cmpsd $1 is cmpltsd, and so on. */
static bool write_predicate(struct x86_instruction *x86, const char *name, GString *text)
{
	const ZydisDecodedOperand *last = x86->shown[x86->shown_count - 1];
	uint64_t value = last->imm.value.u;
	size_t vex = name[0] == 'v';
	int opcode = x86->decoded.opcode;

	if (last->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return false;
	if (opcode == 0xc2 && g_str_has_prefix(name + vex, "cmp") && value < (vex ? 32 : 8))
		g_string_append_printf(text, "%scmp%s%s", vex ? "v" : "", float_predicates[value],
				       name + vex + strlen("cmp"));
	else if (opcode < 0x40 && g_str_has_prefix(name, "vpcmp") && value < 7 && value != 3)
		g_string_append_printf(text, "vpcmp%s%s", float_predicates[value],
				       name + strlen("vpcmp"));
	else if (strcmp(name + vex, "pclmulqdq") == 0 && !(value & ~UINT64_C(0x11)))
		g_string_append_printf(text, "%spclmul%cq%cqdq", vex ? "v" : "",
				       value & 1 ? 'h' : 'l', value & 16 ? 'h' : 'l');
	else
		return false;
	x86->shown_count--;
	return true;
}

static void write_x87(const struct x86_instruction *x86, const char *name, GString *text)
{
	const ZydisDecodedOperand *memory = x86_memory(x86);
	bool waiting_form = x86->waits && name[1] == 'n' && name[2] != 'o';
	unsigned opcode = x86->decoded.opcode;

	if (x86->att && !memory && (opcode == 0xdc || opcode == 0xde) &&
	    x86->decoded.raw.modrm.reg >= 4) {
		/* The AT&T assembler has always had these the wrong way round. */
		g_string_append_printf(text, "%.4s%s%s", name, name[4] == 'r' ? "" : "r",
				       opcode == 0xde ? "p" : "");
		return;
	}
	g_string_append(g_string_append_c(text, 'f'), name + 1 + waiting_form);
	if (!x86->att || !memory || name[1] == 'b' || memory->size > 80)
		return;
	if (name[1] == 'i')
		g_string_append(text, memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll");
	else if (memory->size > 16)
		g_string_append(text, memory->size == 32 ? "s" : memory->size == 64 ? "l" : "t");
}

static bool has_register(const struct x86_instruction *x86)
{
	for (unsigned i = 0; i < x86->shown_count; i++) {
		if (x86->shown[i]->type == ZYDIS_OPERAND_TYPE_REGISTER)
			return true;
	}
	return false;
}

/* AT&T syntax spells out the size of a memory operand where no register gives it away. */
static bool needs_suffix(const struct x86_instruction *x86)
{
	switch (x86->decoded.mnemonic) {
	case M(CVTSI2SD):
	case M(CVTSI2SS):
	case M(VCVTSI2SD):
	case M(VCVTSI2SS):
	case M(VCVTUSI2SD):
	case M(VCVTUSI2SS):
		return x86->decoded.stack_width == 64;
	case M(CRC32):
		return true;
	case M(PUSH):
	case M(POP):
		return x86->decoded.operand_width == 16;
	case M(SHLD):
	case M(SHRD):
		return false;
	default:
		break;
	}
	switch (x86->decoded.meta.category) {
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_ROTATE:
		return x86->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	case ZYDIS_CATEGORY_IOSTRINGOP:
		return true;
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_WIDENOP:
		return !has_register(x86);
	default:
		return false;
	}
}

/* Conversions that narrow into an xmm register do not show the width of their source. */
static bool needs_vector_suffix(const struct x86_instruction *x86)
{
	ZydisMnemonic mnemonic = x86->decoded.mnemonic;

	return (mnemonic == M(VCVTPD2PS) || mnemonic == M(VCVTPD2DQ) || mnemonic == M(VCVTTPD2DQ) ||
		mnemonic == M(VCVTPD2UDQ) || mnemonic == M(VCVTTPD2UDQ) ||
		mnemonic == M(VCVTQQ2PS) || mnemonic == M(VCVTUQQ2PS)) &&
	       x86->decoded.avx.vector_length < 512 && !x86->decoded.avx.broadcast.mode;
}

static void write_suffix(const struct x86_instruction *x86, GString *text)
{
	const ZydisDecodedOperand *memory = x86_memory(x86);

	if (!x86->att || !memory)
		return;
	if (needs_suffix(x86))
		g_string_append_c(text, size_suffix(memory->size));
	else if (needs_vector_suffix(x86))
		g_string_append_c(text, memory->size == 128 ? 'x' : 'y');
}

static const char *plain_name(const struct x86_instruction *x86)
{
	const ZydisDecodedInstruction *decoded = &x86->decoded;

	for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++) {
		const char *name = x86->att && renamed[i].att ? renamed[i].att : renamed[i].intel;

		if (renamed[i].mnemonic == decoded->mnemonic && name)
			return name;
	}
	if (decoded->mnemonic == M(MOV) &&
	    (decoded->raw.imm[0].size == 64 || decoded->raw.disp.size == 64))
		return "movabs";
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR && decoded->mnemonic == M(RET))
		return x86->att ? "lret" : "retf";
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR && x86->att)
		return decoded->mnemonic == M(CALL) ? "lcall" : "ljmp";
	return ZydisMnemonicGetString(decoded->mnemonic);
}

static bool is_extension(const struct x86_instruction *x86)
{
	ZydisMnemonic mnemonic = x86->decoded.mnemonic;

	return mnemonic == M(MOVZX) || mnemonic == M(MOVSX) ||
	       (mnemonic == M(MOVSXD) && x86->decoded.operand_width == 64);
}

void x86_write_mnemonic(struct x86_instruction *x86, GString *text)
{
	const char *name = plain_name(x86);

	write_prefixes(x86, text);
	if (write_conditional(x86, text) || (x86->shown_count && write_predicate(x86, name, text)))
		return;
	if (is_wide_nop(x86)) {
		g_string_append(text, x86->att ? "xchg   %ax,%ax" : "xchg   ax,ax");
	} else if (x86_is_x87(x86)) {
		write_x87(x86, name, text);
	} else if (x86->att && is_extension(x86)) {
		g_string_append_printf(text, "%.4s%c%c", name, size_suffix(x86->operands[1].size),
				       size_suffix(x86->operands[0].size));
	} else {
		/* Zydis ends the name of a string operation with its size. */
		g_string_append_len(text, name,
				    (gssize)strlen(name) - x86_is_string_operation(x86));
		write_suffix(x86, text);
	}
}
