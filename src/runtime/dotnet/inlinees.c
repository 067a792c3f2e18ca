#include "runtime/dotnet/inlinees.h"

#include "base/arena.h"
#include "base/intmap.h"
#include "runtime/dotnet/events.h"
#include "runtime/dotnet/signature.h"

enum {
	MOST_BYTES = 128 << 20,
	DEEPEST_NESTING = 16,
	LONGEST_TYPE_NAME = 4096,
	TYPE_IS_ARRAY = 0x8,
};

struct type {
	uint64_t module;
	uint32_t token;
	uint32_t flags;
	uint32_t argument_count; /* an array has the type of its elements for an argument */
	const void *arguments;	 /* the ids of types */
};

struct method {
	uint64_t type;
	uint32_t token;
};

/*
 * An id may be used again after an unload. The runtime describes every inlinee anew for each
 * compilation, though, and unloads none before the code that it is in.
 */
struct inlinees {
	struct modules *modules;
	struct intmap types;
	struct intmap methods;
	struct arena arena;
};

struct inlinees *inlinees_create(struct modules *modules)
{
	struct inlinees *inlinees = g_new0(struct inlinees, 1);

	inlinees->modules = modules;
	return inlinees;
}

void inlinees_destroy(struct inlinees *inlinees)
{
	intmap_deinit(&inlinees->types);
	intmap_deinit(&inlinees->methods);
	arena_deinit(&inlinees->arena);
	g_free(inlinees);
}

static bool same_type(const struct type *a, const struct type *b)
{
	return a->module == b->module && a->token == b->token && a->flags == b->flags &&
	       a->argument_count == b->argument_count &&
	       memcmp(a->arguments, b->arguments, a->argument_count * sizeof(uint64_t)) == 0;
}

static void add_type(struct inlinees *inlinees, uint64_t id, struct type type)
{
	const struct type *known = intmap_pointer(&inlinees->types, id);

	if (known && same_type(known, &type))
		return;
	intmap_remove(&inlinees->types, id);
	if (inlinees->arena.used > MOST_BYTES)
		return;
	type.arguments = arena_copy(&inlinees->arena, type.arguments,
				    type.argument_count * sizeof(uint64_t));
	intmap_claim(&inlinees->types, id)->pointer =
		arena_copy(&inlinees->arena, &type, sizeof(type));
}

void inlinees_add_types(struct inlinees *inlinees, struct cursor payload)
{
	uint32_t count = cursor_u32(&payload);

	cursor_u16(&payload);
	while (count--) {
		uint64_t id = cursor_u64(&payload);
		struct type type = { .module = cursor_u64(&payload) };

		type.token = cursor_u32(&payload);
		type.flags = cursor_u32(&payload);
		cursor_u8(&payload);
		g_free(event_take_string(&payload)); /* empty, unless a heap's events are on */
		type.argument_count = cursor_u32(&payload);
		type.arguments = cursor_array(&payload, type.argument_count, sizeof(uint64_t));
		if (payload.overrun)
			return;
		add_type(inlinees, id, type);
	}
}

void inlinees_add_method(struct inlinees *inlinees, struct cursor payload)
{
	uint64_t id = cursor_u64(&payload);
	struct method method = { .type = cursor_u64(&payload) };
	struct method *known = intmap_pointer(&inlinees->methods, id);

	method.token = cursor_u32(&payload);
	if (known)
		*known = method;
	else if (inlinees->arena.used <= MOST_BYTES)
		intmap_claim(&inlinees->methods, id)->pointer =
			arena_copy(&inlinees->arena, &method, sizeof(method));
}

bool inlinees_find(const struct inlinees *inlinees, uint64_t method, struct definition *definition)
{
	const struct method *known = intmap_pointer(&inlinees->methods, method);
	const struct type *type = known ? intmap_pointer(&inlinees->types, known->type) : NULL;

	if (type)
		*definition = (struct definition){ type->module, known->token };
	return type;
}

/* Writes it as a method's event does: "Space.Map`2[System.__Canon,System.Int32]". */
static bool append_type(GString *text, const struct inlinees *inlinees, uint64_t id, unsigned depth)
{
	const struct type *type = intmap_pointer(&inlinees->types, id);

	if (!type || depth == DEEPEST_NESTING || text->len > LONGEST_TYPE_NAME)
		return false;
	if (type->flags & TYPE_IS_ARRAY)
		return type->argument_count &&
		       append_type(text, inlinees, load_u64(type->arguments, 0), depth + 1) &&
		       g_string_append(text, "[]");

	const struct metadata *metadata = modules_metadata(inlinees->modules, type->module);

	if (!metadata || !signature_append_type_name(text, metadata, type->token))
		return false;
	for (uint32_t i = 0; i < type->argument_count; i++) {
		g_string_append_c(text, i ? ',' : '[');
		if (!append_type(text, inlinees, load_u64(type->arguments, i), depth + 1))
			return false;
	}
	g_string_append(text, type->argument_count ? "]" : "");
	return true;
}

char *inlinees_symbol(const struct inlinees *inlinees, uint64_t method)
{
	const struct method *known = intmap_pointer(&inlinees->methods, method);
	g_autoptr(GString) type = g_string_new(NULL);
	struct definition definition;

	if (!inlinees_find(inlinees, method, &definition) ||
	    !append_type(type, inlinees, known->type, 0))
		return NULL;

	const struct metadata *metadata = modules_metadata(inlinees->modules, definition.module);

	return metadata ? signature_method_symbol(metadata, definition.token, type->str) : NULL;
}
