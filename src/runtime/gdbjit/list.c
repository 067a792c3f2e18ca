#include "runtime/gdbjit/list.h"

#include "base/intmap.h"
#include "runtime/gdbjit/object.h"

enum {
	LARGEST_OBJECT = 64 << 20,
	/* An object's fingerprint covers this much of each end. Its tables are at the far one. */
	FINGERPRINTED = 2048,
	/* After a walk of the whole list, there is none for this many times as long as it took. */
	WALK_PAUSE_FACTOR = 100,
};

struct descriptor {
	uint32_t version;
	uint32_t action;
	uint64_t changed; /* the entry that the action was about */
	uint64_t first;
};

struct entry {
	uint64_t next;
	uint64_t previous;
	uint64_t object;
	uint64_t size;
};

struct known_entry {
	uint64_t address;
	uint64_t fingerprint;
	uint64_t absent; /* as in struct sighting */
	uint64_t seen;
	uint64_t walk;	   /* the latest that has met it */
	GArray *functions; /* their addresses; NULL until its object has been read */
};

struct gdb_list {
	struct remote_reader *reader;
	uint64_t address;
	struct descriptor last;
	bool is_used;
	bool needs_whole_walk;
	uint64_t next_whole_walk;
	uint64_t last_look;
	uint64_t walks;
	struct intmap entries; /* by address */
	GArray *unread;	       /* the addresses of entries; the next to be read is last */
};

struct gdb_list *gdb_list_create(struct remote_reader *reader, uint64_t descriptor)
{
	struct gdb_list *list = g_new0(struct gdb_list, 1);

	list->reader = reader;
	list->address = descriptor;
	list->unread = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return list;
}

static void free_entry(struct known_entry *known)
{
	g_clear_pointer(&known->functions, g_array_unref);
	g_free(known);
}

void gdb_list_destroy(struct gdb_list *list)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&list->entries, slot));)
		free_entry(slot->pointer);
	intmap_deinit(&list->entries);
	g_array_unref(list->unread);
	g_free(list);
}

bool gdb_list_is_used(const struct gdb_list *list)
{
	return list->is_used;
}

/* A JIT may free an entry and its object, and get the same addresses for the next. 0 on failure. */
static uint64_t fingerprint(struct remote_reader *reader, const struct entry *entry)
{
	uint64_t ends[2][FINGERPRINTED / sizeof(uint64_t)] = { 0 };
	size_t size = MIN(entry->size, FINGERPRINTED);
	uint64_t hash = hash_u64(entry->object) + entry->size;

	if (!remote_read(reader, entry->object, ends[0], size) ||
	    !remote_read(reader, entry->object + entry->size - size, ends[1], size))
		return 0;
	for (size_t i = 0; i < G_N_ELEMENTS(ends[0]); i++)
		hash = hash_u64(hash + ends[0][i]) + ends[1][i];
	return hash | 1;
}

static void remove_entry(struct gdb_list *list, struct known_entry *known, uint64_t time,
			 const struct sighting_sink *sink)
{
	for (guint i = 0; sink->vanished && known->functions && i < known->functions->len; i++)
		sink->vanished(sink->context, g_array_index(known->functions, uint64_t, i), time);
	intmap_remove(&list->entries, known->address);
	free_entry(known);
}

static void remove_unmet(struct gdb_list *list, uint64_t time, const struct sighting_sink *sink)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&list->entries, slot));) {
		if (((struct known_entry *)slot->pointer)->walk != list->walks)
			g_ptr_array_add(gone, slot->pointer);
	}
	for (guint i = 0; i < gone->len; i++)
		remove_entry(list, gone->pdata[i], time, sink);
}

/*
 * New entries go to the front, so those behind an unchanged one need no fingerprints. Only a
 * `whole` walk goes on there, and so finds which have gone. False where it could not be finished.
 */
