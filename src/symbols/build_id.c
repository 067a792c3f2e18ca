#include "symbols/build_id.h"

#include "base/cursor.h"
#include "base/files.h"

#include <elf.h>

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < BUILD_ID_MAX; i++) {
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	}
	return true;
}

char *build_id_text(const struct build_id *id)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++)
		g_string_append_printf(text, "%02x", id->bytes[i]);
	return g_string_free(text, false);
}

bool build_id_from_notes(const void *notes, size_t size, struct build_id *id)
{
	struct cursor cur = cursor_over(notes, size);

	while (cursor_remaining(&cur)) {
		Elf64_Nhdr note;

		cursor_copy(&cur, &note, sizeof(note));

		const uint8_t *owner = cursor_bytes(&cur, (note.n_namesz + UINT64_C(3)) / 4 * 4);
		const uint8_t *body = cursor_bytes(&cur, note.n_descsz);

		if (owner && body && note.n_type == NT_GNU_BUILD_ID && note.n_descsz &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			*id = (struct build_id){ .size = MIN(note.n_descsz, BUILD_ID_MAX) };
			memcpy(id->bytes, body, id->size);
			return true;
		}
		cursor_bytes(&cur, -note.n_descsz % 4);
	}
	return false;
}

bool build_id_of_kernel(struct build_id *id)
{
	size_t size = 0;
	g_autofree char *notes = read_file(&size, "/sys/kernel/notes");

	return build_id_from_notes(notes, size, id);
}
