#include "record/thread_names.h"

#include "machine/notes.h"
#include "process/status.h"

struct question {
	struct cut_thread thread;
	uint64_t named_at;
	uint64_t samples;
	bool due;
	bool answered;
};

struct thread_names {
	const struct record_sink *sink;
	GHashTable *questions; /* by thread id */
	GArray *asked;	       /* of struct cut_thread, for the present poll */
	bool any_due;
};

struct thread_names *thread_names_create(const struct record_sink *sink)
{
	struct thread_names *names = g_new0(struct thread_names, 1);

	names->sink = sink;
	names->questions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	names->asked = g_array_new(FALSE, FALSE, sizeof(struct cut_thread));
	return names;
}

void thread_names_destroy(struct thread_names *names)
{
	g_hash_table_destroy(names->questions);
	g_array_unref(names->asked);
	g_free(names);
}

void thread_names_sampled(struct thread_names *names, const struct thread *thread)
{
	struct question *question =
		g_hash_table_lookup(names->questions, GINT_TO_POINTER(thread->tid));

	if (!question || question->named_at != thread->named_at) {
		question = g_new0(struct question, 1);
		question->thread.tid = thread->tid;
		question->thread.own_tid = thread_own_id(thread->tid);
		g_strlcpy(question->thread.name, thread->comm, sizeof(question->thread.name));
		question->named_at = thread->named_at;
		g_hash_table_insert(names->questions, GINT_TO_POINTER(thread->tid), question);
	}
	/* It is asked about at its first sample, its second, its fourth, and so on. */
	question->samples++;
	question->due |= !question->answered && !(question->samples & (question->samples - 1));
	names->any_due |= question->due;
}

static void take_answer(void *context, const struct cut_thread *thread, const char *name)
{
	struct thread_names *names = context;
	struct question *question =
		g_hash_table_lookup(names->questions, GINT_TO_POINTER(thread->tid));

	if (!question || question->answered || !g_str_has_prefix(name, question->thread.name))
		return;

	g_autoptr(GByteArray) note = g_byte_array_new();

	question->answered = true;
	note_pack_thread(note, thread->tid, question->named_at, name);
	names->sink->note(names->sink->context, NOTE_THREAD, note->data, note->len);
}

void thread_names_ask(struct thread_names *names, struct jit_poll *poll)
{
	GHashTableIter all;

	if (!names->any_due && !poll->last)
		return;
	g_array_set_size(names->asked, 0);
	g_hash_table_iter_init(&all, names->questions);
	for (struct question *question; g_hash_table_iter_next(&all, NULL, (void **)&question);) {
		if (!question->answered && (question->due || poll->last))
			g_array_append_val(names->asked, question->thread);
		question->due = false;
	}
	names->any_due = false;
	poll->threads = (const struct cut_thread *)names->asked->data;
	poll->thread_count = names->asked->len;
	poll->thread_named = take_answer;
	poll->context = names;
}

void thread_names_forget(struct thread_names *names, int32_t tid)
{
	g_hash_table_remove(names->questions, GINT_TO_POINTER(tid));
}
