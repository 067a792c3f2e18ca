#include "runtime/v8/code.h"

#include "runtime/v8/deopt/exits.h"

enum {
	KIND_MASK = 15,
	LARGEST_PAGE = 8 * V8_PAGE_SIZE,

	PAGE_GRANULE = 4096,
};

bool v8_page_at(struct v8_heap *heap, uint64_t start, struct v8_page *page)
{
	const struct v8_release *release = heap->layout.release;
	uint64_t metadata = release->page_metadata
				    ? remote_word(heap->reader, start + release->page_metadata)
				    : start;

	if (!metadata)
		return false;
	*page = (struct v8_page){ start, remote_word(heap->reader, metadata + release->page_size),
				  remote_word(heap->reader, metadata + release->page_heap) };
	return page->size && page->size <= LARGEST_PAGE && page->size % PAGE_GRANULE == 0 &&
	       page->heap && page->heap % sizeof(uint64_t) == 0;
}

bool v8_page_around(struct v8_heap *heap, uint64_t address, struct v8_page *page)
{
	uint64_t own = address / V8_PAGE_SIZE * V8_PAGE_SIZE;

	for (uint64_t back = 0; back < MIN(LARGEST_PAGE, own); back += V8_PAGE_SIZE) {
		if (v8_page_at(heap, own - back, page))
			return address - page->start < page->size;
	}
	return false;
}

static enum code_tier tier_of_kind(const struct v8_layout *layout, uint32_t kind)
{
	static const enum code_tier compilers[] = { TIER_BASELINE, TIER_MAGLEV, TIER_TURBOFAN };

	if (kind - layout->baseline_kind < G_N_ELEMENTS(compilers))
		return compilers[kind - layout->baseline_kind];
	return kind == layout->release->regexp_kind ? TIER_JIT : TIER_STUB;
}

/* Dead instructions stay on their page for a while, but their Code no longer points to them. */
bool v8_code_at(struct v8_heap *heap, uint64_t start, struct v8_code *code)
{
	const struct v8_release *release = heap->layout.release;
	uint64_t holder = start - release->header_size + 1;
	uint64_t map = heap_field(heap, holder, 0), object = holder;

	if (!is_object(map) || heap_type_by_map(heap, map) != heap->layout.types.instructions)
		return false;
	if (release->code_stream) {
		object = heap_expect(heap, heap_field(heap, holder, STREAM_CODE),
				     heap->layout.types.code);
		if (heap_field(heap, object, release->code_stream) != holder)
			return false;
	}

	uint32_t flags = heap_u32(heap, object, release->code_flags);

	*code = (struct v8_code){
		.start = start,
		.size = heap_u32(heap, object, release->code_size),
		.tier = tier_of_kind(&heap->layout, flags & KIND_MASK),
		.object = object,
		.data = heap_field(heap, object, release->code_data),
		.is_specialised = release->specialised_bit && flags >> release->specialised_bit & 1,
	};
	heap_type(heap, &code->data);
	deopt_recover_data(heap, code);
	return code->size && code->size < LARGEST_PAGE;
}

bool v8_code_around(struct v8_heap *heap, const struct v8_page *page, uint64_t address,
		    struct v8_code *code)
{
	for (uint64_t start = address / CODE_ALIGNMENT * CODE_ALIGNMENT;
	     start > page->start && !remote_is_cut_off(heap->reader); start -= CODE_ALIGNMENT) {
		if (v8_code_at(heap, start, code))
			return address - start < code->size;
	}
	return false;
}

uint64_t v8_code_element(struct v8_heap *heap, const struct v8_code *code,
			 enum deopt_element element)
{
	return heap_element(heap, code->data, heap->layout.release->deopt_literals + element);
}

bool v8_code_has_inlined(struct v8_heap *heap, const struct v8_code *code)
{
	return v8_code_is_optimised(code) &&
	       heap_smi(heap, v8_code_element(heap, code, DEOPT_INLINED), ARRAY_LENGTH) > 0;
}

uint64_t v8_code_function(struct v8_heap *heap, const struct v8_code *code)
{
	const struct v8_types *types = &heap->layout.types;
	uint64_t function = v8_code_element(heap, code, DEOPT_FUNCTION);

	if (types->function_wrapper && heap_type(heap, &function) == types->function_wrapper)
		function = heap_field(heap, function, sizeof(uint64_t));
	return heap_expect(heap, function, types->function);
}
