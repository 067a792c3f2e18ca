#include "machine/kernel_symbols.h"

#include "machine/vmlinux.h"
#include "symbols/kallsyms.h"

enum {
	LARGEST_FUNCTION = 1 << 20
};

/* A kallsyms or a vmlinux, loaded on first use. */
struct table {
	bool tried;
	struct kallsyms *kallsyms;
	struct elf_image *vmlinux;
	bool shift_is_known;
	uint64_t shift; /* from recorded addresses to the table's */
};

struct kernel_symbols {
	struct dso_set *dsos;
	struct dso *kernel;
	/* A symbol, and where it was in the recorded kernel: KASLR moves it at each boot. */
	char *anchor;
	uint64_t anchor_address;
	struct table list; /* the user's kallsyms, or else the running kernel's */
	bool ahead_was_tried;
	GThread *ahead; /* it reads the running kernel's list, and gives that or NULL */
	struct table image;
	struct elf_image *kcore;
	struct intmap moved; /* from a table's symbol to its copy at the recorded address */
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
	if (symbols->ahead)
		kallsyms_destroy(g_thread_join(symbols->ahead));
	kallsyms_destroy(symbols->list.kallsyms);
	elf_image_destroy(symbols->image.vmlinux);
	elf_image_destroy(symbols->kcore);
	intmap_deinit(&symbols->moved);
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

/* If the kernel hides its addresses, its functions go unnamed, but the command goes on. */
static bool load_list(struct kernel_symbols *symbols, GError **error)
{
	const char *path = symbols->dsos->options.kallsyms;
	g_autoptr(GError) failure = NULL;

	if (symbols->list.tried)
		return true;
	symbols->list.tried = true;
	if (symbols->ahead)
		symbols->list.kallsyms = g_thread_join(g_steal_pointer(&symbols->ahead));
	if (!symbols->list.kallsyms && (path || is_running_kernel(symbols)))
		symbols->list.kallsyms = kallsyms_load(path ? path : KALLSYMS_PATH,
						       symbols->dsos->notices, &failure);
	if (failure && error && !error_is(failure, ERROR_DENIED)) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return false;
	}
	if (failure)
		notice(symbols->dsos->notices, "%s", failure->message);
	return true;
}

void kernel_symbols_load(struct kernel_symbols *symbols)
{
	load_list(symbols, NULL);
}

static void *read_running_list(void *context G_GNUC_UNUSED)
{
	return kallsyms_load(KALLSYMS_PATH, NULL, NULL);
}

void kernel_symbols_load_ahead(struct kernel_symbols *symbols)
{
	if (symbols->ahead_was_tried)
		return;
	symbols->ahead_was_tried = true;
	if (!symbols->list.tried && !symbols->dsos->options.kallsyms && is_running_kernel(symbols))
		symbols->ahead = g_thread_try_new("kallsyms", read_running_list, NULL, NULL);
}

static bool names_vmlinux(const struct symbol_options *options)
{
	return options->vmlinux && !options->ignore_vmlinux;
}

static bool load_image(struct kernel_symbols *symbols, GError **error)
{
	const struct symbol_options *options = &symbols->dsos->options;
	const struct build_id *id = &symbols->kernel->build_id;

	if (symbols->image.tried || options->ignore_vmlinux)
		return true;
	symbols->image.tried = true;
	symbols->image.vmlinux = options->vmlinux ? vmlinux_open(options->vmlinux, id, error)
						  : vmlinux_find(id, options->symfs);
	return symbols->image.vmlinux || !options->vmlinux;
}

bool kernel_symbols_open_files(struct kernel_symbols *symbols, GError **error)
{
	const struct symbol_options *options = &symbols->dsos->options;

	return (!options->kallsyms || load_list(symbols, error)) &&
	       (!names_vmlinux(options) || load_image(symbols, error));
}

static uint64_t shift_of(struct kernel_symbols *symbols, struct table *table)
{
	if (table->shift_is_known || !symbols->anchor)
		return table->shift;

	uint64_t anchor = table->kallsyms ? kallsyms_address(table->kallsyms, symbols->anchor)
					  : vmlinux_address(table->vmlinux, symbols->anchor);

	table->shift_is_known = true;
	if (anchor && symbols->anchor_address)
		table->shift = anchor - symbols->anchor_address;
	else if (!symbols->anchor_address)
		notice(symbols->dsos->notices,
		       "the recording does not say where the kernel lay, so its names are right only if they come from the same boot");
	return table->shift;
}

static const struct symbol *move_back(struct kernel_symbols *symbols, const struct symbol *symbol,
				      uint64_t shift)
{
	if (!symbol || !shift)
		return symbol;

	struct intmap_slot *slot = intmap_claim(&symbols->moved, (uintptr_t)symbol);

	if (!slot->pointer) {
		struct symbol *copy = arena_copy(&symbols->dsos->arena, symbol, sizeof(*symbol));

		copy->start -= shift;
		slot->pointer = copy;
	}
	return slot->pointer;
}

