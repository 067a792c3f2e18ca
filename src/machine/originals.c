#include "machine/originals.h"

#include "code/line_marks.h"

#define NAMELESS "(anonymous)"

enum {
	LONGEST_LINE = 200
};

/* What a body gets. Its versions share it. */
struct original {
	struct code_details details;
	const char *function; /* NULL where it stays, like the next */
	const char *symbol;
};

struct originals {
	struct mapped_scripts *scripts;
	struct intmap by_source;  /* by a hash of a body's own symbol and details */
	struct intmap by_details; /* the same, by those that they have instead */
	struct intmap inlined;	  /* from the new names to the old */
	struct arena arena;
};

/* The pieces of "hot /app/hot.js:1:13". */
struct script_name {
	size_t length; /* of what comes before the file and its space */
	char *path;
	uint32_t line;
	uint32_t column; /* or 0 */
};

/* The work on one body. */
struct job {
	struct originals *originals;
	const struct code_line *marks; /* see code/line_marks.h */
	const struct code_line *end;
	GHashTable *inlined; /* from the old names to the new */
	/* The last script that was asked for. */
	const char *path;
	const struct mapped_script *script;
	uint32_t first_column; /* of its first line: 2 where a byte-order mark was compiled too */
};

struct originals *originals_create(struct mapped_scripts *scripts)
{
	struct originals *originals = g_new0(struct originals, 1);

	originals->scripts = scripts;
	return originals;
}

void originals_destroy(struct originals *originals)
{
	intmap_deinit(&originals->by_source);
	intmap_deinit(&originals->by_details);
	intmap_deinit(&originals->inlined);
	arena_deinit(&originals->arena);
	g_free(originals);
}

/* Takes ":123" off the end of a text. Gives 0 where that is not there. */
static uint32_t take_last_number(char *text)
{
	char *colon = strrchr(text, ':');
	guint64 number = 0;

	if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &number, NULL))
		*colon = '\0';
	return (uint32_t)number;
}

static char *path_of_script(const char *name)
{
	return name[0] == '/'			    ? g_strdup(name)
	       : g_str_has_prefix(name, "file:///") ? path_of_url(name, "/")
						    : NULL;
}

/* Its `path` is for g_free(), and is NULL for a name of another form. */
static struct script_name split_name(const char *name)
{
	const char *space = strstr(name, " file:///") ?: strstr(name, " /");
	g_autofree char *file = space ? g_strdup(space + 1) : NULL;
	uint32_t last = file ? take_last_number(file) : 0;
	uint32_t first = last ? take_last_number(file) : 0;

	if (!last)
		return (struct script_name){ 0 };
	return (struct script_name){ (size_t)(space - name), path_of_script(file), first ?: last,
				     first ? last : 0 };
}

/* Without a column, several functions of a minified script may have one name. That gives NULL. */
static const struct code_line *find_mark(const struct job *job, uint32_t offset, const char *file,
					 const char *inlined)
{
	const struct code_line *found = NULL;

	for (const struct code_line *mark = job->marks; mark < job->end; mark++) {
		if (mark->offset != offset || g_strcmp0(mark->file, file) != 0 ||
		    g_strcmp0(mark->inlined, inlined) != 0)
			continue;
		if (found && inlined && found->column != mark->column)
			return NULL;
		found = mark;
	}
	return found;
}

static void choose_script(struct job *job, const char *file)
{
	if (job->path && strcmp(job->path, file) == 0)
		return;

	const struct code_line *mark = find_mark(job, MARK_SCRIPT_LENGTH, file, NULL);
	uint32_t length = mark ? mark->column : 0;
	g_autofree char *path = path_of_script(file);

	job->path = arena_string(&job->originals->arena, file);
	job->script = path ? mapped_scripts_get(job->originals->scripts, path, length) : NULL;
	job->first_column = 1 + (job->script && length > job->script->generated->length);
}

static struct text_place place_in_script(const struct job *job, uint32_t line, uint32_t column)
{
	return (struct text_place){ line - 1,
				    column - MIN(column, line == 1 ? job->first_column : 1) };
}

static const struct segment *find_segment(struct job *job, const char *file, uint32_t line,
					  uint32_t column)
{
	if (!file || !line)
		return NULL;
	choose_script(job, file);
	if (!job->script)
		return NULL;
	return column ? source_map_find(job->script->generated->map,
					place_in_script(job, line, column))
		      : source_map_find_line(job->script->generated->map, line - 1);
}

/*
 * The original form of a function's name, or NULL. The code outside all functions of a script
 * begins at its start, and keeps its name, as it may come from many files.
 */
