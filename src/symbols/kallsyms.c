#include "symbols/kallsyms.h"

#include "base/files.h"
#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	PAGE = 4096,
	/*
	 * This stands in place of a binding for a symbol that perf would not show, such as one in
	 * read-only data.
	 */
	NOT_SHOWN = 0xff,
};

/*
 * Names stay in the text, where parse_line() rewrites each line to end in
 *
 *     whether a module follows (a byte), name, NUL [, module, NUL]
 */
struct kallsyms {
	char *text;
	struct symbol *entries; /* every line */
	size_t count;
	struct symtab *symtab;
};

/* Gives what follows the address, or NULL. */
static char *parse_address(char *at, uint64_t *address)
{
	uint64_t value = 0;
	size_t digits = 0;

	if (at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	for (; g_ascii_isxdigit(at[digits]); digits++)
		value = value << 4 | (uint64_t)((at[digits] & 15) + 9 * (at[digits] >> 6));
	*address = value;
	return digits && digits <= 16 && is_blank(at[digits]) ? at + digits : NULL;
}

static uint8_t binding_of_type(char type)
{
	switch (type | 0x20) {
	case 't':
	case 'w':
	case 'd':
	case 'b':
		return type == 'W' ? STB_WEAK : g_ascii_isupper(type) ? STB_GLOBAL : STB_LOCAL;
	default:
		return NOT_SHOWN;
	}
}

/* "ffffffffc0a01000 t ext4_bmap\t[ext4]", with a NUL in place of the newline. */
static bool parse_line(char *line, struct symbol *entry)
{
	if (line[0] == '\xef' && line[1] == '\xbb' && line[2] == '\xbf')
		line += 3;

	char *type = parse_address(skip_blanks(line), &entry->start);

	if (!type)
		return false;
	type = skip_blanks(type);
	if (!(g_ascii_isalpha(*type) || *type == '?') || !is_blank(type[1]))
		return false;

	char *name = skip_blanks(type + 1);
	char *name_end = name + strcspn(name, " \t\r");
	char *module = skip_blanks(name_end);
	size_t module_length = *module == '[' ? strcspn(module + 1, "]") : 0;

	entry->name = name;
	entry->size = 0;
	entry->unnamed = false;
	entry->binding = name[0] == '$' ? NOT_SHOWN : binding_of_type(*type);
	name[-1] = (char)(module_length != 0);
	*name_end = '\0';
	if (module_length) {
		memmove(name_end + 1, module + 1, module_length);
		name_end[1 + module_length] = '\0';
	}
	return name != name_end;
}

static const char *module_of(const struct symbol *entry)
{
	return entry->name[-1] ? entry->name + strlen(entry->name) + 1 : NULL;
}

/* Gives the number of lines that made no sense. */
static size_t parse_text(struct kallsyms *kallsyms, size_t size)
{
	char *end = kallsyms->text + size;
	size_t capacity = 0, garbage = 0;

	for (char *line = kallsyms->text, *line_end; line < end; line = line_end + 1) {
		line_end = memchr(line, '\n', (size_t)(end - line)) ?: end;
		*line_end = '\0';
		if (kallsyms->count == capacity) {
			capacity = MAX(capacity * 2, size / 32 + 1);
			kallsyms->entries = g_renew(struct symbol, kallsyms->entries, capacity);
		}
		if (parse_line(line, &kallsyms->entries[kallsyms->count]))
			kallsyms->count++;
		else
			garbage += skip_blanks(line) != line_end;
	}
	return garbage;
}

/* A module's size is not listed, so its last symbol is taken to end with the following page. */
static void add_entry(struct symtab *symtab, struct symbol entry, const struct symbol *next)
{
	uint64_t size = 2 * PAGE - (entry.start % PAGE ?: PAGE);

	if (next && next->start == entry.start)
		return; /* perf shows the last alias */
	if (next && (next->start - entry.start < size ||
		     (g_strcmp0(module_of(&entry), module_of(next)) == 0 &&
		      next->start - entry.start <= UINT32_MAX)))
		size = next->start - entry.start;
	entry.size = (uint32_t)size;
	symtab_add(symtab, &entry);
}

static void build_table(struct kallsyms *kallsyms)
{
	const struct symbol *previous = NULL;

	kallsyms->symtab = symtab_create();
	for (size_t i = 0; i < kallsyms->count; i++) {
		const struct symbol *entry = &kallsyms->entries[i];

		if (entry->binding == NOT_SHOWN)
			continue;
		if (previous)
			add_entry(kallsyms->symtab, *previous, entry);
		previous = entry;
	}
	if (previous)
		add_entry(kallsyms->symtab, *previous, NULL);
	symtab_finish(kallsyms->symtab);
}

static bool load(struct kallsyms *kallsyms, const char *path, struct notices *notices,
		 GError **error)
{
	size_t size;

	kallsyms->text = read_file(&size, "%s", path);
	if (!kallsyms->text)
		return fail_errno(error, "cannot read %s", path);
	if (text_has_utf16_mark(kallsyms->text, size)) {
		g_autofree char *wide = kallsyms->text;

		kallsyms->text = text_from_utf16(wide, &size, path, error);
		if (!kallsyms->text)
			return false;
	}
	text_unify_line_ends(kallsyms->text, size);

	size_t garbage = parse_text(kallsyms, size);

	if (!kallsyms->count)
		return fail(error, ERROR_CORRUPT,
			    "%s lists no symbols: expected lines of ADDRESS TYPE NAME", path);
	if (garbage)
		notice(notices, "%s: skipped %zu %s not ADDRESS TYPE NAME", path, garbage,
		       garbage == 1 ? "line that is" : "lines that are");
	symbols_sort(kallsyms->entries, kallsyms->count);
	if (!kallsyms->entries[kallsyms->count - 1].start)
		return fail(error, ERROR_DENIED,
			    "every address in %s is zero: read it as root, or after "
			    "`sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`",
			    path);
	build_table(kallsyms);
	return true;
}

struct kallsyms *kallsyms_load(const char *path, struct notices *notices, GError **error)
{
	scoped(kallsyms) kallsyms = g_new0(struct kallsyms, 1);

	return load(kallsyms, path, notices, error) ? g_steal_pointer(&kallsyms) : NULL;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	symtab_destroy(kallsyms->symtab);
	g_free(kallsyms->entries);
	g_free(kallsyms->text);
	g_free(kallsyms);
}

const struct symtab *kallsyms_symbols(const struct kallsyms *kallsyms)
{
	return kallsyms->symtab;
}

const char *kallsyms_module(const struct kallsyms *kallsyms G_GNUC_UNUSED,
			    const struct symbol *symbol)
{
	return module_of(symbol);
}

uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name)
{
	for (size_t i = 0; i < kallsyms->count; i++) {
		if (strcmp(kallsyms->entries[i].name, name) == 0)
			return kallsyms->entries[i].start;
	}
	return 0;
}

uint64_t kallsyms_peek(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	char line[1024];
	uint64_t address = 0;

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file)) {
		struct symbol entry;

		line[strcspn(line, "\n")] = '\0';
		if (parse_line(line, &entry) && strcmp(entry.name, name) == 0) {
			address = entry.start;
			break;
		}
	}
	fclose(file);
	return address;
}