/* Modules and eBPF programs come and go, and after another boot they lie anywhere. */
static bool belongs_in(const struct kernel_symbols *symbols, const struct mapping *mapping,
		       const struct symbol *symbol)
{
	const char *module = kallsyms_module(symbols->list.kallsyms, symbol);

	if (mapping && mapping->dso == symbols->kernel)
		return !module || !symbols->list.shift;
	if (symbols->list.shift || !module)
		return false;

	g_autofree char *label = g_strdup_printf("[%s]", module);

	return mapping ? strcmp(label, mapping->dso->name) == 0
		       : symbols->dsos->options.kallsyms != NULL;
}

static const struct symbol *find_in_list(struct kernel_symbols *symbols,
					 const struct mapping *mapping, uint64_t address)
{
	if (!mapping && !symbols->dsos->options.kallsyms)
		return NULL;
	load_list(symbols, NULL);
	if (!symbols->list.kallsyms)
		return NULL;

	uint64_t shift = shift_of(symbols, &symbols->list);
	const struct symbol *symbol =
		symtab_find(kallsyms_symbols(symbols->list.kallsyms), address + shift);

	return symbol && belongs_in(symbols, mapping, symbol) ? move_back(symbols, symbol, shift)
							      : NULL;
}

static const struct symbol *find_in_image(struct kernel_symbols *symbols,
					  const struct mapping *mapping, uint64_t address)
{
	if (!mapping || mapping->dso != symbols->kernel || !load_image(symbols, NULL) ||
	    !symbols->image.vmlinux)
		return NULL;

	uint64_t shift = shift_of(symbols, &symbols->image);

	return move_back(symbols,
			 symtab_find(elf_image_symbols(symbols->image.vmlinux), address + shift),
			 shift);
}

const struct symbol *kernel_symbols_find(struct kernel_symbols *symbols,
					 const struct mapping *mapping, uint64_t address)
{
	const struct symbol_options *options = &symbols->dsos->options;
	const struct symbol *symbol =
		options->kallsyms ? find_in_list(symbols, mapping, address) : NULL;

	if (!symbol && names_vmlinux(options))
		symbol = find_in_image(symbols, mapping, address);
	if (!symbol)
		symbol = dso_stored_symbol(symbols->kernel, address);
	if (!symbol)
		symbol = find_in_list(symbols, mapping, address);
	return symbol ? symbol : find_in_image(symbols, mapping, address);
}

static bool read_image(struct kernel_symbols *symbols, const struct symbol *symbol, uint8_t *bytes)
{
	return load_image(symbols, NULL) && symbols->image.vmlinux &&
	       elf_image_read(symbols->image.vmlinux,
			      symbol->start + shift_of(symbols, &symbols->image), bytes,
			      symbol->size);
}

static bool read_stored(const struct kernel_symbols *symbols, const struct symbol *symbol,
			uint8_t *bytes)
{
	GBytes *stored = intmap_pointer(&symbols->kernel->stored_code, symbol->start);

	if (!stored || g_bytes_get_size(stored) < symbol->size)
		return false;
	memcpy(bytes, g_bytes_get_data(stored, NULL), symbol->size);
	return true;
}

static bool open_memory(struct kernel_symbols *symbols)
{
	if (!symbols->kcore && is_running_kernel(symbols))
		symbols->kcore = elf_image_of_kcore(NULL);
	return symbols->kcore;
}

/* Only where the running kernel has a function of that name in that place. */
static bool read_memory(struct kernel_symbols *symbols, const struct symbol *symbol, uint8_t *bytes)
{
	if (!open_memory(symbols) || !load_list(symbols, NULL) || !symbols->list.kallsyms)
		return false;

	uint64_t start = symbol->start + shift_of(symbols, &symbols->list);
	const struct symbol *present = symtab_find(kallsyms_symbols(symbols->list.kallsyms), start);

	return present && present->start == start && strcmp(present->name, symbol->name) == 0 &&
	       (!symbols->dsos->options.kallsyms ||
		kallsyms_peek(KALLSYMS_PATH, symbol->name) == start) &&
	       elf_image_read(symbols->kcore, start, bytes, symbol->size);
}

bool kernel_symbols_may_have_code(struct kernel_symbols *symbols)
{
	return symbols->kernel->stored_code.count || open_memory(symbols) ||
	       (load_image(symbols, NULL) && symbols->image.vmlinux);
}

uint8_t *kernel_symbols_code(struct kernel_symbols *symbols, const struct symbol *symbol)
{
	g_autofree uint8_t *bytes =
		symbol->size <= LARGEST_FUNCTION ? g_malloc(symbol->size) : NULL;
	bool found =
		bytes &&
		((names_vmlinux(&symbols->dsos->options) && read_image(symbols, symbol, bytes)) ||
		 read_stored(symbols, symbol, bytes) || read_memory(symbols, symbol, bytes) ||
		 read_image(symbols, symbol, bytes));

	return found ? g_steal_pointer(&bytes) : NULL;
}

bool kernel_symbols_source(struct kernel_symbols *symbols, uint64_t address, bool lines,
			   struct source_chain *chain)
{
	bool usable = (lines || names_vmlinux(&symbols->dsos->options)) &&
		      load_image(symbols, NULL) && symbols->image.vmlinux;
	struct debug_info *info = usable ? elf_image_debug_info(symbols->image.vmlinux) : NULL;

	debug_info_find(info, address + (info ? shift_of(symbols, &symbols->image) : 0), lines,
			chain);
	return info;
}
