#include "runtime/dotnet/signature.h"

#include "base/search.h"

enum {
	DEEPEST_NESTING = 16,
	LONGEST_TEXT = 4096,
	MOST_DIMENSIONS = 32,

	/* Columns. TypeDef and TypeRef have the first two in common. */
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	METHOD_NAME = 3,
	METHOD_SIGNATURE = 4,
	ASSEMBLY_NAME = 7,
	NESTED_TYPE = 0,
	ENCLOSING_TYPE = 1,

	IS_GENERIC = 0x10,
	HAS_THIS = 0x20,
};

enum element {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_REFERENCE = 0x10,
	ELEMENT_VALUE_TYPE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_TYPE_PARAMETER = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_GENERIC = 0x15,
	ELEMENT_FUNCTION_POINTER = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_PARAMETER = 0x1e,
	ELEMENT_REQUIRED = 0x1f,
	ELEMENT_OPTIONAL = 0x20,
};

/* Whatever is wrong with a signature makes its cursor overrun. */
struct decoder {
	const struct metadata *metadata;
	struct cursor cur;
	GString *text;
	unsigned depth;
};

static const char *string_cell(const struct metadata *metadata, enum metadata_table table,
			       uint32_t row, unsigned column)
{
	return metadata_string(metadata, metadata_cell(metadata, table, row, column));
}

static bool append_own_name(GString *text, const struct metadata *metadata,
			    enum metadata_table table, uint32_t row)
{
	const char *space = string_cell(metadata, table, row, TYPE_NAMESPACE);
	const char *name = string_cell(metadata, table, row, TYPE_NAME);

	g_string_append_printf(text, "%s%s%s", space, *space ? "." : "", name);
	return *name;
}

static uint32_t enclosing_type(const struct metadata *metadata, uint32_t type)
{
	uint32_t row = (uint32_t)search_first(
		i, 1, (size_t)metadata_row_count(metadata, TABLE_NESTED_CLASS) + 1,
		metadata_cell(metadata, TABLE_NESTED_CLASS, (uint32_t)i, NESTED_TYPE) >= type);

	return metadata_cell(metadata, TABLE_NESTED_CLASS, row, NESTED_TYPE) == type
		       ? metadata_cell(metadata, TABLE_NESTED_CLASS, row, ENCLOSING_TYPE)
		       : 0;
}

bool signature_append_type_name(GString *text, const struct metadata *metadata, uint32_t token)
{
	uint32_t rows[DEEPEST_NESTING], row = token_row(token, TABLE_TYPE_DEF);
	size_t count = 0;

	for (; row && count < DEEPEST_NESTING; row = enclosing_type(metadata, row))
		rows[count++] = row;
	if (row || !count)
		return false;
	while (count--) {
		if (!append_own_name(text, metadata, TABLE_TYPE_DEF, rows[count]))
			return false;
		g_string_append(text, count ? "+" : "");
	}
	return true;
}

/* The lowest two bits say which table has the type. */
static void decode_named_type(struct decoder *decoder, const char *kind)
{
	uint32_t coded = blob_unsigned(&decoder->cur);

	g_string_append(decoder->text, kind);
	if ((coded & 3) > 1 ||
	    !append_own_name(decoder->text, decoder->metadata,
			     coded & 1 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, coded >> 2))
		cursor_fail(&decoder->cur);
}

static void decode_type(struct decoder *decoder);

static void decode_list(struct decoder *decoder, uint32_t count, const char brackets[2])
{
	g_string_append_c(decoder->text, brackets[0]);
	for (uint32_t i = 0; i < count && !decoder->cur.overrun; i++) {
		g_string_append(decoder->text, i ? "," : "");
		decode_type(decoder);
	}
	g_string_append_c(decoder->text, brackets[1]);
}

/* Writes the result's type, and gives the number of the parameters, which follow. */
static uint32_t decode_method_start(struct decoder *decoder)
{
	uint8_t convention = cursor_u8(&decoder->cur);

	g_string_append(decoder->text, convention & HAS_THIS ? "instance " : "");
	if (convention & IS_GENERIC) {
		g_string_append(decoder->text, "generic ");
		blob_unsigned(&decoder->cur);
	}

	uint32_t count = blob_unsigned(&decoder->cur);

	decode_type(decoder);
	return count;
}

