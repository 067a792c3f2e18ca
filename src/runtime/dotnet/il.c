#include "runtime/dotnet/il.h"

enum {
	LARGEST_BODY = 64 << 10,
	MOST_CALLS = 1024,

	/* Columns. */
	METHOD_ADDRESS = 0,
	METHOD_NAME = 3,
	MEMBER_NAME = 1,
	SPEC_METHOD = 0,

	HEADER_TINY = 2,
	HEADER_FAT = 3,

	OP_JMP = 0x27,
	OP_CALL = 0x28,
	OP_RET = 0x2a,
	OP_SWITCH = 0x45,
	OP_CALLVIRT = 0x6f,
	OP_NEWOBJ = 0x73,
	OP_LEAVE = 0xdd,
	OP_LEAVE_SHORT = 0xde,
	OP_PREFIX = 0xfe,
};

const char *il_method_name(const struct metadata *metadata, uint32_t token)
{
	uint32_t generic = metadata_cell(metadata, TABLE_METHOD_SPEC,
					 token_row(token, TABLE_METHOD_SPEC), SPEC_METHOD);

	/* The lowest bit says which table has the generic method. */
	if (generic)
		token = (uint32_t)(generic & 1 ? TABLE_MEMBER_REF : TABLE_METHOD) << 24 |
			generic >> 1;

	uint32_t index =
		metadata_cell(metadata, TABLE_METHOD, token_row(token, TABLE_METHOD), METHOD_NAME)
			?: metadata_cell(metadata, TABLE_MEMBER_REF,
					 token_row(token, TABLE_MEMBER_REF), MEMBER_NAME);
	const char *name = metadata_string(metadata, index), *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

uint32_t il_address(const struct metadata *metadata, uint32_t token)
{
	return metadata_cell(metadata, TABLE_METHOD, token_row(token, TABLE_METHOD),
			     METHOD_ADDRESS);
}

static struct cursor take_code(struct cursor *body)
{
	uint8_t first = cursor_u8(body);

	if ((first & 3) == HEADER_TINY)
		return cursor_slice(body, first >> 2);
	cursor_bytes(body, 3); /* more flags, and the depth of its stack */

	uint32_t size = cursor_u32(body);

	cursor_u32(body); /* its variables */
	if ((first & 3) != HEADER_FAT || size > LARGEST_BODY)
		cursor_fail(body);
	return cursor_slice(body, size);
}

/* An opcode of two bytes has the prefix in its high byte. A switch also has its table. */
static size_t operand_size(unsigned opcode)
{
	static const struct {
		uint16_t first, last;
		uint8_t size;
	} operands[] = {
		{ 0x0e, 0x13, 1 },     { 0x1f, 0x1f, 1 },     { 0x20, 0x20, 4 },
		{ 0x21, 0x21, 8 },     { 0x22, 0x22, 4 },     { 0x23, 0x23, 8 },
		{ 0x27, 0x29, 4 },     { 0x2b, 0x37, 1 },     { 0x38, 0x45, 4 },
		{ 0x6f, 0x75, 4 },     { 0x79, 0x79, 4 },     { 0x7b, 0x81, 4 },
		{ 0x8c, 0x8d, 4 },     { 0x8f, 0x8f, 4 },     { 0xa3, 0xa5, 4 },
		{ 0xc2, 0xc2, 4 },     { 0xc6, 0xc6, 4 },     { 0xd0, 0xd0, 4 },
		{ 0xdd, 0xdd, 4 },     { 0xde, 0xde, 1 },     { 0xfe06, 0xfe07, 4 },
		{ 0xfe09, 0xfe0e, 2 }, { 0xfe12, 0xfe12, 1 }, { 0xfe15, 0xfe16, 4 },
		{ 0xfe19, 0xfe19, 1 }, { 0xfe1c, 0xfe1c, 4 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(operands) && opcode >= operands[i].first; i++) {
		if (opcode <= operands[i].last)
			return operands[i].size;
	}
	return 0;
}

static bool is_branch(unsigned opcode)
{
	return (opcode > OP_RET && opcode < OP_SWITCH) || opcode == OP_LEAVE ||
	       opcode == OP_LEAVE_SHORT;
}

static void take_instruction(struct il_outline *outline, const struct metadata *metadata,
			     struct cursor *code, uint32_t offset)
{
	unsigned opcode = cursor_u8(code);

	if (opcode == OP_PREFIX)
		opcode = opcode << 8 | cursor_u8(code);

	size_t size = operand_size(opcode);
	struct cursor bytes = cursor_slice(code, size);
	uint32_t operand = size == 1 ? (uint32_t)(int8_t)cursor_u8(&bytes) : cursor_u32(&bytes);

	if (opcode == OP_CALL || opcode == OP_CALLVIRT || opcode == OP_NEWOBJ || opcode == OP_JMP) {
		struct il_call call = { offset, il_method_name(metadata, operand) };

		g_array_append_val(outline->calls, call);
	}
	if (opcode == OP_SWITCH)
		cursor_array(code, operand, sizeof(uint32_t));
	if (is_branch(opcode) || opcode == OP_SWITCH || opcode == OP_RET)
		g_array_append_val(outline->jumps, offset);
	if (is_branch(opcode) && (int32_t)operand < 0)
		outline->loop_start =
			MIN(outline->loop_start, offset + 1 + (uint32_t)size + operand);
}

struct il_outline *il_outline_create(const struct metadata *metadata, struct cursor body)
{
	struct cursor code = take_code(&body);
	size_t size = cursor_remaining(&code);
	scoped(il_outline) outline = g_new(struct il_outline, 1);

	*outline = (struct il_outline){ g_array_new(FALSE, FALSE, sizeof(struct il_call)),
					g_array_new(FALSE, FALSE, sizeof(uint32_t)), UINT32_MAX };
	while (cursor_remaining(&code) && !code.overrun)
		take_instruction(outline, metadata, &code,
				 (uint32_t)(size - cursor_remaining(&code)));
	if (body.overrun || code.overrun || outline->calls->len > MOST_CALLS)
		return NULL;
	return g_steal_pointer(&outline);
}

void il_outline_destroy(struct il_outline *outline)
{
	g_array_unref(outline->calls);
	g_array_unref(outline->jumps);
	g_free(outline);
}
