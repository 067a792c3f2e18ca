#include "machine/mapped_scripts.h"

#include "base/files.h"
#include "machine/source_files.h"

#include <sys/stat.h>

enum {
	LARGEST_FILE = 256 << 20
};

struct mapped_scripts {
	const struct dso_set *set;
	GHashTable *known; /* by length and path */
};

struct file_text {
	char *text;
	size_t size;
	struct source_doubts doubts;
};

static void free_script(void *item)
{
	struct mapped_script *script = item;

	g_clear_pointer(&script->generated, generated_script_destroy);
	g_free(script);
}

struct mapped_scripts *mapped_scripts_create(const struct dso_set *set)
{
	struct mapped_scripts *scripts = g_new0(struct mapped_scripts, 1);

	scripts->set = set;
	scripts->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_script);
	return scripts;
}

void mapped_scripts_destroy(struct mapped_scripts *scripts)
{
	g_hash_table_destroy(scripts->known);
	g_free(scripts);
}

/* No more is read than the file's size, which is 0 for those in /proc. */
static bool read_text(const struct dso_set *set, const char *path, struct file_text *file)
{
	scoped_fd fd = path ? source_file_find(set, path, &file->doubts) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > LARGEST_FILE)
		return false;
	file->text = g_malloc0((size_t)status.st_size + 1);

	ssize_t size = read_at(fd, file->text, (size_t)status.st_size, 0);

	file->size = (size_t)MAX(size, 0);
	return true;
}

/*
 * Reads the map that the script names, or else the one beside it. Gives the path at which its
 * relative paths start. Without a map it gives NULL, and an error only if the script names one.
 */
static char *read_map(const struct dso_set *set, const char *path, const struct file_text *script,
		      struct file_text *map, GError **error)
{
	g_autofree char *url = script_map_url(script->text, script->size);
	g_autofree char *folder = g_path_get_dirname(path);

	if (url && g_str_has_prefix(url, "data:")) {
		map->text = data_url_decode(url, &map->size) ?: g_strdup("");
		map->doubts = script->doubts;
		return g_strdup(path);
	}

	g_autofree char *named = url ? path_of_url(url, folder) : NULL;
	g_autofree char *beside = g_strconcat(path, ".map", NULL);

	if (read_text(set, named, map))
		return g_steal_pointer(&named);
	if (read_text(set, beside, map))
		return g_steal_pointer(&beside);
	if (named)
		error_set(error, ERROR_MISSING, "cannot read %s", named);
	else if (url)
		error_set(error, ERROR_MISSING,
			  "it is at %.200s, and nothing is fetched; save it as %s", url, beside);
	return NULL;
}

static bool load_map(struct mapped_script *result, const struct dso_set *set, const char *path,
		     const struct file_text *script, GError **error)
{
	struct file_text file = { 0 };
	g_autofree char *map_path = read_map(set, path, script, &file, error);
	g_autofree char *text = file.text;

	if (!map_path)
		return false;
	if (script->doubts.is_newer || file.doubts.is_newer)
		return fail(error, ERROR_FAILED,
			    "%s is newer than the recording; --symfs / uses it anyway",
			    script->doubts.is_newer ? "the script" : "it");

	g_autofree char *folder = g_path_get_dirname(map_path);
	struct source_map *map = source_map_parse(text, file.size, folder, error);

	result->is_secret = file.doubts.is_secret;
	result->generated =
		map ? generated_script_create(script->text, script->size, map, error) : NULL;
	return result->generated;
}

/* Some loaders keep a byte-order mark, and others take it off. */
static bool has_length(const struct generated_script *script, uint32_t length)
{
	return !length || length == script->length || length == script->length + script->has_mark;
}

static void load(struct mapped_script *result, const struct dso_set *set, const char *path,
		 uint32_t length)
{
	struct file_text script = { 0 };
	g_autoptr(GError) error = NULL;

	if (!read_text(set, path, &script)) {
		notice_once(
			set->notices, "missing script",
			"cannot read %s to look for its source map; --symfs names the root of a container's files",
			path);
		return;
	}
	if (load_map(result, set, path, &script, &error) &&
	    !has_length(result->generated, length)) {
		g_clear_pointer(&result->generated, generated_script_destroy);
		error_set(&error, ERROR_FAILED, "the script on disk is not the one that ran");
	}
	if (error)
		notice(set->notices, "the source map of %s is not used: %s", path, error->message);
	g_free(script.text);
}

const struct mapped_script *mapped_scripts_get(struct mapped_scripts *scripts, const char *path,
					       uint32_t length)
{
	g_autofree char *key = g_strdup_printf("%u %s", length, path);
	struct mapped_script *script = g_hash_table_lookup(scripts->known, key);

	if (!script) {
		script = g_new0(struct mapped_script, 1);
		load(script, scripts->set, path, length);
		g_hash_table_insert(scripts->known, g_steal_pointer(&key), script);
	}
	return script->generated ? script : NULL;
}
