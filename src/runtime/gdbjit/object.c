#include "runtime/gdbjit/object.h"

#include "base/intmap.h"
#include "base/pack.h"
#include "runtime/gdbjit/relocate.h"
#include "runtime/names.h"
#include "symbols/demangle.h"
#include "symbols/eh_frame.h"
#include "unwind/cfi.h"

/* An object cannot be spread over turns, so its names may take this long. */
#define LONGEST_TIME (200 * MILLISECOND)

enum {
	/* QEMU lists its whole buffer of code under one symbol, which is no name for any of it. */
	LARGEST_FUNCTION = 4 << 20,
	LARGEST_UNWIND_ENTRY = 64 << 10,
	LONGEST_NAME = 16 << 10,
	/* Symbols can share their names, lines and tables, so a small object could say very much.
	 */
	MOST_EXPANSION = 64,
};

struct object {
	struct elf_file *file;
	struct debug_info *debug_info; /* or NULL */
	struct intmap unwinds;	       /* by a function's address: a struct unwind_entry */
	const struct budget *budget;
	int64_t allowance; /* how many more bytes may be reported */
	struct arena arena;
};

static void keep_unwind_entry(void *context, const struct unwind_entry *entry)
{
	struct object *object = context;

	if (cursor_remaining(&entry->common) + cursor_remaining(&entry->own) <=
	    LARGEST_UNWIND_ENTRY)
		intmap_claim(&object->unwinds, entry->start)->pointer =
			arena_copy(&object->arena, entry, sizeof(*entry));
}

/*
 * The `unwind` bytes of a body are an address, and an .eh_frame that would be loaded there. That
 * has only the function's own entry, just after the common one, and so at its true address.
 */
static void pack_unwind(GByteArray *to, struct unwind_entry entry)
{
	uint32_t common_size = (uint32_t)cursor_remaining(&entry.common);

	pack_u64(to, entry.address - common_size);
	pack_bytes(to, entry.common.at, common_size);
	pack_u32(to, cursor_u32(&entry.own));
	/* This is the distance back to the common entry. */
	cursor_u32(&entry.own);
	pack_u32(to, common_size + sizeof(uint32_t));
	pack_bytes(to, entry.own.at, cursor_remaining(&entry.own));
	pack_u32(to, 0);
}

const struct rule *gdb_frame_rule(const struct sighting *body, struct bare_code code,
				  const struct processor *processor, struct arena *arena,
				  const struct rule *frame_pointer G_GNUC_UNUSED)
{
	struct cursor table = cursor_over(body->details->unwind, body->details->unwind_size);
	uint64_t base = cursor_u64(&table);

	return cfi_rule_in_bytes(table, base, body->address + code.at - !code.interrupted,
				 processor, arena);
}

/* Julia ends the name of an inlined function with a semicolon. */
static const char *inlined_name(struct object *object, const char *name)
{
	return name && g_str_has_suffix(name, ";")
		       ? arena_copy(&object->arena, name, strlen(name) - 1)
		       : name;
}

static GArray *lines_of(struct object *object, const struct sighting *function)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	struct source_chain chain;
	bool any = false;

	for (uint64_t at = function->address;
	     object->debug_info && at < function->address + function->size;
	     at = MAX(chain.until, at + 1)) {
		debug_info_find(object->debug_info, at, true, &chain);
		for (size_t i = 0; i < chain.count; i++) {
			const struct source_place *place = &chain.places[i];
			struct code_line line = { (uint32_t)(at - function->address), place->line,
						  place->file,
						  inlined_name(object, place->inlined) };

			any |= line.line;
			object->allowance -= (int64_t)(sizeof(line) + strlen(line.inlined ?: "") +
						       strlen(line.file ?: ""));
			g_array_append_val(lines, line);
		}
		if (object->allowance < 0 || budget_is_overdrawn(object->budget))
			return g_array_set_size(lines, 0);
	}
	return any ? lines : g_array_set_size(lines, 0);
}

/* Numba puts a serial number and its settings into such tags. */
static char *without_abi_tags(const char *name)
{
	GString *plain = g_string_new(NULL);

	for (const char *tag; (tag = strstr(name, "[abi:")) && strchr(tag, ']');
	     name = strchr(tag, ']') + 1)
		g_string_append_len(plain, name, tag - name);
	return g_string_free(g_string_append(plain, name), FALSE);
}

static void report_function(struct object *object, struct sighting function, const char *name,
			    const struct sighting_sink *sink)
{
	const struct unwind_entry *entry = intmap_pointer(&object->unwinds, function.address);
	g_autoptr(GByteArray) unwind = g_byte_array_new();
	g_autoptr(GArray) lines = lines_of(object, &function);
	g_autofree char *demangled = demangle(name);
	enum code_tier tier = TIER_UNKNOWN;
	g_autofree char *plain =
		demangled ? without_abi_tags(demangled) : code_name_parse(name, &tier);

	if (entry)
		pack_unwind(unwind, *entry);
	object->allowance -= (int64_t)(2 * strlen(demangled ?: name) + unwind->len);
	function.origin = ORIGIN_GDB_JIT;
	function.tier = tier == TIER_UNKNOWN ? TIER_JIT : tier;
	function.symbol = demangled ?: name;
	function.details = &(struct code_details){
		.function = plain,
		.lines = (const void *)lines->data,
		.line_count = lines->len,
		.unwind = unwind->data,
		.unwind_size = unwind->len,
	};
	sink->appeared(sink->context, &function);
}

void gdb_object_report(char *memory, size_t size, struct sighting dates,
		       const struct budget *budget, const struct sighting_sink *sink)
{
	scoped(elf_file) file = elf_file_adopt(memory, size, "a JIT's object", NULL);
	struct object object = { file, .budget = budget,
				 .allowance = (int64_t)size * MOST_EXPANSION };
	uint64_t last_moment = clock_now() + LONGEST_TIME;
	struct elf_table symbols;

	if (!file || !elf_file_table(file, SHT_SYMTAB, &symbols))
		return;
	object_relocate(file, &symbols, budget);
	eh_frame_visit(file, keep_unwind_entry, &object);
	/* The relocations may have been left unfinished. */
	if (debug_file_has_dwarf(file) && !budget_is_overdrawn(budget))
		object.debug_info = debug_info_create(
			file,
			&(struct debug_search){ "", .root = unreachable_root, .offline = true });
	for (size_t i = 0; i < symbols.count && object.allowance > 0 && clock_now() < last_moment;
	     i++) {
		GElf_Sym symbol;
		const char *name = elf_table_symbol(&symbols, i, &symbol);

		dates.address = object_symbol_address(file, &symbol);
		dates.size = (uint32_t)symbol.st_size;
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && *name &&
		    strnlen(name, LONGEST_NAME) < LONGEST_NAME && dates.address && symbol.st_size &&
		    symbol.st_size <= LARGEST_FUNCTION &&
		    dates.address + dates.size > dates.address)
			report_function(&object, dates, name, sink);
	}
	debug_info_destroy(object.debug_info);
	intmap_deinit(&object.unwinds);
	arena_deinit(&object.arena);
}
