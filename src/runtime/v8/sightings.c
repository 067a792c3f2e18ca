#include "runtime/v8/sightings.h"

#include "runtime/v8/deopt/remarks.h"
#include "runtime/v8/lines.h"

static const char *kind_of(const struct v8_release *release, enum code_tier tier)
{
	if (!release->has_short_symbols)
		return "JS:";
	return tier == TIER_BASELINE ? "Function:" : "LazyCompile:";
}

static char *mark_of(struct v8_heap *heap, const struct v8_code *code)
{
	if (code->tier == TIER_BASELINE)
		return g_strdup("^");

	bool is_osr = heap->layout.release->marks_osr &&
		      (int64_t)v8_code_element(heap, code, DEOPT_OSR_OFFSET) >= 0;

	return g_strconcat(is_osr ? "o" : "", code->tier == TIER_MAGLEV ? "+" : "*",
			   code->is_specialised ? "'" : "", NULL);
}

static void report(const struct v8_reporter *reporter, struct sighting sighting,
		   const struct v8_lines *lines, struct code_details details)
{
	sighting.origin = ORIGIN_V8;
	sighting.absent = reporter->absent;
	sighting.seen = clock_now();
	sighting.details = &details;
	if (lines && lines->lines) {
		details.lines = (const struct code_line *)lines->lines->data;
		details.line_count = lines->lines->len;
	}
	reporter->sink->appeared(reporter->sink->context, &sighting);
}

static char *symbol_of(struct v8_heap *heap, const struct v8_code *code,
		       const struct v8_function *function)
{
	g_autofree char *mark = mark_of(heap, code);
	g_autofree char *text = v8_function_describe(function, heap->layout.release);

	return g_strconcat(kind_of(heap->layout.release, code->tier), mark, text, NULL);
}

char *v8_code_symbol(struct v8_heap *heap, struct script_cache *scripts, const struct v8_code *code,
		     uint64_t function)
{
	struct v8_function read;
	char *symbol = v8_function_read(heap, scripts, function, &read)
			       ? symbol_of(heap, code, &read)
			       : NULL;

	v8_function_deinit(&read);
	return symbol;
}

static bool report_compiled(const struct v8_reporter *reporter, const struct v8_code *code,
			    const struct v8_function *function)
{
	struct v8_heap *heap = reporter->heap;
	g_autofree char *symbol = symbol_of(heap, code, function);
	struct v8_lines lines = { 0 };
	struct v8_remarks remarks = { 0 };

	v8_lines_of_code(&lines, heap, reporter->scripts, code, function);

	struct code_details details = { .hides_inlined = lines.hides_inlined };

	v8_remarks_read(&remarks, heap, reporter->reasons, code, &details);

	bool is_known = !remote_is_cut_off(heap->reader);

	if (is_known)
		report(reporter,
		       (struct sighting){ code->start, code->size, .tier = code->tier,
					  .symbol = symbol },
		       &lines, details);
	v8_remarks_deinit(&remarks);
	v8_lines_deinit(&lines);
	return is_known;
}

bool v8_report_code(const struct v8_reporter *reporter, const struct v8_code *code,
		    uint64_t function, const char *own_symbol)
{
	struct sighting sighting = { code->start, code->size, .tier = code->tier };
	struct v8_function read;

	if (!function) {
		sighting.symbol = own_symbol		   ? own_symbol
				  : code->tier == TIER_JIT ? "RegExp:(pattern unknown)"
							   : "Stub:(unknown)";
		report(reporter, sighting, NULL, (struct code_details){ 0 });
		return true;
	}

	bool is_known = v8_function_read(reporter->heap, reporter->scripts, function, &read) &&
			report_compiled(reporter, code, &read);

	v8_function_deinit(&read);
	return is_known;
}

static struct sighting interpreted(uint64_t bytecode, const char *symbol)
{
	return (struct sighting){ bytecode, 1, .tier = TIER_INTERPRETED, .symbol = symbol,
				  .kind = FRAME_INTERPRETED };
}

bool v8_report_bytecode(const struct v8_reporter *reporter, uint64_t bytecode, uint64_t function)
{
	struct v8_heap *heap = reporter->heap;
	uint32_t first = heap->layout.bytecode_start - 1;
	struct v8_lines lines = { 0 };
	struct v8_function read;
	bool is_known = v8_function_read(heap, reporter->scripts, function, &read);

	if (is_known) {
		g_autofree char *text = v8_function_describe(&read, heap->layout.release);
		g_autofree char *symbol = g_strconcat(
			kind_of(heap->layout.release, TIER_INTERPRETED), "~", text, NULL);

		v8_lines_of_bytecode(&lines, heap, bytecode, &read);
		report(reporter, interpreted(bytecode, symbol), &lines,
		       (struct code_details){ .unwind = (const uint8_t *)&first,
					      .unwind_size = sizeof(first) });
	}
	v8_lines_deinit(&lines);
	v8_function_deinit(&read);
	return is_known;
}
