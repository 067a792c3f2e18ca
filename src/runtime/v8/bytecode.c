#include "runtime/v8/bytecode.h"

#include "base/cursor.h"

enum {
	/* These two prefixes make the operands of an instruction two or four bytes wide. */
	WIDE = 0,
	EXTRA_WIDE = 1,
	LONGEST_BYTECODE = 1 << 20,
};

/*
 * Both strings have a digit for each opcode. They are the first row of V8's array
 * Bytecodes::kBytecodeSizes, and the second row less the first. node 24 and 26 do not export it.
 */
static const struct instruction_set {
	int major;
	const char *sizes;
	const char *scaled_operands;
} instruction_sets[] = {
	{ 10,
	  "111112345562121111124422232221112333422442443443334444452333333333333333"
	  "333333333222211122255456534555644553333333322221441241434233331113222222"
	  "222222222222222242335211112112454412211111111111111111",
	  "000001234231010000013311121110000222311331331332223333331222222222222222"
	  "222222222111100011144345423442322442222222211110220120222122220002111111"
	  "111111111111111131224100001001343301100000000000000000" },
	{ 11,
	  "111112345562121111124422232221112333422442443443334445453333333333333333"
	  "333333332222111222455456534555644553333333322221541241434233331114222222"
	  "222222222222222242335211112112454412211111111111111111",
	  "000001234231010000013311121110000222311331331332223333332222222222222222"
	  "222222221111000111344345423442322442222222211110220120222122220003111111"
	  "111111111111111131224100001001343301100000000000000000" },
	{ 12,
	  "111112345562121111124422232221112333424224424434435334445453333333333333"
	  "333333333332222111222455456534555644553333333331222115412414342333311142"
	  "22222222222222222222242335211112112454412211111111111111111",
	  "000001234231010000013311121110000222313113313313324223333332222222222222"
	  "222222222221111000111344345423442322442222222220111002201202221222200031"
	  "11111111111111111111131224100001001343301100000000000000000" },
	{ 13,
	  "111112345562121111124442222322211123334242244424443443533444545333333333"
	  "333333333333333222211222245545653455564455333333333122211541241434233331"
	  "1142222222222422222222222244235211112112454412211111111111111111",
	  "000001234231010000013331111211100002223131133313331332422333333222222222"
	  "222222222222222111100111134434542344232244222222222011100220120222122220"
	  "0031111111111311111111111133124100001001343301100000000000000000" },
	{ 14,
	  "111112345562121111124442222322211123334242244424443443533444545333333333"
	  "333343333333333332222112222455456534555644553444444331222115412414342333"
	  "33111422222222224222222222222442352511112112454412211111111111111111",
	  "000001234231010000013331111211100002223131133313331332422333333222222222"
	  "222222222222222221111001111344345423442322442111111220111002201202221222"
	  "22000311111111113111111111111331241400001001343301000000000000000000" },
};

static const struct instruction_set *instruction_set_of(const struct v8_release *release)
{
	for (size_t i = 0; i < G_N_ELEMENTS(instruction_sets); i++) {
		if (instruction_sets[i].major == release->major)
			return &instruction_sets[i];
	}
	return NULL;
}

static void skip_instruction(struct cursor *bytecode, const struct instruction_set *set,
			     size_t opcode_count)
{
	uint8_t opcode = cursor_u8(bytecode);
	size_t widening = opcode == WIDE ? 1 : opcode == EXTRA_WIDE ? 3 : 0;

	if (widening)
		opcode = cursor_u8(bytecode);
	if (opcode >= opcode_count)
		cursor_fail(bytecode);
	else
		cursor_bytes(bytecode,
			     (size_t)set->sizes[opcode] - '1' +
				     widening * ((size_t)set->scaled_operands[opcode] - '0'));
}

/*
 * The code's table has the size of its prologue, and then that of the code for each instruction. It
 * has to end where the bytecode does, which also checks the sizes above.
 */
GArray *v8_baseline_steps(struct v8_heap *heap, const struct v8_code *code)
{
	const struct v8_layout *layout = &heap->layout;
	const struct instruction_set *set = instruction_set_of(layout->release);
	uint64_t array = heap_expect(heap, code->data, layout->types.bytecode);
	uint32_t length = (uint32_t)heap_smi(heap, array, ARRAY_LENGTH);

	if (!set || !length || length > LONGEST_BYTECODE)
		return NULL;

	g_autofree uint8_t *bytes = g_malloc(length);
	g_autoptr(GByteArray) table =
		heap_bytes(heap, heap_field(heap, code->object, layout->release->code_positions));

	if (!table || !remote_read(heap->reader, array - 1 + layout->bytecode_start, bytes, length))
		return NULL;

	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct baseline_step));
	struct cursor bytecode = cursor_over(bytes, length);
	struct cursor sizes = cursor_over(table->data, table->len);
	size_t opcode_count = strlen(set->sizes);

	for (uint64_t offset = cursor_varint(&sizes);
	     cursor_remaining(&bytecode) && offset <= code->size; offset += cursor_varint(&sizes)) {
		struct baseline_step step = { (uint32_t)offset, (uint32_t)(bytecode.at - bytes) };

		g_array_append_val(steps, step);
		skip_instruction(&bytecode, set, opcode_count);
	}
	return bytecode.overrun || sizes.overrun || cursor_remaining(&bytecode) ||
			       cursor_remaining(&sizes)
		       ? NULL
		       : g_steal_pointer(&steps);
}
