#include "symbols/debug_info.h"

#include "base/intmap.h"
#include "base/search.h"
#include "symbols/demangle.h"
#include "symbols/ranges.h"

#include <dwarf.h>
#include <string.h>
#include <sys/stat.h>

enum {
	DEEPEST_NESTING = 512,
	MOST_RANGES_OF_A_SCOPE = 1 << 20,
};

/* A function, or an inlined copy of one. */
struct scope {
	Dwarf_Die die;
	uint32_t caller; /* NO_RANGE for a function */
	const char *name;
};

struct unit {
	Dwarf_Die die;
	GArray *scopes; /* NULL until it is indexed */
	struct ranges ranges;
	bool types_hold_code;
};

struct debug_info {
	Dwarf *dwarf;
	/* What dwz has moved out, because several files had it in common. */
	struct elf_file *shared_file;
	Dwarf *shared;
	char *split_folder; /* NULL where .dwo files are not to be opened */
	GArray *units;
	struct ranges ranges;
	GStringChunk *strings;
	struct intmap cooked; /* maps libdw's strings to demangled names and full paths */
};

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "info",	  "abbrev",	 "str",	   "line",
					      "line_str", "str_offsets", "ranges", "rnglists",
					      "addr",	  "frame",	 NULL };

	return g_strv_contains(needed, strchr(name, '_') + 1);
}

/*
 * libdw reads and inflates every section that it knows, without limit, and opens whatever path a
 * link names. So we load what is needed and hide the rest.
 */
static Dwarf *open_dwarf(struct elf_file *file)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		bool is_dwarf = g_str_has_prefix(section.name, ".debug_") ||
				g_str_has_prefix(section.name, ".zdebug_");
		bool is_unwanted = strcmp(section.name, ".gnu_debugaltlink") == 0 ||
				   g_str_has_prefix(section.name, ".gnu.debuglto_");

		if (is_dwarf ? !is_needed(section.name) || !elf_file_load(file, section.handle)
			     : is_unwanted) {
			section.header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section.handle, &section.header);
		}
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/*
 * Adds the ranges of an entry, and returns whether it had any. Those at address 0 or 1 are left
 * out, as that is where the linker puts code that it has dropped.
 */
static bool add_ranges(struct ranges *ranges, Dwarf_Die *die, uint32_t number)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	bool any = false;

	for (size_t i = 0; i < MOST_RANGES_OF_A_SCOPE &&
			   (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;
	     i++) {
		if (start > 1 && start < end) {
			ranges_add(ranges, start, end, number);
			any = true;
		}
	}
	return any;
}

static void index_units(struct debug_info *info)
{
	Dwarf_CU *handle = NULL;
	struct unit unit = { 0 };

	info->units = g_array_new(false, false, sizeof(unit));
	while (dwarf_get_units(info->dwarf, handle, &handle, NULL, NULL, &unit.die, NULL) == 0) {
		if (unit.die.addr && add_ranges(&info->ranges, &unit.die, info->units->len))
			g_array_append_val(info->units, unit);
	}
	ranges_finish(&info->ranges);
}

/* libdw opens .dwo files by itself, wherever they are, so only a trusted file may name them. */
static char *split_folder_of(const struct elf_file *file, const struct debug_search *search)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
	g_autofree char *path = g_file_read_link(link, NULL);
	struct stat status;

	if (search->root.foreign || !path || fstat(file->fd, &status) != 0 ||
	    (status.st_uid != 0 && status.st_uid != geteuid()))
		return NULL;
	return g_path_get_dirname(path);
}

struct debug_info *debug_info_create(struct elf_file *file, const struct debug_search *search)
{
	struct debug_info info = { .shared_file = debug_file_shared(file, search) };