static bool walk(struct gdb_list *list, bool whole, uint64_t now, const struct sighting_sink *sink)
{
	bool is_front = true;
	struct entry entry;

	list->walks++;
	for (uint64_t at = list->last.first, before = 0; at && (whole || is_front);
	     before = at, at = entry.next) {
		struct known_entry *known = intmap_pointer(&list->entries, at);

		if (!remote_read(list->reader, at, &entry, sizeof(entry)) ||
		    (before && entry.previous != before) || (known && known->walk == list->walks))
			return false;

		uint64_t print =
			known && !is_front ? known->fingerprint : fingerprint(list->reader, &entry);

		if (remote_is_cut_off(list->reader))
			return false;
		if (known && known->fingerprint == print) {
			known->walk = list->walks;
			is_front = false;
			continue;
		}
		if (known)
			remove_entry(list, known, now, sink);
		intmap_claim(&list->entries, at)->pointer = g_memdup2(
			&(struct known_entry){ at, print, list->last_look, now, list->walks },
			sizeof(*known));
		g_array_append_val(list->unread, at);
	}
	if (whole)
		remove_unmet(list, now, sink);
	return true;
}

static void look(struct gdb_list *list, const struct jit_poll *poll)
{
	uint64_t start = clock_now();
	struct descriptor descriptor;

	if (!remote_read(list->reader, list->address, &descriptor, sizeof(descriptor)) ||
	    descriptor.version != 1)
		return;
	list->is_used |= descriptor.action || descriptor.first;
	list->needs_whole_walk |= memcmp(&descriptor, &list->last, sizeof(descriptor)) != 0;
	list->last = descriptor;

	bool whole = list->needs_whole_walk && (poll->complete || start >= list->next_whole_walk);
	bool is_finished = walk(list, whole, clock_now(), poll->sink);

	if (is_finished)
		list->last_look = start;
	list->needs_whole_walk = !is_finished || (list->needs_whole_walk && !whole);
	if (whole)
		list->next_whole_walk = start + (clock_now() - start) * WALK_PAUSE_FACTOR;
}

struct listener {
	const struct sighting_sink *sink;
	GArray *functions;
};

static void pass_on(void *context, const struct sighting *function)
{
	const struct listener *listener = context;

	g_array_append_vals(listener->functions, &function->address, 1);
	listener->sink->appeared(listener->sink->context, function);
}

/* The object must still be the one that the walk has met, also after it has been copied. */
static void read_object(struct gdb_list *list, struct known_entry *known,
			const struct jit_poll *poll)
{
	struct entry entry;

	if (!remote_read(list->reader, known->address, &entry, sizeof(entry)) ||
	    entry.size > LARGEST_OBJECT)
		return;

	g_autofree char *memory = g_malloc(entry.size + 1);
	bool is_copied = remote_read(list->reader, entry.object, memory, entry.size);

	remote_refresh(list->reader);
	if (!is_copied || fingerprint(list->reader, &entry) != known->fingerprint)
		return;

	struct listener listener = { poll->sink, g_array_new(FALSE, FALSE, sizeof(uint64_t)) };

	known->functions = listener.functions;
	gdb_object_report(g_steal_pointer(&memory), entry.size,
			  (struct sighting){ .absent = known->absent, .seen = known->seen },
			  poll->budget, &(struct sighting_sink){ pass_on, NULL, &listener });
}

bool gdb_list_poll(struct gdb_list *list, const struct jit_poll *poll)
{
	GArray *unread = list->unread;

	look(list, poll);

	bool was_cut_off = remote_is_cut_off(list->reader);

	while (unread->len && !remote_is_cut_off(list->reader)) {
		struct known_entry *known = intmap_pointer(
			&list->entries, g_array_index(unread, uint64_t, unread->len - 1));

		if (known && !known->functions)
			read_object(list, known, poll);
		if (!known || known->functions || !remote_is_cut_off(list->reader))
			g_array_set_size(unread, unread->len - 1);
		if (budget_is_spent(poll->budget))
			break;
	}
	return !unread->len && !was_cut_off;
}
