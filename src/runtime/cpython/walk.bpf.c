/* Takes the Python frames of a sample, in the kernel. */
#include "runtime/walk.bpf.h"

#include "runtime/cpython/frames.h"

#define HINT_SLOTS 4096

ARRAY(walks, BPF_MAP_TYPE_PERCPU_ARRAY, struct python_walk, 1);
/* Where a thread's state was last time. It is checked before it is used. */
ARRAY(thread_hints, BPF_MAP_TYPE_ARRAY, uint64_t, HINT_SLOTS);

WALK_FUNCTION(try_next_thread, void)
{
	struct python_walk *walk = element(&walks, 0);

	return walk && python_search(walk, NULL);
}

/* Only the string's own bytes are sent, since the page after it may be missing. */
WALK_INLINE void send_text(const struct python_layout *layout, uint64_t text)
{
	uint64_t length = walk_word(NULL, text + layout->at.text_length);
	uint64_t state =
		walk_word(NULL, text + layout->at.text_state) >> layout->is.text_kind_shift;

	if (state & TEXT_IS_ASCII)
		walk_send_copy(text, layout->at.ascii_data + length);
	else
		walk_send_copy(text, layout->at.ascii_data + layout->is.wide_text_extra +
					     length * (state & TEXT_WIDTH));
}

WALK_FUNCTION(send_function, void)
{
	const struct python_walk *walk = element(&walks, 0);

	if (!walk)
		return 0;

	const struct python_offsets *at = &walk->layout.at;
	uint64_t lines = word_in(walk->code_bytes, at->code_lines);

	walk_send_copy(walk->code, at->code_size);
	send_text(&walk->layout, word_in(walk->code_bytes, at->code_name));
	send_text(&walk->layout, word_in(walk->code_bytes, at->code_file));
	walk_send_copy(lines, at->bytes_data + walk_word(NULL, lines + at->object_size));
	return 0;
}

WALK_FUNCTION(take_next_frame, void)
{
	struct python_walk *walk = element(&walks, 0);
	struct walked_stack *stack = element(&stacks, 0);
	struct python_frame frame;

	if (!walk || !stack)
		return false;

	uint64_t code_before = walk->code;

	stack->state = python_step(walk, NULL, &frame);
	if (stack->state == WALK_TORN || !python_add_frame(walk, NULL, &frame, stack))
		return false;
	if (walk->code != code_before && walk_is_first_sight(stack, walk->identity))
		send_function();
	return stack->state == WALK_GOES_ON;
}

WALK_LOOP(search_threads, try_next_thread, MOST_THREADS)
WALK_LOOP(take_frames, take_next_frame, MOST_STEPS)

static void walk_frames(const struct walk_target *target, uint32_t own_tid,
			struct walked_stack *stack)
{
	struct python_walk *walk = element(&walks, 0);
	uint64_t *hint = element(&thread_hints, walk_hash(target->serial, own_tid) % HINT_SLOTS);

	if (!walk || !hint)
		return;
	python_walk_init(walk, target->layout, own_tid);
	if (!python_enter_again(walk, NULL, *hint))
		search_threads();
	if (!walk->frame) {
		stack->state = WALK_WHOLE;
		return;
	}
	*hint = walk->thread;
	take_frames();
	if (stack->state == WALK_TORN && python_skip_innermost_call(walk, NULL)) {
		stack->count = 0;
		take_frames();
	}
	stack->anchors_are_wrong = walk->anchors_are_wrong;
}