	info.dwarf = open_dwarf(file);
	if (!info.dwarf) {
		elf_file_destroy(info.shared_file);
		return NULL;
	}
	info.shared = info.shared_file ? open_dwarf(info.shared_file) : NULL;
	if (info.shared)
		dwarf_setalt(info.dwarf, info.shared);
	info.split_folder = split_folder_of(file, search);
	info.strings = g_string_chunk_new(1 << 14);
	return g_memdup2(&info, sizeof(info));
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	for (guint i = 0; info->units && i < info->units->len; i++) {
		struct unit *unit = &g_array_index(info->units, struct unit, i);

		g_clear_pointer(&unit->scopes, g_array_unref);
		ranges_deinit(&unit->ranges);
	}
	g_clear_pointer(&info->units, g_array_unref);
	ranges_deinit(&info->ranges);
	intmap_deinit(&info->cooked);
	g_string_chunk_free(info->strings);
	g_free(info->split_folder);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	elf_file_destroy(info->shared_file);
	g_free(info);
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->dwarf;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static uint32_t add_scope(struct unit *unit, Dwarf_Die *die, uint32_t caller)
{
	struct scope scope = { *die, caller };

	if (!add_ranges(&unit->ranges, die, unit->scopes->len))
		return NO_RANGE;
	g_array_append_val(unit->scopes, scope);
	return unit->scopes->len - 1;
}

static void index_children(struct unit *unit, Dwarf_Die *parent, uint32_t scope, bool in_function,
			   unsigned depth)
{
	Dwarf_Die die;

	if (depth > DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		uint32_t inner;

		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			index_children(unit, &die, add_scope(unit, &die, NO_RANGE), true,
				       depth + 1);
			break;
		case DW_TAG_inlined_subroutine:
			inner = scope == NO_RANGE ? NO_RANGE : add_scope(unit, &die, scope);
			if (inner != NO_RANGE)
				index_children(unit, &die, inner, true, depth + 1);
			break;
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
			/* The code of a lambda hangs under its class, inside a function. */
			if (in_function || unit->types_hold_code)
				index_children(unit, &die, NO_RANGE, in_function, depth + 1);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			index_children(unit, &die, scope, in_function, depth + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static bool is_special_file(const char *folder, const char *name)
{
	g_autofree char *path =
		name[0] == '/' ? g_strdup(name) : g_build_filename(folder, name, NULL);
	struct stat status;

	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* With -gsplit-dwarf the unit is a skeleton, and its functions are in a .dwo file. */
static Dwarf_Die full_unit(const struct debug_info *info, struct unit *unit)
{
	const char *name =
		string_of(&unit->die, DW_AT_dwo_name) ?: string_of(&unit->die, DW_AT_GNU_dwo_name);
	Dwarf_Die split;

	if (!name || !info->split_folder || is_special_file(info->split_folder, name) ||
	    is_special_file(string_of(&unit->die, DW_AT_comp_dir) ?: ".", name) ||
	    dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 ||
	    !split.addr)
		return unit->die;
	return split;
}

static void index_unit(const struct debug_info *info, struct unit *unit)
{
	Dwarf_Die top = full_unit(info, unit);
	int language = dwarf_srclang(&top);

	unit->scopes = g_array_new(false, false, sizeof(struct scope));
	unit->types_hold_code = language != DW_LANG_C_plus_plus &&
				language != DW_LANG_C_plus_plus_11 &&
				language != DW_LANG_C_plus_plus_14;
	index_children(unit, &top, NO_RANGE, false, 0);
	ranges_finish(&unit->ranges);
}

static const char *name_of(struct debug_info *info, struct scope *scope)
{
	if (scope->name)
		return scope->name;

	const char *raw = string_of(&scope->die, DW_AT_linkage_name) ?:
			  string_of(&scope->die, DW_AT_MIPS_linkage_name) ?:
			  string_of(&scope->die, DW_AT_name)		  ?:
									    "??";
	struct intmap_slot *slot = intmap_claim(&info->cooked, (uintptr_t)raw);

	if (!slot->pointer) {
		g_autofree char *plain = demangle(raw);

		slot->pointer = g_string_chunk_insert_const(info->strings, plain ?: raw);
	}
	scope->name = slot->pointer;
	return scope->name;
}

static const char *path_of(struct debug_info *info, struct unit *unit, const char *raw)
{
	if (!raw)
		return NULL;

	struct intmap_slot *slot = intmap_claim(&info->cooked, (uintptr_t)raw);

	if (!slot->pointer) {
		const char *folder = raw[0] == '/' ? NULL : string_of(&unit->die, DW_AT_comp_dir);
		g_autofree char *joined = folder && !g_str_has_prefix(raw, folder)
						  ? g_build_filename(folder, raw, NULL)
						  : NULL;

		slot->pointer = g_string_chunk_insert_const(info->strings, joined ?: raw);
	}
	return slot->pointer;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = 0;

	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static void find_line(struct debug_info *info, struct unit *unit, uint64_t address,
		      struct source_chain *chain)
{
	Dwarf_Lines *rows;
	size_t count;
	bool ends = true;
	int line = 0;

	if (dwarf_getsrclines(&unit->die, &rows, &count) != 0)
		return;

	size_t after = search_first(i, 0, count, row_address(rows, i) > address);

	if (after < count)
		chain->until = MIN(chain->until, row_address(rows, after));

	Dwarf_Line *row = after ? dwarf_onesrcline(rows, after - 1) : NULL;

	if (dwarf_lineendsequence(row, &ends) != 0 || ends || dwarf_lineno(row, &line) != 0)
		return;
	chain->places[0].file = path_of(info, unit, dwarf_linesrc(row, NULL, NULL));
	chain->places[0].line = (uint32_t)line;
}

static struct source_place call_site(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Files *files;
	uint64_t index = number_of(die, DW_AT_call_file, UINT64_MAX);

	if (dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
		return (struct source_place){ 0 };
	return (struct source_place){
		.file = path_of(info, unit, dwarf_filesrc(files, index, NULL, NULL)),
		.line = (uint32_t)number_of(die, DW_AT_call_line, 0),
	};
}

void debug_info_find(struct debug_info *info, uint64_t address, bool lines,
		     struct source_chain *chain)
{
	chain->count = 1;
	chain->until = UINT64_MAX;
	chain->places[0] = (struct source_place){ 0 };
	if (!info)
		return;
	if (!info->units)
		index_units(info);

	uint32_t number = ranges_find(&info->ranges, address, &chain->until);

	if (number == NO_RANGE)
		return;

	struct unit *unit = &g_array_index(info->units, struct unit, number);

	if (!unit->scopes)
		index_unit(info, unit);
	if (lines)
		find_line(info, unit, address, chain);
	number = ranges_find(&unit->ranges, address, &chain->until);
	while (number != NO_RANGE && chain->count < MOST_INLINED) {
		struct scope *scope = &g_array_index(unit->scopes, struct scope, number);

		number = scope->caller;
		if (number == NO_RANGE)
			break;
		chain->places[chain->count - 1].inlined = name_of(info, scope);
		chain->places[chain->count++] =
			lines ? call_site(info, unit, &scope->die) : (struct source_place){ 0 };
	}
}
