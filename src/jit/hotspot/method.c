#include "jit/hotspot/method.h"

#define HAS_LINE_TABLE 1
#define LINE_TABLE_END 0
#define LINE_TABLE_WIDE 0xff

struct line_start {
	uint32_t offset;
	uint32_t line;
};

/* A class's constant pool, whose slots follow its header. */
struct pool {
	uint64_t address;
	struct vm_struct header;
};

static char *read_symbol(const struct hotspot_vm *vm, uint64_t address)
{
	size_t length = address ? (uint16_t)vm_fetch(vm, address, VM_SYMBOL_LENGTH) : 0;
	g_autofree char *text = g_malloc0(length + 1);

	if (!length || !vm_read(vm, address + vm_value(vm, VM_SYMBOL_TEXT), text, length) ||
	    strlen(text) != length)
		return NULL;
	return g_steal_pointer(&text);
}

static char *read_pool_symbol(const struct hotspot_vm *vm, const struct pool *pool, uint64_t slot)
{
	uint64_t slots = pool->address + vm_value(vm, VM_POOL_SIZEOF);

	if (!slot || slot >= vm_field(vm, &pool->header, VM_POOL_LENGTH))
		return NULL;
	return read_symbol(vm, vm_pointer(vm, slots + slot * sizeof(uint64_t)));
}

/* "java/lang/String" gets dots. A hidden class's "+0x7f00" is shown as "/0x7f00". */
static void append_class(GString *text, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		bool hidden = name[i] == '+' && g_str_has_prefix(name + i, "+0x");

		g_string_append_c(text, hidden ? '/' : name[i] == '/' ? '.' : name[i]);
	}
}

/* Appends the type that a descriptor starts with. Gives the rest, or NULL where it is none. */
static const char *append_type(GString *text, const char *descriptor)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const primitives[] = { "byte", "char",  "double",  "float", "int",
						  "long", "short", "boolean", "void" };
	size_t dimensions = strspn(descriptor, "[");
	const char *at = descriptor + dimensions;
	const char *letter = *at ? strchr(letters, *at) : NULL;
	const char *last = *at == 'L' ? strchr(at, ';') : letter ? at : NULL;

	if (!last)
		return NULL;
	if (letter)
		g_string_append(text, primitives[letter - letters]);
	else
		append_class(text, at + 1, (size_t)(last - at - 1));
	while (dimensions--)
		g_string_append(text, "[]");
	return last + 1;
}

static bool compose_symbol(struct hotspot_method *method, const char *class, const char *name,
			   const char *signature)
{
	g_autoptr(GString) function = g_string_new(NULL);
	g_autoptr(GString) result = g_string_new(NULL);
	const char *at = *signature == '(' ? signature + 1 : NULL;

	append_class(function, class, strlen(class));
	g_string_append_printf(function, ".%s(", name);
	while (at && *at != ')') {
		if (at != signature + 1)
			g_string_append(function, ", ");
		at = append_type(function, at);
	}
	at = at ? append_type(result, at + 1) : NULL;
	if (!at || *at)
		return false;
	method->symbol = g_strconcat(result->str, " ", function->str, ")", NULL);
	method->function = method->symbol + result->len + 1;
	return true;
}

static char *source_path(const struct hotspot_vm *vm, const struct pool *pool, const char *class)
{
	g_autofree char *name =
		read_pool_symbol(vm, pool, vm_field(vm, &pool->header, VM_POOL_SOURCE_FILE));
	const char *slash = strrchr(class, '/');
	int package_length = slash ? (int)(slash + 1 - class) : 0;

	return name ? g_strdup_printf("%.*s%s", package_length, class, name) : NULL;
}

struct hotspot_method *hotspot_method_read(const struct hotspot_vm *vm, uint64_t address)
{
	uint64_t constant_part = vm_fetch(vm, address, VM_METHOD_CONST);
	struct vm_struct header;
	struct pool pool;

	if (!constant_part || !vm_read_struct(vm, constant_part, VM_CONST_SIZEOF, &header))
		return NULL;
	pool.address = vm_field(vm, &header, VM_CONST_POOL);
	if (!vm_read_struct(vm, pool.address, VM_POOL_SIZEOF, &pool.header))
		return NULL;

	uint64_t holder = vm_field(vm, &pool.header, VM_POOL_HOLDER);
	g_autofree char *class = read_symbol(vm, vm_fetch(vm, holder, VM_CLASS_NAME));
	g_autofree char *name = read_pool_symbol(vm, &pool, vm_field(vm, &header, VM_CONST_NAME));
	g_autofree char *signature =
		read_pool_symbol(vm, &pool, vm_field(vm, &header, VM_CONST_SIGNATURE));
	scoped(hotspot_method) method = g_new0(struct hotspot_method, 1);

	if (!class || !name || !signature || !compose_symbol(method, class, name, signature))
		return NULL;
	method->file = source_path(vm, &pool, class);
	method->bytecode = constant_part + vm_value(vm, VM_CONST_SIZEOF);
	method->bytecode_size = (uint16_t)vm_field(vm, &header, VM_CONST_CODE_SIZE);
	method->has_lines = vm_field(vm, &header, VM_CONST_FLAGS) & HAS_LINE_TABLE;
	return g_steal_pointer(&method);
}

void hotspot_method_destroy(struct hotspot_method *method)
{
	if (method->lines)
		g_array_unref(method->lines);
	g_free(method->symbol);
	g_free(method->file);
	g_free(method);
}

uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *cur)
{
	/* Up to five digits of weight 64, the last below 192. From JDK 20 on, each is one higher.
	 */
	uint32_t bias = vm->major_version >= 20;
	uint32_t number = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint8_t byte = cursor_u8(cur);

		number += (byte - bias) << (6 * i);
		if (byte < 192)
			break;
	}
	return number;
}

static uint32_t signed_number(const struct hotspot_vm *vm, struct cursor *cur)
{
	uint32_t folded = hotspot_number(vm, cur);

	return (folded >> 1) ^ -(folded & 1);
}

/* The table follows the bytecode, as steps of offset and line. Its size is not stored. */
static GArray *read_lines(const struct hotspot_vm *vm, const struct hotspot_method *method)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_start));
	size_t limit = (size_t)method->bytecode_size * 7 + 16;
	g_autofree uint8_t *table = g_malloc(limit);
	size_t size = vm->access.read(vm->access.context, method->bytecode + method->bytecode_size,
				      table, limit);
	struct cursor cur = cursor_over(table, size);
	struct line_start start = { 0 };

	for (uint8_t step; (step = cursor_u8(&cur)) != LINE_TABLE_END;) {
		start.offset += step == LINE_TABLE_WIDE ? signed_number(vm, &cur) : step >> 3U;
		start.line += step == LINE_TABLE_WIDE ? signed_number(vm, &cur) : step & 7U;
		if (!cur.overrun)
			g_array_append_val(lines, start);
	}
	return lines;
}

uint32_t hotspot_method_line(const struct hotspot_vm *vm, struct hotspot_method *method,
			     uint32_t offset)
{
	struct line_start best = { 0 };

	if (!method->has_lines || offset >= method->bytecode_size)
		return 0;
	if (!method->lines)
		method->lines = read_lines(vm, method);
	for (guint i = 0; i < method->lines->len; i++) {
		struct line_start start = g_array_index(method->lines, struct line_start, i);

		if (start.offset <= offset && start.offset >= best.offset)
			best = start;
	}
	return best.line;
}
