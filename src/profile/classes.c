#include "profile/classes.h"

/* What tells one class from another. */
struct class_key {
	const char *dso;
	const char *symbol;
	const char *function;
	const char *file;
	uint64_t place;
	uint32_t line;
	bool inlined;
	unsigned tier;
	uint32_t size;
	uint32_t number;
};

static guint hash_text(const char *text)
{
	return text ? g_str_hash(text) : 0;
}

/* A native function's place tells it apart well enough, without reading its long name. */
static guint hash_key(const void *item)
{
	const struct class_key *key = item;

	return (guint)hash_u64(key->place + key->size + pair_key(key->line, key->tier)) ^
	       hash_text(key->dso) ^ hash_text(key->file) ^
	       (key->place ? 0 : hash_text(key->symbol) * 31 + hash_text(key->function));
}

static gboolean same_key(const void *left, const void *right)
{
	const struct class_key *a = left, *b = right;

	return a->place == b->place && a->tier == b->tier && a->size == b->size &&
	       a->line == b->line && a->inlined == b->inlined && g_strcmp0(a->file, b->file) == 0 &&
	       g_strcmp0(a->dso, b->dso) == 0 && g_strcmp0(a->symbol, b->symbol) == 0 &&
	       g_strcmp0(a->function, b->function) == 0;
}

/*
 * Generated code goes by its name, wherever it lies. Native functions that share a name, such as
 * overloads, are different symbols but one function. So are a function and its inlined copies.
 */
static struct class_key key_of(struct routine *routine, unsigned aspects)
{
	struct class_key key = { .dso = aspects & BY_DSO ? routine->dso->name : NULL };

	if (aspects & BY_SIZE)
		key.size = routine_size(routine);
	if (aspects & BY_TIER && routine->body)
		key.tier = routine->body->tier;
	if (aspects & (BY_FILE | BY_LINE))
		key.file = routine->file;
	if (aspects & BY_LINE)
		key.line = routine->line;
	if (aspects & BY_SYMBOL && routine->inlined) {
		key.symbol = routine->inlined;
		key.inlined = true;
	} else if (aspects & BY_SYMBOL && routine->body) {
		key.symbol = routine->body->symbol;
	} else if (aspects & BY_SYMBOL || (aspects & BY_FUNCTION && !routine_is_named(routine))) {
		key.dso = routine->dso->name;
		key.symbol = routine->symbol ? routine->symbol->name : NULL;
		key.place = routine->place + 1;
	} else if (aspects & BY_FUNCTION) {
		key.function = routine_function(routine);
	}
	return key;
}

void routine_classes_init(struct routine_classes *classes, const struct resolver *resolver,
			  unsigned aspects)
{
	const GPtrArray *routines = resolver->routines;
	g_autofree struct class_key *keys = g_new(struct class_key, routines->len + 1);
	g_autoptr(GHashTable) known = g_hash_table_new(hash_key, same_key);

	classes->of_routine = g_new(uint32_t, routines->len + 1);
	classes->count = 0;
	for (guint id = 0; id < routines->len; id++) {
		struct class_key *key = &keys[classes->count];

		*key = key_of(routines->pdata[id], aspects);

		const struct class_key *found = g_hash_table_lookup(known, key);

		if (!found) {
			key->number = classes->count++;
			g_hash_table_add(known, key);
		}
		classes->of_routine[id] = (found ? found : key)->number;
	}
}

void routine_classes_deinit(struct routine_classes *classes)
{
	g_clear_pointer(&classes->of_routine, g_free);
}
