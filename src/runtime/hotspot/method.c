#include "runtime/hotspot/method.h"

#include "base/compare.h"
#include "base/search.h"
#include "code/stable_name.h"
#include "runtime/hotspot/pool.h"

#define HAS_LINE_TABLE 1
#define LINE_TABLE_END 0
#define LINE_TABLE_WIDE 0xff

struct line_start {
	uint32_t offset;
	uint32_t line;
};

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

/* "int app.Hot.hot(int)", or NULL where the signature is malformed. */
static char *compose_symbol(const char *class, const char *name, const char *signature)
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
	return at && !*at ? g_strconcat(result->str, " ", function->str, ")", NULL) : NULL;
}

/* Whether the class of a lambda may call this only to construct, box, unbox or serialize. */
static bool is_lambda_plumbing(const struct pool_callee *callee)
{
	static const char *const classes[] = {
		"java/lang/Object",
		"java/lang/invoke/SerializedLambda",
		"java/io/NotSerializableException",
		NULL,
	};
	static const char *const boxes[] = {
		"java/lang/Boolean",   "java/lang/Byte",
		"java/lang/Character", "java/lang/Short",
		"java/lang/Integer",   "java/lang/Long",
		"java/lang/Float",     "java/lang/Double",
		"java/lang/Number",    NULL,
	};

	if (g_strv_contains(boxes, callee->class))
		return strcmp(callee->name, "valueOf") == 0 ||
		       g_str_has_suffix(callee->name, "Value");
	return g_strv_contains(classes, callee->class) && strcmp(callee->name, "<init>") == 0;
}

/*
 * The JVM makes a class for each lambda and method reference, whose method only calls the code that
 * the programmer wrote. This gives the function of that method, or NULL where the callee is
 * unknown. It is the lambda's body, or "App$$Lambda[String::length].apply(Object)" for a method
 * reference, whose target is also called from elsewhere.
 */
static char *lambda_function(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
			     const char *own_name, const char *name)
{
	g_autoptr(GArray) callees = hotspot_pool_callees(vm, pool);
	const struct pool_callee *target = NULL;

	for (guint i = 0; i < callees->len; i++) {
		const struct pool_callee *callee = &g_array_index(callees, struct pool_callee, i);

		if (is_lambda_plumbing(callee))
			continue;
		if (target)
			return NULL;
		target = callee;
	}
	if (!target || *name == '<' || strcmp(name, "writeReplace") == 0)
		return NULL;
	/* The first is the mark of a lambda's body in Java and Kotlin, and the second in Scala. */
	if (strstr(target->name, "lambda$") || strstr(target->name, "$anonfun$")) {
		g_autofree char *body =
			compose_symbol(target->class, target->name, target->signature);

		return body ? g_strdup(strchr(body, ' ') + 1) : NULL;
	}

	g_autoptr(GString) reference = g_string_new(LAMBDA_CLASS_MARK "[");
	GString *function = g_string_new(own_name);

	append_class(reference, target->class, strlen(target->class));
	g_string_append_printf(reference, "::%s]", *target->name == '<' ? "new" : target->name);
	name_make_stable(function);
	g_string_replace(function, LAMBDA_CLASS_MARK, reference->str, 1);
	return g_string_free(function, FALSE);
}

static char *source_path(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
			 const char *class)
{
	g_autofree char *name = hotspot_pool_source_file(vm, pool);
	const char *slash = strrchr(class, '/');
	int package_length = slash ? (int)(slash + 1 - class) : 0;

	return name ? g_strdup_printf("%.*s%s", package_length, class, name) : NULL;
}

struct hotspot_method *hotspot_method_read(const struct hotspot_vm *vm, uint64_t address)
{
	uint64_t constant_part = vm_fetch(vm, address, VM_METHOD_CONST);
	struct vm_struct header;
	struct hotspot_pool pool;

	if (!constant_part || !vm_read_struct(vm, constant_part, VM_CONST_SIZEOF, &header))
		return NULL;
	if (!hotspot_pool_read(vm, vm_field(vm, &header, VM_CONST_POOL), &pool))
		return NULL;

	g_autofree char *class = hotspot_pool_class(vm, &pool);
	g_autofree char *name = hotspot_pool_text(vm, &pool, vm_field(vm, &header, VM_CONST_NAME));
	g_autofree char *signature =
		hotspot_pool_text(vm, &pool, vm_field(vm, &header, VM_CONST_SIGNATURE));
	scoped(hotspot_method) method = g_new0(struct hotspot_method, 1);

	method->symbol = class && name && signature ? compose_symbol(class, name, signature) : NULL;
	if (!method->symbol)
		return NULL;
	method->function = strchr(method->symbol, ' ') + 1;
	if (strstr(class, LAMBDA_CLASS_MARK))
		method->lambda = lambda_function(vm, &pool, method->function, name);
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
	g_free(method->lambda);
	g_free(method->file);
	g_free(method);
}

uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *cur)
{
	/*
	 * A number has up to five bytes, each worth 64 times the one before, and ends with a byte
	 * below 192. From JDK 20 on, each byte is stored one higher.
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

static int by_offset(const void *a, const void *b)
{
	return compare_u64(((const struct line_start *)a)->offset,
			   ((const struct line_start *)b)->offset);
}

/* The table follows the bytecode, as steps of offset and line. Its size is not stored. */
static GArray *read_lines(const struct hotspot_vm *vm, const struct hotspot_method *method)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_start));
	size_t limit = (size_t)method->bytecode_size * 7 + 16;
	g_autofree uint8_t *table = g_malloc(limit);
	size_t size = remote_read_some(vm->access.reader, method->bytecode + method->bytecode_size,
				       table, limit);
	struct cursor cur = cursor_over(table, size);
	struct line_start start = { 0 };

	for (uint8_t step; (step = cursor_u8(&cur)) != LINE_TABLE_END;) {
		start.offset += step == LINE_TABLE_WIDE ? signed_number(vm, &cur) : step >> 3U;
		start.line += step == LINE_TABLE_WIDE ? signed_number(vm, &cur) : step & 7U;
		if (!cur.overrun && start.offset < method->bytecode_size)
			g_array_append_val(lines, start);
	}
	g_array_sort(lines, by_offset);
	return lines;
}

static const GArray *lines_of(const struct hotspot_vm *vm, struct hotspot_method *method)
{
	if (!method->lines)
		method->lines = method->has_lines
					? read_lines(vm, method)
					: g_array_new(FALSE, FALSE, sizeof(struct line_start));
	return method->lines;
}

uint32_t hotspot_method_line(const struct hotspot_vm *vm, struct hotspot_method *method,
			     uint32_t offset)
{
	const GArray *lines = lines_of(vm, method);
	const struct line_start *starts = (const void *)lines->data;
	size_t after = search_first(i, 0, lines->len, starts[i].offset > offset);

	return after && offset < method->bytecode_size ? starts[after - 1].line : 0;
}

GArray *hotspot_method_lines(const struct hotspot_vm *vm, struct hotspot_method *method)
{
	const GArray *table = lines_of(vm, method);
	const struct line_start *starts = (const void *)table->data;
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));

	for (guint i = 0; i < table->len; i++) {
		struct code_line line = { starts[i].offset, starts[i].line, method->file };

		/* Entries with the same offset would read as a chain of inlined methods. */
		if (i + 1 == table->len || starts[i + 1].offset != line.offset)
			g_array_append_val(lines, line);
	}
	return lines;
}
