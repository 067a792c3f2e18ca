#include "view/export/kernel_text.h"

enum {
	LEAST_ADDRESS = 1 << 24
};

/*
 * An address also appears negated, cut to 32 bits, and as the distance to a per-CPU variable. So
 * only numbers near zero are safe, as 64-bit or as 32-bit values.
 */
static bool is_small(uint64_t number)
{
	return number < LEAST_ADDRESS || ~number < LEAST_ADDRESS ||
	       (number ^ UINT32_MAX) < LEAST_ADDRESS;
}

char *kernel_text_of(const struct listing_row *row)
{
	/* Data comes byte by byte, and aarch64 builds an address from pieces of 16 bits. */
	bool in_pieces = row->flow == FLOW_DATA || g_str_has_prefix(row->text, "movk");
	const char *rest = row->text, *name = strchrnul(rest, '<');
	GString *text = g_string_new(NULL);

	for (const char *number; (number = strstr(rest, "0x")) && number < name;) {
		char *end;
		bool safe = is_small(g_ascii_strtoull(number, &end, 16)) && !in_pieces;

		g_string_append_len(text, rest, (safe ? end : number) - rest);
		rest = end;
		if (!safe && g_str_has_prefix(end, " <"))
			rest++;
		else if (!safe)
			g_string_append(text, "…");
	}
	return g_string_free(g_string_append(text, rest), FALSE);
}
