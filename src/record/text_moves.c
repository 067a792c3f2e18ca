#include "record/text_moves.h"

#include "base/clock.h"
#include "record/synthesize.h"
#include "remote/moved_text.h"

#include <sys/mman.h>

#define FIRST_PAUSE (5 * MILLISECOND)
#define LAST_PAUSE (2 * SECOND)
/* A comparison that takes longer goes on in the next round. */
#define COMPARISON_TIME (100 * MILLISECOND)

enum {
	/* Each holds a file open. */
	MOST_PENDING = 64,
	LARGEST_MOVE = 1 << 30,
};

/* Anonymous memory that has taken the place of a file's code. */
struct move {
	int32_t pid;
	uint64_t since; /* of its process */
	struct process_mapping text;
	struct process_mapping rest; /* what the present look has yet to compare; or empty */
	bool differs;		     /* so far in the present look */
	struct dso dso; /* a copy of the fields that identify it, with a path of its own */
	struct elf_image *image;
	uint64_t next_look;
	uint64_t pause;
};

struct text_moves {
	struct text_moves_setup setup;
	GArray *pending; /* of struct move */
	uint64_t spent;	 /* in this round */
};

static void clear_move(void *item)
{
	struct move *move = item;

	elf_image_destroy(move->image);
	g_free((char *)move->dso.path);
}

struct text_moves *text_moves_create(const struct text_moves_setup *setup)
{
	struct text_moves *moves = g_new0(struct text_moves, 1);

	moves->setup = *setup;
	moves->pending = g_array_new(FALSE, FALSE, sizeof(struct move));
	g_array_set_clear_func(moves->pending, clear_move);
	return moves;
}

void text_moves_destroy(struct text_moves *moves)
{
	g_array_unref(moves->pending);
	g_free(moves);
}

static void add_move(struct text_moves *moves, const struct process *process,
		     const struct mapping *file, uint64_t start, uint64_t end)
{
	if (moves->pending->len >= MOST_PENDING)
		return;

	scoped(process_handle) handle = jit_capture_handle(moves->setup.jit_capture, process);
	struct move move = {
		.pid = process->pid,
		.since = process->since,
		.text = { start, MIN(end, start + LARGEST_MOVE), mapping_offset(file, start) },
		.image = mapped_files_open(moves->setup.files, handle, file, NULL),
		.pause = FIRST_PAUSE,
	};

	if (!move.image)
		return;
	move.dso = (struct dso){ .kind = DSO_FILE,
				 .path = g_strdup(file->dso->path),
				 .build_id = file->dso->build_id };
	memcpy(move.dso.identity, file->dso->identity, FILE_IDENTITY_SIZE);
	g_array_append_val(moves->pending, move);
}

void text_moves_see(struct text_moves *moves, const struct perf_record *record)
{
	struct mmap_record mmap;

	if (record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
	    !(mmap.protection & PROT_EXEC) || !path_is_anonymous(mmap.path))
		return;

	const struct process *process = machine_process(moves->setup.machine, mmap.pid);
	uint64_t end = mmap.start + mmap.length;

	/* A program that has finished its copy usually makes it read-only. */
	for (guint i = 0; i < moves->pending->len; i++) {
		struct move *move = &g_array_index(moves->pending, struct move, i);

		if (move->pid == mmap.pid && move->text.start < end && mmap.start < move->text.end)
			move->next_look = 0;
	}
	for (size_t i = process ? address_space_first_after(&process->space, mmap.start) : 0;
	     process && i < process->space.count && process->space.mappings[i]->start < end; i++) {
		const struct mapping *old = process->space.mappings[i];

		if (!old->anonymous && old->dso->kind == DSO_FILE)
			add_move(moves, process, old, MAX(old->start, mmap.start),
				 MIN(old->end, end));
	}
}

/* Compares the memory with the file. Returns true where another look would find nothing new. */
static bool look(struct text_moves *moves, struct move *move, uint64_t time, GByteArray *records)
{
	const struct process *process = machine_process(moves->setup.machine, move->pid);
	g_autoptr(GArray) same = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));

	if (!process || process->since != move->since || process->ended)
		return true;

	uint64_t start = clock_now();

	if (move->rest.start == move->rest.end) {
		move->rest = move->text;
		move->differs = false;
	}
	move->differs |= !moved_text_compare(move->pid, move->image, &move->rest,
					     start + COMPARISON_TIME - moves->spent, same);
	moves->spent += clock_now() - start;

	for (guint i = 0; i < same->len; i++) {
		const struct process_mapping *part =
			&g_array_index(same, struct process_mapping, i);

		synthesize_mapping(
			records, moves->setup.tracker, move->pid, move->pid, time,
			&(struct mapping){ part->start, part->end, part->offset, &move->dso });
	}
	if (move->rest.start < move->rest.end)
		return false;
	move->next_look = clock_now() + move->pause;
	move->pause *= 2;
	return !move->differs || move->pause > LAST_PAUSE;
}

void text_moves_begin_round(struct text_moves *moves)
{
	moves->spent = 0;
}

void text_moves_check(struct text_moves *moves, uint64_t time, GByteArray *records)
{
	for (guint i = moves->pending->len; i-- > 0 && moves->spent < COMPARISON_TIME;) {
		struct move *move = &g_array_index(moves->pending, struct move, i);

		if (clock_now() >= move->next_look && look(moves, move, time, records))
			g_array_remove_index_fast(moves->pending, i);
	}
}
