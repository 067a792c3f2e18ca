#include "record/mapping_check.h"

#include "process/status.h"
#include "record/synthesize.h"
#include "remote/mapped_elf.h"
#include "remote/moved_text.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* For opening the files of one process. Files that are left then are told apart by inode alone. */
#define TIME_FOR_FILES (200 * MILLISECOND)

/* A mapping as /proc shows it. */
struct present {
	const struct process_mapping *mapping;
	struct elf_image *image; /* or NULL */
};

static bool is_file(const struct process_mapping *mapping)
{
	return *mapping->path == '/' && !path_is_anonymous(mapping->path);
}

static bool holds_inode(struct mapped_files *files, const struct dso *dso, uint64_t inode)
{
	scoped_fd fd = mapped_files_descriptor(files, dso);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

static bool is_same_file(struct mapped_files *files, const struct dso *dso,
			 const struct present *present)
{
	const struct process_mapping *mapping = present->mapping;

	if (!is_file(mapping))
		return strcmp(dso->path, mapping->path) == 0;
	if (dso->build_id.size)
		return present->image
			       ? build_id_equal(&dso->build_id, elf_image_build_id(present->image))
			       : holds_inode(files, dso, mapping->inode);
	return dso->inode == mapping->inode &&
	       dso->device == makedev(mapping->major, mapping->minor) &&
	       (!dso->stamp || !present->image ||
		dso->stamp == elf_file_stamp(elf_image_file(present->image)));
}

/* The protection does not matter, since a JIT makes its code writable now and then. */
static bool is_same(struct mapped_files *files, const struct mapping *known,
		    const struct present *present)
{
	const struct process_mapping *mapping = present->mapping;

	if (known->anonymous || path_is_anonymous(mapping->path))
		return known->anonymous && path_is_anonymous(mapping->path);
	return known->start - known->offset == mapping->start - mapping->offset &&
	       is_same_file(files, known->dso, present);
}

static void add_range(GArray *ranges, struct address_range range)
{
	struct address_range *last =
		ranges->len ? &g_array_index(ranges, struct address_range, ranges->len - 1) : NULL;

	if (last && last->end == range.start)
		last->end = range.end;
	else
		g_array_append_val(ranges, range);
}

/* Adds the parts of a mapping that the space has right, and returns their size. */
static uint64_t find_unchanged(struct mapping_check *check, struct mapped_files *files,
			       const struct address_space *space, const struct present *present)
{
	const struct process_mapping *mapping = present->mapping;
	uint64_t size = 0;

	for (size_t i = address_space_first_after(space, mapping->start);
	     i < space->count && space->mappings[i]->start < mapping->end; i++) {
		const struct mapping *known = space->mappings[i];
		struct address_range both = { MAX(known->start, mapping->start),
					      MIN(known->end, mapping->end) };

		if (!is_same(files, known, present))
			continue;
		add_range(check->unchanged, both);
		size += both.end - both.start;
	}
	return size;
}

static void pack_present(GByteArray *to, const struct mapping_check_setup *setup, pid_t pid,
			 const struct present *present)
{
	bool by_build_id = present->image && setup->tracker->attr.build_id;

	synthesize_present_mapping(to, setup->tracker, pid, setup->time, present->mapping,
				   by_build_id ? elf_image_build_id(present->image) : NULL);
}

bool mapping_check_init(struct mapping_check *check, const struct mapping_check_setup *setup,
			const struct process *process)
{
	uint64_t deadline = clock_now() + TIME_FOR_FILES;
	g_autoptr(GArray) listed = process_mappings(process->pid, NULL);
	scoped(process_handle) handle = listed ? process_handle_create(process->pid, NULL) : NULL;

	/* A process that has just ended has an empty list. */
	if (!handle || !process_is_running(process->pid))
		return false;

	g_autofree char *program = process_link(process_living_thread(process->pid), "exe");
	g_autoptr(GArray) mappings =
		moved_text_restore_by(handle, listed, deadline - TIME_FOR_FILES / 2);

	*check = (struct mapping_check){ g_array_new(FALSE, FALSE, sizeof(struct address_range)),
					 g_byte_array_new(), g_byte_array_new() };
	for (guint i = 0; i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);
		bool is_code = mapping->protection & PROT_EXEC;
		scoped(elf_image) image =
			is_code && is_file(mapping) && clock_now() < deadline
				? mapped_elf_find(handle, mapping, &(struct build_id){ 0 }, NULL)
				: NULL;
		struct present present = { mapping, image };
		uint64_t unchanged = find_unchanged(check, setup->files, &process->space, &present);

		if (is_code)
			pack_present(check->all_records, setup, process->pid, &present);
		if (!is_code || unchanged == mapping->end - mapping->start)
			continue;
		pack_present(check->records, setup, process->pid, &present);
		check->has_other_program |= !unchanged && (g_strcmp0(mapping->path, program) == 0 ||
							   strcmp(mapping->path, "[vdso]") == 0);
	}
	return true;
}

void mapping_check_deinit(struct mapping_check *check)
{
	g_array_unref(check->unchanged);
	g_byte_array_unref(check->records);
	g_byte_array_unref(check->all_records);
}
