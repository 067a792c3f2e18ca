#include "symbols/debug_file.h"

#include "base/cursor.h"
#include "base/files.h"
#include "symbols/debuginfod.h"

#include <libdeflate.h>
#include <lzma.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	LARGEST_EMBEDDED = 256 << 20
};

static int open_nothing(const void *context G_GNUC_UNUSED, const char *path G_GNUC_UNUSED)
{
	return -1;
}

const struct file_root unreachable_root = { open_nothing, NULL, true };

/* What a debug file must match: the build id where the program has one, else the checksum. */
struct wanted {
	const struct build_id *build_id;
	uint32_t checksum;
};

static uint32_t checksum_of(const struct elf_file *file)
{
	uint8_t block[1 << 14];
	uint32_t sum = 0;

	for (uint64_t at = 0; at < MIN(file->size, file->allowance); at += sizeof(block)) {
		size_t size = MIN(sizeof(block), file->size - at);

		if (!elf_file_read(file, at, block, size))
			break;
		sum = libdeflate_crc32(sum, block, size);
	}
	return sum;
}

bool debug_file_has_dwarf(const struct elf_file *file)
{
	struct elf_section section;

	return elf_file_section_named(file, ".debug_info", &section) ||
	       elf_file_section_named(file, ".zdebug_info", &section);
}

static struct elf_file *accept_file(int fd, const struct wanted *wanted)
{
	scoped(elf_file) file = fd < 0 ? NULL : elf_file_open(fd, "", NULL);
	struct elf_section section;

	/* A link may name the stripped program itself, so a file with nothing to add is refused. */
	if (!file ||
	    (!elf_file_section_of_type(file, SHT_SYMTAB, &section) &&
	     !elf_file_section_named(file, ".debug_str", &section) && !debug_file_has_dwarf(file)))
		return NULL;
	if (wanted->build_id->size ? !build_id_equal(wanted->build_id, &file->build_id)
				   : wanted->checksum != checksum_of(file))
		return NULL;
	return g_steal_pointer(&file);
}

static struct elf_file *try_path(const struct debug_search *search, const char *path,
				 const struct wanted *wanted)
{
	struct elf_file *found = NULL;

	if (search->symfs) {
		g_autofree char *inside = g_build_filename(search->symfs, path, NULL);

		found = accept_file(open_regular(inside, NULL), wanted);
	}
	if (found)
		return found;
	return accept_file(search->root.open ? search->root.open(search->root.context, path)
					     : open_regular(path, NULL),
			   wanted);
}

static struct elf_file *find_by_build_id(const struct build_id *id,
					 const struct debug_search *search)
{
	if (id->size < 2)
		return NULL;

	g_autofree char *hex = build_id_text(id);
	g_autofree char *path =
		g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);

	const struct wanted wanted = { .build_id = id };
	struct elf_file *found = try_path(search, path, &wanted);

	/* No process can choose this path, so for a container our own files are tried too. */
	if (!found && search->root.foreign)
		found = accept_file(open_regular(path, NULL), &wanted);
	return found;
}

static struct elf_file *download(const struct build_id *id, const struct debug_search *search)
{
	return search->offline ? NULL
			       : accept_file(debuginfod_fetch_debug_file(id),
					     &(struct wanted){ .build_id = id });
}

static struct elf_file *find_by_link(struct elf_file *file, const struct debug_search *search)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug" }, { DEBUG_ROOT, "" } };
	Elf_Data *link = elf_file_load_named(file, ".gnu_debuglink");

	if (!link)
		return NULL;

	struct cursor cur = cursor_over(link->d_buf, link->d_size);
	const char *name = cursor_string(&cur);

	cursor_bytes(&cur, 3 - strlen(name) % 4);

	struct wanted wanted = { &file->build_id, cursor_u32(&cur) };
	g_autofree char *folder = g_path_get_dirname(search->path);
	struct elf_file *found = NULL;

	if (cur.overrun || strchr(name, '/'))
		return NULL;
	for (size_t i = 0; !found && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path =
			g_build_filename(places[i][0], folder, places[i][1], name, NULL);

		found = try_path(search, path, &wanted);
	}
	return found;
}

struct elf_file *debug_file_find(struct elf_file *file, const struct debug_search *search)
{
	struct elf_file *found = find_by_build_id(&file->build_id, search);

	if (!found)
		found = find_by_link(file, search);
	if (!found && !debug_file_has_dwarf(file))
		found = download(&file->build_id, search);
	return found;
}

struct elf_file *debug_file_shared(struct elf_file *file, const struct debug_search *search)
{
	Elf_Data *link = elf_file_load_named(file, ".gnu_debugaltlink");

	if (!link)
		return NULL;

	struct cursor cur = cursor_over(link->d_buf, link->d_size);
	const char *name = cursor_string(&cur);
	struct build_id id = { .size = MIN(cursor_remaining(&cur), BUILD_ID_MAX) };
	g_autofree char *folder = g_path_get_dirname(search->path);
	g_autofree char *path = g_build_filename(name[0] == '/' ? "/" : folder, name, NULL);

	if (!id.size)
		return NULL;
	cursor_copy(&cur, id.bytes, id.size);

	struct elf_file *found = try_path(search, path, &(struct wanted){ .build_id = &id });

	if (!found)
		found = find_by_build_id(&id, search);
	return found ?: download(&id, search);
}

struct elf_file *debug_file_embedded(struct elf_file *file)
{
	Elf_Data *packed = elf_file_load_named(file, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;
	g_autofree char *memory = NULL;
	lzma_ret status = LZMA_OK;

	if (!packed || lzma_stream_decoder(&stream, LARGEST_EMBEDDED, 0) != LZMA_OK)
		return NULL;
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	for (size_t room = 1 << 16; status == LZMA_OK && room <= LARGEST_EMBEDDED; room *= 2) {
		memory = g_realloc(memory, room);
		stream.next_out = (uint8_t *)memory + stream.total_out;
		stream.avail_out = room - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}

	size_t size = stream.total_out;

	lzma_end(&stream);
	if (status != LZMA_STREAM_END)
		return NULL;
	return elf_file_adopt(g_steal_pointer(&memory), size, "", NULL);
}
