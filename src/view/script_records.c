#include "view/script_records.h"

#include <inttypes.h>
#include <sys/mman.h>

static bool is_about(struct side_record *side, int32_t pid, int32_t tid)
{
	side->pid = pid;
	side->tid = tid;
	return true;
}

static bool parse_body(const struct shown_records *shown, struct side_record *side)
{
	const struct perf_record *record = side->record;
	struct cursor body = perf_record_body(record);

	switch (record->type) {
	case PERF_RECORD_COMM:
		return shown->tasks && comm_record_parse(record, &side->comm) &&
		       is_about(side, side->comm.pid, side->comm.tid);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return shown->tasks && task_record_parse(record, &side->task) &&
		       is_about(side, side->task.pid, side->task.tid);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return shown->mappings && mmap_record_parse(record, &side->mmap) &&
		       is_about(side, side->mmap.pid, side->mmap.tid);
	case PERF_RECORD_SWITCH:
		return shown->switches;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		side->other.pid = (int32_t)cursor_u32(&body);
		side->other.tid = (int32_t)cursor_u32(&body);
		return shown->switches && !body.overrun;
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		side->lost = cursor_u64(&body);
		return shown->losses && !body.overrun;
	default:
		return false;
	}
}

bool side_record_parse(const struct perf_record *record, const struct shown_records *shown,
		       struct side_record *side)
{
	side->record = record;
	return record->type < PERF_RECORD_MAX && perf_trailer_parse(record, &side->trailer) &&
	       is_about(side, side->trailer.pid, side->trailer.tid) && parse_body(shown, side);
}

static bool is_switch_out(const struct side_record *side)
{
	return side->record->misc & PERF_RECORD_MISC_SWITCH_OUT;
}

static bool is_preemption(const struct side_record *side)
{
	return is_switch_out(side) && side->record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static void print_switch(struct out *out, const struct side_record *side)
{
	bool whole_cpu = side->record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	const char *way = is_preemption(side) ? "OUT preempt" : is_switch_out(side) ? "OUT" : "IN";

	out_printf(out, "SWITCH%s %-11s", whole_cpu ? "_CPU_WIDE" : "", way);
	if (whole_cpu)
		out_printf(out, "  %s pid/tid: %5d/%-5d", is_switch_out(side) ? "next" : "prev",
			   side->other.pid, side->other.tid);
}

static char *permissions_of(const struct mmap_record *mmap)
{
	return g_strdup_printf("%c%c%c%c", mmap->protection & PROT_READ ? 'r' : '-',
			       mmap->protection & PROT_WRITE ? 'w' : '-',
			       mmap->protection & PROT_EXEC ? 'x' : '-',
			       mmap->flags & MAP_SHARED ? 's' : 'p');
}

static void print_mapping(struct out *out, const struct mmap_record *mmap, bool has_identity)
{
	g_autofree char *permissions = permissions_of(mmap);

	out_printf(out, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
		   has_identity ? "2" : "", mmap->pid, mmap->tid, mmap->start, mmap->length,
		   mmap->offset);
	if (mmap->build_id_size) {
		out_string(out, " <");
		out_hex_bytes(out, mmap->build_id, mmap->build_id_size);
		out_char(out, '>');
	} else if (has_identity) {
		out_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap->major, mmap->minor,
			   mmap->inode, mmap->generation);
	}
	out_printf(out, "]: %s ",
		   has_identity			  ? permissions
		   : mmap->protection & PROT_EXEC ? "x"
						  : "r");
	out_text(out, mmap->path);
}

void side_record_print(struct out *out, const struct side_record *side)
{
	uint32_t type = side->record->type;

	out_string(out, "PERF_RECORD_");
	if (type == PERF_RECORD_COMM) {
		out_string(out, side->comm.exec ? "COMM exec: " : "COMM: ");
		out_text(out, side->comm.name);
		out_printf(out, ":%d/%d", side->pid, side->tid);
	} else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
		out_printf(out, "%s(%d:%d):(%d:%d)", type == PERF_RECORD_FORK ? "FORK" : "EXIT",
			   side->pid, side->tid, side->task.parent_pid, side->task.parent_tid);
	} else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
		print_mapping(out, &side->mmap, type == PERF_RECORD_MMAP2);
	} else if (type == PERF_RECORD_LOST) {
		out_printf(out, "LOST lost %" PRIu64, side->lost);
	} else {
		print_switch(out, side);
	}
}

const char *side_record_type(const struct side_record *side)
{
	static const char *const names[PERF_RECORD_MAX] = {
		[PERF_RECORD_COMM] = "comm",	 [PERF_RECORD_FORK] = "fork",
		[PERF_RECORD_EXIT] = "exit",	 [PERF_RECORD_MMAP] = "mmap",
		[PERF_RECORD_MMAP2] = "mmap",	 [PERF_RECORD_LOST] = "lost",
		[PERF_RECORD_SWITCH] = "switch", [PERF_RECORD_SWITCH_CPU_WIDE] = "switch",
	};

	return names[side->record->type];
}

static void json_mapping(struct json *json, const struct mmap_record *mmap)
{
	g_autofree char *permissions = permissions_of(mmap);

	json_address(json, "address", mmap->start);
	json_uint(json, "size", mmap->length);
	json_address(json, "offset", mmap->offset);
	json_string(json, "permissions", permissions);
	json_string(json, "path", mmap->path);
	if (mmap->build_id_size)
		json_hex_bytes(json, "build_id", mmap->build_id, mmap->build_id_size);
	else
		json_null(json, "build_id");
}

static void json_switch(struct json *json, const struct side_record *side)
{
	json_string(json, "direction", is_switch_out(side) ? "out" : "in");
	json_bool(json, "preempted", is_preemption(side));
	if (side->record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
		json_int(json, "other_pid", side->other.pid);
		json_int(json, "other_tid", side->other.tid);
	} else {
		json_null(json, "other_pid");
		json_null(json, "other_tid");
	}
}

void side_record_json(struct json *json, const struct side_record *side)
{
	uint32_t type = side->record->type;

	if (type == PERF_RECORD_COMM) {
		json_bool(json, "exec", side->comm.exec);
	} else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
		json_int(json, "parent_pid", side->task.parent_pid);
		json_int(json, "parent_tid", side->task.parent_tid);
	} else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
		json_mapping(json, &side->mmap);
	} else if (type == PERF_RECORD_LOST) {
		json_uint(json, "lost", side->lost);
	} else {
		json_switch(json, side);
	}
}
