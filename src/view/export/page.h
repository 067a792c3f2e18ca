/* The files in page/, which the build embeds, and the blocks of data that go into them. */
#pragma once

#include "base/json.h"
#include "profile/stack_tree.h"

/* What stands before and after the data. */
struct page_template {
	const char *head;
	const char *tail;
};

extern const struct page_template profile_template, diff_template, flame_template;

/* Adds data for readBlock() of shell.js. It is gzip in base64, so no name can end the element. */
void page_write_block(struct out *out, const char *id, const void *data, size_t size);

/* Foreign text as a terminal would get it, so that control characters can be seen. NULL is null. */
void page_json_text(struct json *json, const char *key, const char *text);

/*
 * For a column in which few values follow each context: a value is packed as its rank among those
 * that the context has had, or where it is new, as their number plus itself. A zeroed struct is
 * ready. recaller() of shell.js undoes it.
 */
struct recall {
	struct intmap ranks;
	struct intmap counts;
};

void recall_deinit(struct recall *recall);
void recall_pack(struct recall *recall, GByteArray *to, uint32_t context, uint32_t value);

/* Two columns for stacks.js: the distance to each node's parent, and its frame. */
void page_pack_tree(GByteArray *to, const struct stack_tree *tree);
