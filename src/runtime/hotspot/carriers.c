#include "runtime/hotspot/carriers.h"

#include "runtime/hotspot/threads.h"

#define CARRIER_LIMIT 1024
/* This is longer than a sample waits to be unwound. */
#define MEMORY_TIME (2 * SECOND)
#define LONGEST_GAP (100 * MILLISECOND)
/* After so many looks in a row that agree on nothing, only two turns in each period look. */
#define PATIENCE 16
#define IMPATIENT_PERIOD 8

/*
 * The default scheduler makes a new task each time that it runs a virtual thread, and the carrier's
 * frames hold its address. So those frames tell one mount from the next. Under another scheduler
 * they need not, and two equal looks say nothing about the time between them.
 */
struct look {
	uint8_t carrier_frames[1024];
	struct chunk_top top;
};

/* A time in which the frozen callers stayed the same. */
struct stretch {
	uint64_t from, until;
	GArray *frames; /* NULL where they made no sense */
};

struct carrier {
	uint64_t fp;	 /* of its frame that enters virtual threads */
	uint64_t thread; /* its JavaThread; 0 until that is found */
	uint64_t asked;
	struct look look;
	uint64_t looked; /* when that look ended; 0 where it found nothing */
	bool is_in_stretch;
	unsigned vain_turns;
	GArray *stretches;
};

static void clear_stretch(void *stretch)
{
	g_clear_pointer(&((struct stretch *)stretch)->frames, g_array_unref);
}

static void free_carrier(void *carrier)
{
	g_array_unref(((struct carrier *)carrier)->stretches);
	g_free(carrier);
}

void hotspot_carriers_deinit(struct hotspot_carriers *carriers)
{
	g_clear_pointer(&carriers->all, g_ptr_array_unref);
}

static struct carrier *carrier_at(struct hotspot_carriers *carriers, uint64_t fp)
{
	carriers->all = carriers->all ?: g_ptr_array_new_with_free_func(free_carrier);
	for (guint i = 0; i < carriers->all->len; i++) {
		if (((struct carrier *)carriers->all->pdata[i])->fp == fp)
			return carriers->all->pdata[i];
	}
	if (carriers->all->len == CARRIER_LIMIT)
		return NULL;

	struct carrier *carrier = g_new0(struct carrier, 1);

	carrier->fp = fp;
	carrier->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	g_array_set_clear_func(carrier->stretches, clear_stretch);
	g_ptr_array_add(carriers->all, carrier);
	return carrier;
}

struct frozen_callers hotspot_carriers_find(struct hotspot_carriers *carriers, uint64_t fp,
					    uint64_t time)
{
	struct carrier *carrier =
		carriers->layout_state == LAYOUT_UNKNOWN ? NULL : carrier_at(carriers, fp);

	if (!carrier)
		return (struct frozen_callers){ 0 };
	carrier->asked = clock_now();
	for (guint i = carrier->stretches->len; i-- > 0;) {
		const struct stretch *stretch =
			&g_array_index(carrier->stretches, struct stretch, i);

		if (stretch->frames && time >= stretch->from && time <= stretch->until)
			return (struct frozen_callers){ (const void *)stretch->frames->data,
							stretch->frames->len };
	}
	return (struct frozen_callers){ 0 };
}

static bool is_other_thread(void *context, const struct hotspot_vm *vm, uint64_t thread)
{
	struct carrier *carrier = context;

	if (vm_fetch(vm, thread, VM_THREAD_STACK_BASE) - carrier->fp <
	    vm_fetch(vm, thread, VM_THREAD_STACK_SIZE))
		carrier->thread = thread;
	return !carrier->thread;
}

static bool take_look(const struct chunk_layout *layout, const struct carrier *carrier,
		      struct look *look)
{
	const struct hotspot_vm *vm = layout->objects.vm;

	vm_refresh(vm);
	return chunk_top_read(layout, carrier->thread, &look->top) &&
	       vm_read(vm, carrier->fp, look->carrier_frames, sizeof(look->carrier_frames));
}

static bool is_unchanged(const struct chunk_layout *layout, const struct carrier *carrier)
{
	struct look look;

	return take_look(layout, carrier, &look) &&
	       memcmp(&look, &carrier->look, sizeof(look)) == 0;
}

static bool has_default_scheduler(const struct chunk_layout *layout, const struct carrier *carrier)
{
	const struct hotspot_objects *objects = &layout->objects;
	uint64_t handle = vm_fetch(objects->vm, carrier->thread, VM_THREAD_OBJECT);
	g_autofree char *class =
		hotspot_object_class_name(objects, hotspot_object_of_handle(objects, handle));

	return g_strcmp0(class, "jdk/internal/misc/CarrierThread") == 0;
}

static void look_at(const struct chunk_layout *layout, struct carrier *carrier,
		    const GPtrArray *surveys)
{
	uint64_t start = clock_now(), previous = carrier->looked;
	GArray *stretches = carrier->stretches;
	struct look look = { 0 };
	bool is_mounted = take_look(layout, carrier, &look);
	bool agrees = is_mounted && start - previous <= LONGEST_GAP &&
		      memcmp(&look, &carrier->look, sizeof(look)) == 0 &&
		      (carrier->is_in_stretch || has_default_scheduler(layout, carrier));

	carrier->look = look;
	carrier->looked = is_mounted ? clock_now() : 0;
	if (agrees && !carrier->is_in_stretch) {
		struct stretch stretch = { previous, .frames = chunk_frames_read(layout, &look.top,
										 surveys) };

		agrees = is_unchanged(layout, carrier);
		if (agrees)
			g_array_append_val(stretches, stretch);
		else
			clear_stretch(&stretch);
	}
	carrier->is_in_stretch = agrees;
	if (agrees) {
		g_array_index(stretches, struct stretch, stretches->len - 1).until = start;
		carrier->vain_turns = 0;
	}
}

static void forget_old(GPtrArray *all, uint64_t now)
{
	for (guint i = all->len; i-- > 0;) {
		struct carrier *carrier = all->pdata[i];
		GArray *stretches = carrier->stretches;

		while (stretches->len > 1 &&
		       now - g_array_index(stretches, struct stretch, 0).until > MEMORY_TIME)
			g_array_remove_index(stretches, 0);
		if (now - carrier->asked > MEMORY_TIME)
			g_ptr_array_remove_index_fast(all, i);
	}
}

void hotspot_carriers_look(struct hotspot_carriers *carriers, const struct hotspot_vm *vm,
			   const struct hotspot_flag flags[FLAG_COUNT], const GPtrArray *surveys,
			   const struct budget *budget)
{
	if (carriers->layout_state == LAYOUT_UNREAD &&
	    chunk_layout_init(&carriers->layout, vm, flags))
		carriers->layout_state = LAYOUT_KNOWN;
	else if (carriers->layout_state == LAYOUT_UNREAD && !vm_is_cut_off(vm))
		carriers->layout_state = LAYOUT_UNKNOWN;
	forget_old(carriers->all, clock_now());
	for (guint i = 0; carriers->layout_state == LAYOUT_KNOWN && i < carriers->all->len &&
			  !budget_is_spent(budget);
	     i++) {
		struct carrier *carrier = carriers->all->pdata[i];

		if (++carrier->vain_turns > PATIENCE && carrier->vain_turns % IMPATIENT_PERIOD > 1)
			continue;
		if (!carrier->thread)
			hotspot_threads_visit(vm, is_other_thread, carrier);
		if (carrier->thread)
			look_at(&carriers->layout, carrier, surveys);
	}
}
