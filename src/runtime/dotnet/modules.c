#include "runtime/dotnet/modules.h"

#include "base/clock.h"
#include "base/intmap.h"
#include "process/named_file.h"
#include "runtime/dotnet/assembly.h"
#include "runtime/dotnet/events.h"

#include <limits.h>
#include <sys/stat.h>

enum {
	MOST_MODULES = 1 << 14,
	/* Of metadata, IL and PDBs together, for one process. */
	MOST_BYTES = 512 << 20,
	LARGEST_LAST_METHOD = 64 << 10,
};

struct module {
	char *path;
	uint8_t pdb_guid[GUID_SIZE]; /* as the loaded assembly has it; zeros where it has none */
	bool has_sought_metadata;
	bool has_sought_pdb;
	struct metadata *metadata;
	GBytes *il; /* the part of the image that has the methods; or NULL */
	uint32_t il_address;
	struct pdb *pdb;
};

struct modules {
	const struct process_handle *handle;
	struct notices *notices;
	struct intmap by_id;
	struct bundle *bundle;
	char *bundle_folder; /* with its last slash */
	uint64_t bytes_read;
};

/* An assembly's file while it is being read. */
struct opened {
	int fd; /* -1 where it is in the bundle */
	struct file_part file;
	struct assembly assembly;
};

struct modules *modules_create(const struct process_handle *handle, struct notices *notices)
{
	struct modules *modules = g_new0(struct modules, 1);

	modules->handle = handle;
	modules->notices = notices;
	return modules;
}

static void module_destroy(struct module *module)
{
	g_clear_pointer(&module->metadata, metadata_destroy);
	g_clear_pointer(&module->pdb, pdb_destroy);
	g_clear_pointer(&module->il, g_bytes_unref);
	g_free(module->path);
	g_free(module);
}

void modules_destroy(struct modules *modules)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&modules->by_id, slot));)
		module_destroy(slot->pointer);
	intmap_deinit(&modules->by_id);
	g_clear_pointer(&modules->bundle, bundle_destroy);
	g_free(modules->bundle_folder);
	g_free(modules);
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return g_strndup(path, slash ? (size_t)(slash + 1 - path) : 0);
}

void modules_set_bundle(struct modules *modules, struct bundle *bundle, const char *path)
{
	g_clear_pointer(&modules->bundle, bundle_destroy);
	g_free(modules->bundle_folder);
	modules->bundle = bundle;
	modules->bundle_folder = folder_of(path);
}

void modules_add(struct modules *modules, struct cursor payload)
{
	uint64_t id = cursor_u64(&payload);
	struct module *old = intmap_pointer(&modules->by_id, id);

	cursor_bytes(&payload, 16); /* its assembly, and flags */

	g_autofree char *path = event_take_string(&payload);

	g_free(event_take_string(&payload)); /* that of a native image, which Linux never has */
	cursor_u16(&payload);

	const uint8_t *guid = cursor_bytes(&payload, GUID_SIZE);

	if (!guid || (!old && modules->by_id.count == MOST_MODULES))
		return;
	/* Each rundown lists it again, but an unloaded module's id may also go to another. */
	if (old && strcmp(old->path, path) == 0 && memcmp(old->pdb_guid, guid, GUID_SIZE) == 0)
		return;
	g_clear_pointer(&old, module_destroy);

	struct module *module = g_new0(struct module, 1);

	module->path = g_strdup(strlen(path) < PATH_MAX ? path : "");
	memcpy(module->pdb_guid, guid, GUID_SIZE);
	intmap_claim(&modules->by_id, id)->pointer = module;
}

bool modules_know(const struct modules *modules, uint64_t id)
{
	return intmap_get(&modules->by_id, id);
}

static bool has_guid(const struct module *module)
{
	return memcmp(module->pdb_guid, (uint8_t[GUID_SIZE]){ 0 }, GUID_SIZE) != 0;
}

static bool is_older_than_process(const struct modules *modules, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       (uint64_t)status.st_ctim.tv_sec * SECOND + (uint64_t)status.st_ctim.tv_nsec <=
		       modules->handle->start_wall;
}

static int open_file(struct modules *modules, const char *path)
{
	g_autoptr(GError) error = NULL;
	int fd = process_open_named_file(modules->handle, path, &error);

	if (error_is(error, ERROR_DENIED))
		notice_once(modules->notices, path, "%s, so the recording has no lines from it",
			    error->message);
	return fd;
}

