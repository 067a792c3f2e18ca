/*
 * .NET 8 does not describe its structures, and their offsets differ between versions. So this file
 * relies only on their shape, and accepts a name only if the whole chain of pointers agrees:
 *
 * - The exported g_dacTable holds the addresses of the variables that debuggers need. The variable
 *   for the thread store comes just before the one for the finalizer thread.
 * - The store holds the head of a list that runs through every native thread. The finalizer thread
 *   is among the first in it.
 * - A native thread holds its id, and right after it a handle to its managed Thread object.
 * - That object holds the name, and points back to the native thread.
 */
#include "runtime/dotnet/threads.h"

#include "remote/exports.h"
#include "remote/memory.h"

#include <sys/mman.h>

enum {
	/* How many words are searched in each structure. */
	TABLE_WORDS = 40,
	STORE_WORDS = 32,
	THREAD_WORDS = 80,
	OBJECT_WORDS = 10,

	NAME_WORD = 3, /* in a Thread object, after its type and two contexts */
	STRING_LENGTH_OFFSET = 8,
	STRING_TEXT_OFFSET = 12,
	LONGEST_NAME = 512,
	THREADS_BEFORE_FINALIZER = 4,
	MOST_THREADS = 100000,
};

static uint64_t read_word(pid_t pid, uint64_t address)
{
	uint64_t word;

	return address && process_read_some(pid, address, &word, sizeof(word)) == sizeof(word)
		       ? word
		       : 0;
}

/* Words that cannot be read are zero. */
static void read_words(pid_t pid, uint64_t address, uint64_t *words, size_t count)
{
	memset(words, 0, count * sizeof(*words));
	if (address)
		process_read_some(pid, address, words, count * sizeof(*words));
}

/* A single-file program has the runtime linked in, and is the process's first mapped code. */
static uint64_t find_table(pid_t pid)
{
	g_autoptr(GArray) mappings = process_mappings(pid, NULL);
	uint64_t code = 0;

	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (mapping->protection & PROT_EXEC && !path_is_anonymous(mapping->path) &&
		    (!code || strstr(mapping->path, "/libcoreclr.so")))
			code = mapping->start;
	}

	scoped(exports) exports = code ? exports_read(pid, code, NULL) : NULL;

	return exports ? exports_find(exports, "g_dacTable") : 0;
}

/* NULL unless the handle leads to the named Thread object of this native thread. */
static char *read_name(pid_t pid, uint64_t thread, uint64_t handle)
{
	uint64_t address = read_word(pid, handle);
	uint64_t object[OBJECT_WORDS];
	gunichar2 text[LONGEST_NAME];
	bool points_back = false;

	read_words(pid, address, object, OBJECT_WORDS);
	for (size_t i = 0; i < OBJECT_WORDS; i++)
		points_back |= object[i] == thread;

	uint64_t string = object[NAME_WORD];
	uint32_t length = (uint32_t)read_word(pid, string + STRING_LENGTH_OFFSET);

	/* The last two checks fail if the collector has meanwhile moved one of the objects. */
	if (!points_back || !length || length > LONGEST_NAME ||
	    !process_read(pid, string + STRING_TEXT_OFFSET, text, length * sizeof(*text), NULL) ||
	    read_word(pid, address + NAME_WORD * sizeof(uint64_t)) != string ||
	    read_word(pid, handle) != address)
		return NULL;
	return g_utf16_to_utf8(text, length, NULL, NULL, NULL);
}

/* Tells whether this native thread was asked about and has a name. */
static bool name_thread(pid_t pid, uint64_t thread, const struct jit_poll *poll)
{
	uint64_t words[THREAD_WORDS];

	read_words(pid, thread, words, THREAD_WORDS);
	for (size_t n = 0; n < poll->thread_count; n++) {
		for (size_t i = 0; i + 1 < THREAD_WORDS; i++) {
			if (words[i] != (uint64_t)poll->threads[n].own_tid)
				continue;

			g_autofree char *name = read_name(pid, thread, words[i + 1]);

			if (name) {
				poll->thread_named(poll->context, &poll->threads[n], name);
				return true;
			}
		}
	}
	return false;
}

/* Tells whether any thread got its name. */
static bool name_threads(pid_t pid, struct dotnet_thread_list list, const struct jit_poll *poll)
{
	uint64_t link = list.head, milestone = 0;
	size_t named = 0;

	for (unsigned step = 1; step < MOST_THREADS && named < poll->thread_count; step++) {
		link = read_word(pid, link);
		/* A list that runs in a circle comes back to the link of an earlier step. */
		if (!link || link == milestone)
			break;
		if (!(step & (step - 1)))
			milestone = link;
		named += name_thread(pid, link - list.link_offset, poll);
	}
	return named;
}

/* Where the list that starts at `link` soon runs through `thread`: the offset of its link. Or 0. */
static uint64_t find_link(pid_t pid, uint64_t link, uint64_t thread)
{
	for (unsigned step = 0; link && step < THREADS_BEFORE_FINALIZER; step++) {
		link = read_word(pid, link);
		if (link > thread && link - thread < THREAD_WORDS * sizeof(uint64_t))
			return link - thread;
	}
	return 0;
}

/* Tries each list that has the right shape, and keeps the first that gives a name. */
static void find_list(struct dotnet_threads *threads, pid_t pid, const struct jit_poll *poll)
{
	uint64_t variables[TABLE_WORDS], words[STORE_WORDS];

	read_words(pid, threads->table, variables, TABLE_WORDS);
	for (size_t n = 0; n + 1 < TABLE_WORDS; n++) {
		uint64_t store = read_word(pid, variables[n]);
		uint64_t finalizer = read_word(pid, variables[n + 1]);

		read_words(pid, store, words, STORE_WORDS);
		for (size_t i = 0; finalizer && i < STORE_WORDS; i++) {
			struct dotnet_thread_list list = { store + i * sizeof(uint64_t),
							   find_link(pid, words[i], finalizer) };

			if (list.link_offset && name_threads(pid, list, poll)) {
				threads->list = list;
				return;
			}
		}
	}
}

void dotnet_threads_name(struct dotnet_threads *threads, pid_t pid, const struct jit_poll *poll)
{
	if (!threads->has_sought_table)
		threads->table = find_table(pid);
	threads->has_sought_table = true;
	if (threads->list.head)
		name_threads(pid, threads->list, poll);
	else
		find_list(threads, pid, poll);
}
