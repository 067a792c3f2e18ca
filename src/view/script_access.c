#include "view/script_access.h"

#include "view/script_fields.h"

#include <inttypes.h>

enum {
	/* perf cuts a source's text here. */
	WIDEST_SOURCE = 99,
	/* The same two bits in a cache's flags and a TLB's. */
	HIT = PERF_MEM_LVL_HIT,
	MISS = PERF_MEM_LVL_MISS,
};

/* Words joined by " or ", which began at `start` in the text. */
struct choices {
	GString *text;
	size_t start;
};

static struct choices choices_begin(GString *text, const char *heading)
{
	return (struct choices){ text, g_string_append(text, heading)->len };
}

static void choices_add(struct choices *choices, const char *word)
{
	g_string_append_printf(choices->text, "%s%s",
			       choices->text->len > choices->start ? " or " : "", word);
}

/* `words` has one for each bit from the lowest, with commas between. */
static void choices_add_bits(struct choices *choices, uint64_t bits, const char *words)
{
	g_auto(GStrv) names = g_strsplit(words, ",", -1);

	for (unsigned bit = 0; names[bit]; bit++) {
		if (bits >> bit & 1 && *names[bit])
			choices_add(choices, names[bit]);
	}
}

static void choices_end(struct choices *choices, uint64_t outcome)
{
	g_string_append_printf(choices->text, "%s%s%s",
			       choices->text->len > choices->start ? "" : "N/A",
			       outcome & HIT ? " hit" : "", outcome & MISS ? " miss" : "");
}

static const char *operation_name(uint64_t bits)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };

	return bits ? names[__builtin_ctzll(bits)] : "No";
}

static void describe_level(GString *text, union perf_mem_data_src source)
{
	static const char *const distances[8] = { NULL, "core, same node ", "node, same socket ",
						  "socket, same board ", "board " };
	static const char *const numbered[16] = { [9] = "CXL", "I/O",  "Any cache", "LFB/MAB",
						  "RAM",       "PMEM", "N/A" };
	char level[8];

	g_string_append_printf(text, "|LVL %s%s", source.mem_remote ? "Remote " : "",
			       distances[source.mem_hops] ?: "");

	struct choices choices = choices_begin(text, "");

	if (!source.mem_hops)
		choices_add_bits(&choices, source.mem_lvl,
				 "N/A,,,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),"
				 "Remote RAM (2 hops),Remote Cache (1 hop),Remote Cache (2 hops),"
				 "I/O,Uncached");
	g_snprintf(level, sizeof(level), "L%u", (unsigned)source.mem_lvl_num);
	if (source.mem_lvl_num)
		choices_add(&choices, numbered[source.mem_lvl_num] ?: level);
	choices.start -= source.mem_hops || source.mem_remote; /* a distance is an answer too */
	choices_end(&choices, source.mem_lvl);
}

static void describe_source(GString *text, union perf_mem_data_src source)
{
	g_string_printf(text, "%16" PRIx64 " |OP %s", (uint64_t)source.val,
			operation_name(source.mem_op));
	describe_level(text, source);

	struct choices choices = choices_begin(text, "|SNP ");

	choices_add_bits(&choices, source.mem_snoop, "N/A,None,Hit,Miss,HitM");
	choices_add_bits(&choices, source.mem_snoopx, "Fwd,Peer");
	choices_end(&choices, 0);
	choices = choices_begin(text, "|TLB ");
	choices_add_bits(&choices, source.mem_dtlb, "N/A,,,L1,L2,Walker,Fault");
	choices_end(&choices, source.mem_dtlb);
	g_string_append_printf(text, "|LCK %s|BLK ",
			       source.mem_lock & PERF_MEM_LOCK_NA ? "N/A"
			       : source.mem_lock		  ? "Yes"
								  : "No");
	if (!source.mem_blk || source.mem_blk & PERF_MEM_BLK_NA)
		g_string_append(text, " N/A");
	else
		g_string_append_printf(text, "%s%s",
				       source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "",
				       source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

void script_print_access(struct out *out, const struct perf_sample *sample, unsigned fields,
			 size_t *source_width)
{
	struct memory_access access = perf_sample_access(sample);

	if (fields & FIELD_ADDR)
		out_hex(out, sample->address, 16, ' ');
	if (fields & FIELD_DATA_SRC) {
		g_autoptr(GString) text = g_string_new(NULL);

		describe_source(text, access.source);
		g_string_truncate(text, WIDEST_SOURCE);
		*source_width = MAX(*source_width, text->len);
		out_column(out, text->str, -(int)*source_width);
	}
	if (fields & FIELD_WEIGHT)
		out_decimal(out, access.weight, 16, ' ');
	if (fields & FIELD_INS_LAT)
		out_decimal(out, access.instruction_latency, 16, ' ');
}

static void print_page_size(struct out *out, uint64_t size)
{
	const char *unit = "BKMG";

	for (; size >= 2048 && unit[1]; unit++)
		size /= 1024;
	if (size)
		out_printf(out, " %" PRIu64 "%c", size, *unit);
	else
		out_string(out, " N/A");
}

void script_print_pages(struct out *out, const struct perf_sample *sample, unsigned fields)
{
	struct memory_access access = perf_sample_access(sample);

	if (fields & FIELD_PHYS_ADDR)
		out_hex(out, access.physical_address, 16, ' ');
	if (fields & FIELD_DATA_PAGE_SIZE)
		print_page_size(out, access.data_page_size);
	if (fields & FIELD_CODE_PAGE_SIZE)
		print_page_size(out, access.code_page_size);
}