static void decode_array_shape(struct decoder *decoder)
{
	uint32_t rank = blob_unsigned(&decoder->cur);

	g_string_append_c(decoder->text, '[');
	for (uint32_t i = 1; i < MIN(rank, MOST_DIMENSIONS); i++)
		g_string_append_c(decoder->text, ',');
	g_string_append_c(decoder->text, ']');

	/* There is a list of sizes, and one of lower bounds. */
	for (int list = 0; list < 2; list++) {
		uint32_t count = blob_unsigned(&decoder->cur);

		if (count > MOST_DIMENSIONS)
			cursor_fail(&decoder->cur);
		while (count-- && !decoder->cur.overrun)
			blob_unsigned(&decoder->cur);
	}
}

static void decode_compound(struct decoder *decoder, uint8_t element)
{
	switch (element) {
	case ELEMENT_POINTER:
	case ELEMENT_REFERENCE:
		decode_type(decoder);
		g_string_append_c(decoder->text, element == ELEMENT_POINTER ? '*' : '&');
		break;
	case ELEMENT_VALUE_TYPE:
	case ELEMENT_CLASS:
		decode_named_type(decoder, element == ELEMENT_CLASS ? "class " : "value class ");
		break;
	case ELEMENT_TYPE_PARAMETER:
	case ELEMENT_METHOD_PARAMETER:
		g_string_append_printf(decoder->text, "%s%u",
				       element == ELEMENT_TYPE_PARAMETER ? "!" : "!!",
				       blob_unsigned(&decoder->cur));
		break;
	case ELEMENT_VECTOR:
		decode_type(decoder);
		g_string_append(decoder->text, "[]");
		break;
	case ELEMENT_ARRAY:
		decode_type(decoder);
		decode_array_shape(decoder);
		break;
	case ELEMENT_GENERIC:
		decode_type(decoder);
		decode_list(decoder, blob_unsigned(&decoder->cur), "<>");
		break;
	case ELEMENT_FUNCTION_POINTER:
		g_string_append(decoder->text, "fnptr ");
		decode_list(decoder, decode_method_start(decoder), "()");
		break;
	case ELEMENT_REQUIRED:
	case ELEMENT_OPTIONAL:
		decode_named_type(decoder, element == ELEMENT_REQUIRED ? "required_modifier "
								       : "optional_modifier ");
		g_string_append_c(decoder->text, ' ');
		decode_type(decoder);
		break;
	default:
		cursor_fail(&decoder->cur);
	}
}

static void decode_type(struct decoder *decoder)
{
	static const char *const simple[] = {
		[0x01] = "void",	   [0x02] = "bool",
		[0x03] = "wchar",	   [0x04] = "int8",
		[0x05] = "unsigned int8",  [0x06] = "int16",
		[0x07] = "unsigned int16", [0x08] = "int32",
		[0x09] = "unsigned int32", [0x0a] = "int64",
		[0x0b] = "unsigned int64", [0x0c] = "float32",
		[0x0d] = "float64",	   [0x0e] = "class System.String",
		[0x16] = "refany",	   [0x18] = "int",
		[0x19] = "unsigned int",   [0x1c] = "class System.Object",
	};
	uint8_t element = cursor_u8(&decoder->cur);

	if (decoder->depth == DEEPEST_NESTING || decoder->text->len > LONGEST_TEXT) {
		cursor_fail(&decoder->cur);
	} else if (element < G_N_ELEMENTS(simple) && simple[element]) {
		g_string_append(decoder->text, simple[element]);
	} else {
		decoder->depth++;
		decode_compound(decoder, element);
		decoder->depth--;
	}
}

char *signature_method_symbol(const struct metadata *metadata, uint32_t token, const char *type)
{
	uint32_t row = token_row(token, TABLE_METHOD);
	const char *name = string_cell(metadata, TABLE_METHOD, row, METHOD_NAME);
	g_autoptr(GString) text = g_string_new(NULL);
	struct decoder decoder = {
		metadata,
		metadata_blob(metadata,
			      metadata_cell(metadata, TABLE_METHOD, row, METHOD_SIGNATURE)),
		text,
	};
	uint32_t count = decode_method_start(&decoder);

	g_string_append_printf(text, " [%s] %s::%s",
			       string_cell(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_NAME), type, name);
	decode_list(&decoder, count, "()");
	return *name && !decoder.cur.overrun ? g_strdup(text->str) : NULL;
}
