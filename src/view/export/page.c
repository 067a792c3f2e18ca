#include "view/export/page.h"

#include "base/gzip.h"
#include "base/pack.h"
#include "base/text.h"

void page_write_block(struct out *out, const char *id, const void *data, size_t size)
{
	scoped_out packed;

	out_init(&packed, -1);
	gzip_append(&packed, data, size);

	g_autofree char *text = g_base64_encode((const guchar *)packed.data, packed.used);

	out_printf(out, "<script type=\"application/gzip\" id=\"%s\">", id);
	out_string(out, text);
	out_string(out, "</script>\n");
}

void page_json_text(struct json *json, const char *key, const char *text)
{
	g_autofree char *escaped = text ? text_escape(text) : NULL;

	json_string(json, key, escaped);
}

void recall_deinit(struct recall *recall)
{
	intmap_deinit(&recall->ranks);
	intmap_deinit(&recall->counts);
}

void recall_pack(struct recall *recall, GByteArray *to, uint32_t context, uint32_t value)
{
	struct intmap_slot *rank = intmap_claim(&recall->ranks, pair_key(context, value));

	if (rank->value) {
		pack_varint(to, rank->value - 1);
		return;
	}
	rank->value = ++intmap_claim(&recall->counts, context)->value;
	pack_varint(to, rank->value - 1 + value);
}

void page_pack_tree(GByteArray *to, const struct stack_tree *tree)
{
	const struct stack_node *nodes = stack_tree_node(tree, 0);
	struct recall callees = { 0 };

	for (uint32_t node = 0; node < tree->nodes->len; node++)
		pack_varint(to, node - nodes[node].parent);
	for (uint32_t node = 0; node < tree->nodes->len; node++)
		recall_pack(&callees, to, node ? nodes[nodes[node].parent].frame : 0,
			    nodes[node].frame);
	recall_deinit(&callees);
}
