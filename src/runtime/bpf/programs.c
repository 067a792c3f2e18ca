#include "runtime/bpf/programs.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/scoped.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>

#define SYMBOL_PREFIX "bpf_prog_"

struct program {
	struct bpf_prog_info info; /* its arrays are in `arena` */
	struct btf *btf;	   /* or NULL */
	struct arena arena;
};

#define ARRAY(type, address) ((const type *)(uintptr_t)(address))

uint32_t bpf_program_after(uint32_t id, GError **error)
{
	uint32_t next;

	if (bpf_prog_get_next_id(id, &next) == 0)
		return next;
	if (errno == EPERM)
		error_set(error, ERROR_DENIED, "reading eBPF programs needs root (CAP_SYS_ADMIN)");
	else if (errno != ENOENT)
		error_set_errno(error, "cannot list eBPF programs");
	return 0;
}

bool bpf_program_is_loaded(uint32_t id)
{
	return bpf_program_after(id - 1, NULL) == id;
}

static uint64_t make_room(struct program *program, size_t count, size_t size)
{
	return (uintptr_t)arena_alloc(&program->arena, count * size + 1);
}

/* The first call gives the arrays' lengths, and the second fills those that we make room for. */
static bool read_info(struct program *program, int fd, bool detailed)
{
	struct bpf_prog_info sizes = { 0 }, *info = &program->info;
	uint32_t length = sizeof(sizes);

	if (bpf_obj_get_info_by_fd(fd, &sizes, &length) < 0)
		return false;
	info->nr_jited_ksyms = sizes.nr_jited_ksyms;
	info->jited_ksyms = make_room(program, sizes.nr_jited_ksyms, sizeof(uint64_t));
	info->nr_jited_func_lens = sizes.nr_jited_func_lens;
	info->jited_func_lens = make_room(program, sizes.nr_jited_func_lens, sizeof(uint32_t));
	info->nr_prog_tags = sizes.nr_prog_tags;
	info->prog_tags = make_room(program, sizes.nr_prog_tags, BPF_TAG_SIZE);
	info->nr_func_info = sizes.nr_func_info;
	info->func_info_rec_size = sizeof(struct bpf_func_info);
	info->func_info = make_room(program, sizes.nr_func_info, sizeof(struct bpf_func_info));
	if (detailed) {
		info->jited_prog_len = sizes.jited_prog_len;
		info->jited_prog_insns = make_room(program, sizes.jited_prog_len, 1);
		info->nr_line_info = sizes.nr_line_info;
		info->line_info_rec_size = sizeof(struct bpf_line_info);
		info->line_info =
			make_room(program, sizes.nr_line_info, sizeof(struct bpf_line_info));
		info->nr_jited_line_info = sizes.nr_jited_line_info;
		info->jited_line_info_rec_size = sizeof(uint64_t);
		info->jited_line_info =
			make_room(program, sizes.nr_jited_line_info, sizeof(uint64_t));
	}
	length = sizeof(*info);
	return bpf_obj_get_info_by_fd(fd, info, &length) == 0;
}

static const char *btf_text(const struct program *program, uint32_t offset)
{
	const char *text = btf__name_by_offset(program->btf, offset);

	return text && *text ? text : NULL;
}

static char *symbol_of(const struct program *program, uint32_t index)
{
	const struct bpf_prog_info *info = &program->info;
	const uint8_t *tag = index && index < info->nr_prog_tags
				     ? ARRAY(uint8_t, info->prog_tags) + index * BPF_TAG_SIZE
				     : info->tag;
	const struct btf_type *type =
		program->btf && info->func_info && index < info->nr_func_info
			? btf__type_by_id(
				  program->btf,
				  ARRAY(struct bpf_func_info, info->func_info)[index].type_id)
			: NULL;
	/* Without BTF, the kernel calls every subprogram F. */
	const char *name = type ? btf_text(program, type->name_off) : index ? "F" : info->name;
	GString *symbol = g_string_new(SYMBOL_PREFIX);

	for (unsigned i = 0; i < BPF_TAG_SIZE; i++)
		g_string_append_printf(symbol, "%02x", tag[i]);
	if (name && *name)
		g_string_append_printf(symbol, "_%s", name);
	return g_string_free(symbol, FALSE);
}

static GArray *lines_of(const struct program *program, const struct sighting *function)
{
	const struct bpf_prog_info *info = &program->info;
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	bool known = program->btf && info->line_info && info->jited_line_info;

	for (uint32_t i = 0; known && i < MIN(info->nr_line_info, info->nr_jited_line_info); i++) {
		const struct bpf_line_info *source =
			&ARRAY(struct bpf_line_info, info->line_info)[i];
		uint64_t offset = ARRAY(uint64_t, info->jited_line_info)[i] - function->address;
		struct code_line line = {
			.offset = (uint32_t)offset,
			.line = BPF_LINE_INFO_LINE_NUM(source->line_col),
			.file = btf_text(program, source->file_name_off),
			.text = btf_text(program, source->line_off),
		};

		if (offset >= function->size)
			continue;
		/*
		 * A line that became no code shares its place with the next; that is not inlining.
		 */
		if (lines->len &&
		    g_array_index(lines, struct code_line, lines->len - 1).offset == offset)
			g_array_set_size(lines, lines->len - 1);
		g_array_append_val(lines, line);
	}
	return lines;
}

/* The kernel dates a load on the clock that goes on during suspend. */
static uint64_t load_time(const struct program *program)
{
	uint64_t age = clock_read(CLOCK_BOOTTIME) - program->info.load_time, now = clock_now();

	return age < now ? now - age : 0;
}

static void report_functions(const struct program *program, const struct sighting_sink *sink)
{
	const struct bpf_prog_info *info = &program->info;
	uint64_t loaded = load_time(program);
	uint64_t offset = 0; /* the functions' bytes come end to end, wherever they lie */

	for (uint32_t i = 0; i < MIN(info->nr_jited_ksyms, info->nr_jited_func_lens); i++) {
		g_autofree char *symbol = symbol_of(program, i);
		struct code_details details = { 0 };
		struct sighting function = {
			.address = ARRAY(uint64_t, info->jited_ksyms)[i],
			.size = ARRAY(uint32_t, info->jited_func_lens)[i],
			.origin = ORIGIN_BPF,
			.absent = loaded,
			.seen = loaded,
			.symbol = symbol,
			.details = &details,
		};
		g_autoptr(GArray) lines = lines_of(program, &function);

		if (info->jited_prog_insns && offset + function.size <= info->jited_prog_len)
			details.bytes = ARRAY(uint8_t, info->jited_prog_insns) + offset;
		details.lines = (const struct code_line *)lines->data;
		details.line_count = lines->len;
		offset += function.size;
		if (function.size)
			sink->appeared(sink->context, &function);
	}
}

bool bpf_program_report(uint32_t id, bool detailed, const struct sighting_sink *sink,
			GError **error)
{
	scoped_fd fd = bpf_prog_get_fd_by_id(id);
	struct program program = { 0 };
	bool found = fd >= 0 && read_info(&program, fd, detailed);
	bool hidden = found && !(program.info.jited_ksyms && program.info.jited_func_lens);

	if (found && !hidden) {
		program.btf = program.info.btf_id ? btf__load_from_kernel_by_id(program.info.btf_id)
						  : NULL;
		report_functions(&program, sink);
		btf__free(program.btf);
	}
	arena_deinit(&program.arena);
	return !hidden ||
	       fail(error, ERROR_DENIED,
		    "the kernel hides the addresses of eBPF programs; set kernel.kptr_restrict to "
		    "1 or lower");
}