/* A file may have been built again since it was loaded. Its PDB's GUID or else its date tells. */
static bool open_module(struct modules *modules, const struct module *module, struct opened *opened)
{
	bool is_bundled = modules->bundle &&
			  g_str_has_prefix(module->path, modules->bundle_folder) &&
			  bundle_find(modules->bundle,
				      module->path + strlen(modules->bundle_folder), &opened->file);

	if (!is_bundled && *module->path == '/') {
		opened->fd = open_file(modules, module->path);
		opened->file = file_part_of(opened->fd);
	}
	return (is_bundled || opened->fd >= 0) && assembly_read(&opened->assembly, &opened->file) &&
	       memcmp(opened->assembly.pdb_id, module->pdb_guid, GUID_SIZE) == 0 &&
	       (has_guid(module) || is_older_than_process(modules, opened->file.fd));
}

static void close_module(struct opened *opened)
{
	fd_close(&opened->fd);
	g_clear_pointer(&opened->file.content, g_bytes_unref);
}

static GBytes *counted(struct modules *modules, GBytes *bytes)
{
	modules->bytes_read += bytes ? g_bytes_get_size(bytes) : 0;
	return bytes;
}

/* Compilers put the IL of all methods together, in one section. */
static void read_il(struct modules *modules, struct module *module, const struct file_part *file)
{
	uint32_t lowest = UINT32_MAX, highest = 0;

	for (uint32_t row = metadata_row_count(module->metadata, TABLE_METHOD); row; row--) {
		uint32_t address = il_address(module->metadata, TABLE_METHOD << 24 | row);

		lowest = MIN(lowest, address ?: lowest);
		highest = MAX(highest, address);
	}
	module->il_address = lowest;
	if (highest)
		module->il = counted(
			modules,
			assembly_read_image(file, lowest, highest - lowest + LARGEST_LAST_METHOD));
}

const struct metadata *modules_metadata(struct modules *modules, uint64_t id)
{
	struct module *module = intmap_pointer(&modules->by_id, id);
	struct opened opened = { .fd = -1 };

	if (!module || module->has_sought_metadata || modules->bytes_read > MOST_BYTES)
		return module ? module->metadata : NULL;
	module->has_sought_metadata = true;
	if (open_module(modules, module, &opened)) {
		struct file_range range = opened.assembly.metadata;
		g_autoptr(GBytes) bytes =
			counted(modules, file_part_read(&opened.file, range.offset, range.size));

		module->metadata = metadata_create(bytes);
		if (module->metadata)
			read_il(modules, module, &opened.file);
	}
	close_module(&opened);
	return module->metadata;
}

struct il_outline *modules_outline(struct modules *modules, uint64_t id, uint32_t token)
{
	const struct metadata *metadata = modules_metadata(modules, id);
	const struct module *module = intmap_pointer(&modules->by_id, id);

	if (!metadata || il_address(metadata, token) < module->il_address)
		return NULL;

	struct cursor body = cursor_over_bytes(module->il);

	cursor_bytes(&body, il_address(metadata, token) - module->il_address);
	return il_outline_create(metadata, body);
}

static struct pdb *read_pdb_beside(struct modules *modules, const struct module *module,
				   const struct assembly *assembly)
{
	g_autofree char *folder = folder_of(module->path);
	g_autofree char *path = g_strconcat(folder, assembly->pdb_name, NULL);
	scoped_fd fd = open_file(modules, path);

	if (fd < 0)
		return NULL;

	struct file_part file = file_part_of(fd);
	g_autoptr(GBytes) bytes = counted(modules, file_part_read(&file, 0, file.size));
	struct pdb *pdb = pdb_create(bytes, assembly->pdb_id);

	if (!pdb)
		notice_once(modules->notices, path, "%s %s, so the recording has no lines from it",
			    path,
			    file.size > LARGEST_PIECE
				    ? "is too large"
				    : "is not the portable PDB of the assembly beside it");
	return pdb;
}

struct pdb *modules_pdb(struct modules *modules, uint64_t id)
{
	struct module *module = intmap_pointer(&modules->by_id, id);
	struct opened opened = { .fd = -1 };

	if (!module || module->has_sought_pdb || modules->bytes_read > MOST_BYTES)
		return module ? module->pdb : NULL;
	module->has_sought_pdb = true;
	if (has_guid(module) && open_module(modules, module, &opened)) {
		g_autoptr(GBytes) embedded =
			counted(modules, assembly_embedded_pdb(&opened.assembly, &opened.file));

		module->pdb = pdb_create(embedded, opened.assembly.pdb_id)
				      ?: read_pdb_beside(modules, module, &opened.assembly);
	}
	close_module(&opened);
	return module->pdb;
}
