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

/* Words that cannot be read are zero. */
static void read_words(struct remote_reader *reader, uint64_t address, uint64_t *words,
		       size_t count)
{
	memset(words, 0, count * sizeof(*words));
	if (address)
		remote_read_some(reader, address, words, count * sizeof(*words));
}

/* A single-file program has the runtime linked in, and is the process's first mapped code. */
static uint64_t find_library(pid_t process)
{
	g_autoptr(GArray) mappings = process_mappings(process, NULL);
	uint64_t code = 0;

	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (mapping->protection & PROT_EXEC && !path_is_anonymous(mapping->path) &&
		    (!code || strstr(mapping->path, "/libcoreclr.so")))
			code = mapping->start;
	}
	return code ? exports_find_header(mappings, code) : 0;
}

static void find_table(struct dotnet_threads *threads, struct remote_reader *reader)
{
	if (!threads->library)
		threads->library = find_library(remote_pid(reader));

	scoped(exports) exports =
		threads->library ? exports_read(reader, threads->library, NULL) : NULL;

	threads->table = exports ? exports_find(exports, "g_dacTable") : 0;
	threads->has_sought_table = !threads->library || !remote_is_cut_off(reader);
}

/* NULL unless the handle leads to the named Thread object of this native thread. */
static char *read_name(struct remote_reader *reader, uint64_t thread, uint64_t handle)
{
	remote_refresh(reader);

	uint64_t address = remote_word(reader, handle);
	uint64_t object[OBJECT_WORDS];
	gunichar2 text[LONGEST_NAME];
	bool points_back = false;

	read_words(reader, address, object, OBJECT_WORDS);
	for (size_t i = 0; i < OBJECT_WORDS; i++)
		points_back |= object[i] == thread;

	uint64_t string = object[NAME_WORD];
	uint32_t length = (uint32_t)remote_word(reader, string + STRING_LENGTH_OFFSET);

	if (!points_back || !length || length > LONGEST_NAME ||
	    !remote_read(reader, string + STRING_TEXT_OFFSET, text, length * sizeof(*text)))
		return NULL;

	/* These checks fail if the collector has meanwhile moved one of the objects. */
	remote_refresh(reader);
	if (remote_word(reader, address + NAME_WORD * sizeof(uint64_t)) != string ||
	    remote_word(reader, handle) != address)
		return NULL;
	return g_utf16_to_utf8(text, length, NULL, NULL, NULL);
}

/* Tells whether this native thread was asked about and has a name. */
static bool name_thread(struct remote_reader *reader, uint64_t thread, const struct jit_poll *poll)
{
	uint64_t words[THREAD_WORDS];

	read_words(reader, thread, words, THREAD_WORDS);
	for (size_t n = 0; n < poll->thread_count; n++) {
		for (size_t i = 0; i + 1 < THREAD_WORDS; i++) {
			if (words[i] != (uint64_t)poll->threads[n].own_tid)
				continue;

			g_autofree char *name = read_name(reader, thread, words[i + 1]);

			if (name) {
				poll->thread_named(poll->context, &poll->threads[n], name);
				return true;
			}
		}
	}
	return false;
}

/* Tells whether any thread got its name. */
static bool name_threads(struct remote_reader *reader, struct dotnet_thread_list list,
			 const struct jit_poll *poll)
{
	uint64_t link = list.head, milestone = 0;
	size_t named = 0;

	for (unsigned step = 1; step < MOST_THREADS && named < poll->thread_count; step++) {
		link = remote_word(reader, link);
		/* A list that runs in a circle comes back to the link of an earlier step. */
		if (!link || link == milestone)
			break;
		if (!(step & (step - 1)))
			milestone = link;
		named += name_thread(reader, link - list.link_offset, poll);
	}
	return named;
}

/* Where the list that starts at `link` soon runs through `thread`: the offset of its link. Or 0. */
static uint64_t find_link(struct remote_reader *reader, uint64_t link, uint64_t thread)
{
	for (unsigned step = 0; link && step < THREADS_BEFORE_FINALIZER; step++) {
		link = remote_word(reader, link);
		if (link > thread && link - thread < THREAD_WORDS * sizeof(uint64_t))
			return link - thread;
	}
	return 0;
}

/* Tries each list that has the right shape, and keeps the first that gives a name. */
static void find_list(struct dotnet_threads *threads, struct remote_reader *reader,
		      const struct jit_poll *poll)
{
	uint64_t variables[TABLE_WORDS], words[STORE_WORDS];

	read_words(reader, threads->table, variables, TABLE_WORDS);
	for (size_t n = 0; n + 1 < TABLE_WORDS; n++) {
		uint64_t store = remote_word(reader, variables[n]);
		uint64_t finalizer = remote_word(reader, variables[n + 1]);

		read_words(reader, store, words, STORE_WORDS);
		for (size_t i = 0; finalizer && i < STORE_WORDS; i++) {
			struct dotnet_thread_list list = { store + i * sizeof(uint64_t),
							   find_link(reader, words[i], finalizer) };

			if (list.link_offset && name_threads(reader, list, poll)) {
				threads->list = list;
				return;
			}
		}
	}
}

void dotnet_threads_name(struct dotnet_threads *threads, struct remote_reader *reader,
			 const struct jit_poll *poll)
{
	if (!threads->has_sought_table)
		find_table(threads, reader);
	if (threads->list.head)
		name_threads(reader, threads->list, poll);
	else
		find_list(threads, reader, poll);
}