static const char *original_name(struct job *job, const char *name, bool is_inlined)
{
	struct script_name parts = split_name(name);
	g_autofree char *path = parts.path;
	g_autofree char *own = g_strndup(name, parts.length);
	bool is_nameless = strcmp(own, NAMELESS) == 0;
	const struct code_line *start =
		parts.column ? NULL
			     : find_mark(job, is_inlined ? MARK_INLINED_START : MARK_START, path,
					 is_inlined ? name : NULL);
	uint32_t column = start ? start->column : parts.column;
	const struct segment *segment = find_segment(job, path, parts.line, column);

	if (!segment || (is_nameless && parts.line == 1 && column <= 1))
		return NULL;

	g_autofree char *found =
		column ? generated_script_function(job->script->generated, is_nameless ? "" : own,
						   place_in_script(job, parts.line, column))
		       : NULL;
	g_autofree char *whole =
		g_strdup_printf("%s %s:%u:%u", found ?: own, segment->file->path,
				segment->original.line + 1, segment->original.column + 1);

	return arena_string(&job->originals->arena, whole);
}

static const char *original_inlined(struct job *job, const char *name)
{
	const char *original = g_hash_table_lookup(job->inlined, name);

	if (!original) {
		original = original_name(job, name, true) ?: name;
		g_hash_table_insert(job->inlined, (char *)name, (char *)original);
		intmap_claim(&job->originals->inlined, (uintptr_t)original)->pointer = (char *)name;
	}
	return original;
}

/* Where the map does not have the text, listings look for the original file. */
static const char *original_text(struct job *job, const struct segment *segment)
{
	size_t length = 0;
	const char *line =
		job->script->is_secret
			? NULL
			: original_file_line(segment->file, segment->original.line, &length);

	if (!line)
		return NULL;
	if (length > LONGEST_LINE)
		length = (size_t)((g_utf8_find_prev_char(line, line + LONGEST_LINE + 1) ?: line) -
				  line);
	return g_strchomp(arena_copy(&job->originals->arena, line, length));
}

static void apply_to_line(struct job *job, struct code_line *line)
{
	if (line->inlined)
		line->inlined = original_inlined(job, line->inlined);

	const struct segment *segment = find_segment(job, line->file, line->line, line->column);

	if (!segment)
		return;
	line->file = segment->file->path;
	line->line = segment->original.line + 1;
	line->column = segment->original.column + 1;
	line->text = original_text(job, segment);
}

/* What comes before the function's name in a symbol tells its tier, and stays. */
static const char *original_symbol(struct arena *arena, const struct code_body *body,
				   const char *original)
{
	struct script_name symbol = split_name(body->symbol), function = split_name(body->function);
	size_t kept = symbol.length;

	if (kept >= function.length &&
	    memcmp(body->symbol + kept - function.length, body->function, function.length) == 0)
		kept -= function.length;

	g_autofree char *text = g_strdup_printf("%.*s%s", (int)kept, body->symbol, original);

	g_free(symbol.path);
	g_free(function.path);
	return arena_string(arena, text);
}

static struct original *work_out(struct originals *originals, const struct code_body *body)
{
	const struct code_details *details = body->details;
	struct original *original = arena_new(&originals->arena, struct original);
	g_autoptr(GHashTable) inlined = g_hash_table_new(g_str_hash, g_str_equal);
	struct job job = { originals, .inlined = inlined };

	original->details = *details;
	if (details->line_count) {
		struct code_line *lines = arena_copy(&originals->arena, details->lines,
						     details->line_count * sizeof(*lines));

		job.marks = job.end = details->lines + details->line_count;
		while (job.marks > details->lines && job.marks[-1].offset >= MARK_SCRIPT_LENGTH)
			job.marks--;
		for (uint32_t i = 0; i < details->line_count; i++)
			apply_to_line(&job, &lines[i]);
		original->details.lines = lines;
	}
	original->function = original_name(&job, body->function, false);
	if (original->function)
		original->symbol = original_symbol(&originals->arena, body, original->function);
	intmap_claim(&originals->by_details, (uintptr_t)&original->details)->pointer = original;
	return original;
}

static bool is_from_script(const struct code_body *body)
{
	g_autofree char *path = split_name(body->function).path;

	return path || details_start(body->details);
}

void originals_apply(void *context, struct code_body *body)
{
	struct originals *originals = context;
	uint64_t key = hash_u64((uintptr_t)body->symbol) + (uintptr_t)body->details;
	struct original *original = intmap_pointer(&originals->by_source, key);

	if (!original && !is_from_script(body))
		return;
	if (!original) {
		original = work_out(originals, body);
		intmap_claim(&originals->by_source, key)->pointer = original;
	}
	body->details = &original->details;
	body->function = original->function ?: body->function;
}

const char *originals_symbol(const struct originals *originals, const struct code_body *body)
{
	const struct original *original =
		intmap_pointer(&originals->by_details, (uintptr_t)body->details);

	return original ? original->symbol : NULL;
}

const char *originals_undo(const struct originals *originals, const char *inlined)
{
	return intmap_pointer(&originals->inlined, (uintptr_t)inlined) ?: inlined;
}
