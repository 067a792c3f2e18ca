#include "machine/kernel_symbols.h"

#include "symbols/kallsyms.h"

struct kernel_symbols {
	struct dso_set *dsos;
	struct dso *kernel;
	/* A symbol, and where it was in the recorded kernel: KASLR moves it at each boot. */
	char *anchor;
	uint64_t anchor_address;
	bool table_was_tried;
	struct kallsyms *table;
	uint64_t shift; /* from recorded addresses to the table's */
};

struct kernel_symbols *kernel_symbols_create(struct dso_set *dsos)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

	symbols->dsos = dsos;
	symbols->kernel = dso_set_get(dsos, KERNEL_DSO_PATH, NULL);
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	g_clear_pointer(&symbols->table, kallsyms_destroy);
	g_free(symbols->anchor);
	g_free(symbols);
}

/* "/lib/modules/.../snd-pcm.ko.xz" is known as "[snd_pcm]". */
static struct dso *module_dso(struct dso_set *dsos, const char *path)
{
	struct dso *dso = dso_set_get(dsos, path, NULL);
	const char *ending = strstr(dso->name, ".ko");

	if (dso->kind != DSO_MODULE && ending) {
		g_autofree char *name =
			g_strdup_printf("[%.*s]", (int)(ending - dso->name), dso->name);

		dso->name = arena_string(&dsos->arena, g_strdelimit(name, "-", '_'));
	}
	dso->kind = DSO_MODULE;
	return dso;
}

bool kernel_symbols_map(struct kernel_symbols *symbols, const struct mmap_record *mmap,
			struct mapping *mapping)
{
	if (!g_str_has_prefix(mmap->path, KERNEL_DSO_PATH)) {
		if (mmap->path[0] != '/' && mmap->path[0] != '[')
			return false;
		mapping->dso = module_dso(symbols->dsos, mmap->path);
		return true;
	}
	g_free(symbols->anchor);
	symbols->anchor = g_strdup(mmap->path + strlen(KERNEL_DSO_PATH));
	symbols->anchor_address = mmap->offset;
	if (mmap->build_id_size) {
		symbols->kernel->build_id.size = mmap->build_id_size;
		memcpy(symbols->kernel->build_id.bytes, mmap->build_id, mmap->build_id_size);
	}
	/* A recorder that may not see the kernel's addresses writes zeros. */
	if (!mapping->start && !mapping->end)
		mapping->end = UINT64_MAX;
	mapping->offset = mapping->start;
	mapping->dso = symbols->kernel;
	return true;
}

static bool is_running_kernel(const struct kernel_symbols *symbols)
{
	struct build_id running;

	if (symbols->kernel->build_id.size)
		return build_id_of_kernel(&running) &&
		       build_id_equal(&running, &symbols->kernel->build_id);
	return symbols->anchor && symbols->anchor_address &&
	       kallsyms_peek(KALLSYMS_PATH, symbols->anchor) == symbols->anchor_address;
}

static void load_table(struct kernel_symbols *symbols)
{
	const char *path = symbols->dsos->options.kallsyms;
	g_autoptr(GError) error = NULL;

	symbols->table_was_tried = true;
	if (!path && !is_running_kernel(symbols))
		return;
	symbols->table = kallsyms_load(path ? path : KALLSYMS_PATH, symbols->dsos->notices, &error);
	if (!symbols->table) {
		notice(symbols->dsos->notices, "%s", error->message);
		return;
	}

	uint64_t anchor = symbols->anchor ? kallsyms_address(symbols->table, symbols->anchor) : 0;

	if (anchor && symbols->anchor_address)
		symbols->shift = anchor - symbols->anchor_address;
}

const struct symbol *kernel_symbols_find(struct kernel_symbols *symbols,
					 const struct mapping *mapping, uint64_t address,
					 uint64_t *offset)
{
	const struct symbol *symbol = symbols->dsos->options.kallsyms
					      ? NULL
					      : dso_stored_symbol(symbols->kernel, address);

	if (!symbol && mapping) {
		if (!symbols->table_was_tried)
			load_table(symbols);
		/* After another boot, modules do not lie where they did, whatever the shift. */
		if (!symbols->table || (symbols->shift && mapping->dso != symbols->kernel))
			return NULL;
		address += symbols->shift;
		symbol = symtab_find(kallsyms_symbols(symbols->table), address);
	}
	if (symbol)
		*offset = address - symbol->start;
	return symbol;
}
