#include "machine/unwinding.h"

#include "base/clock.h"
#include "code/bodies.h"
#include "perfdata/chain.h"
#include "runtime/runtime.h"

enum {
	KNOWN_SITES = 512
};

/* What was at an address from one time until another. */
struct known_site {
	uint64_t address;
	uint64_t from;
	uint64_t until;
	uint64_t generation; /* of the timeline */
	struct code_site site;
};

struct moment {
	const struct sample_unwinder *unwinder;
	struct process *process;
	uint64_t time;
};

void sample_unwinder_deinit(struct sample_unwinder *unwinder)
{
	g_clear_pointer(&unwinder->unwinder, unwinder_destroy);
	g_clear_pointer(&unwinder->sites, g_free);
}

static bool locate_in_file(const struct moment *moment, const struct mapping *mapping,
			   uint64_t address, struct code_site *site)
{
	const struct running_access *running = &moment->unwinder->running;
	struct elf_image *image =
		running->image ? running->image(running->context, moment->process, mapping)
			       : dso_image(mapping->dso);
	size_t count;

	if (!image)
		return false;

	const struct elf_segment *segments = elf_image_segments(image, &count);

	if (segments_address(segments, count, mapping_offset(mapping, address),
			     &site->image_address))
		site->image = image;
	return site->image;
}

static bool may_lack_frame_pointers(const struct process *process)
{
	for (uint32_t left = timeline_origins(process->timeline); left; left &= left - 1) {
		if (runtime_of_origin(__builtin_ctz(left))->lacks_frame_pointer)
			return true;
	}
	return false;
}

static code_rule_finder *code_rule_of(const struct process *process, const struct sighting *body)
{
	if (body)
		return runtime_of_origin(body->origin)->code_rule;
	for (uint32_t left = timeline_origins(process->timeline); left; left &= left - 1) {
		if (runtime_of_origin(__builtin_ctz(left))->code_rule)
			return runtime_of_origin(__builtin_ctz(left))->code_rule;
	}
	return NULL;
}

static bool has_unwind_data(const struct sighting *body)
{
	return body->details && body->details->unwind_size;
}

/* `*until` comes down to the time at which the answer may change. */
static bool find_site(const struct moment *moment, uint64_t address, struct code_site *site,
		      uint64_t *until)
{
	const struct mapping *mapping =
		address_space_at(&moment->process->space, address, moment->time, until);

	if (!mapping ||
	    timeline_is_in_doubt(moment->process->timeline, address, moment->time, until))
		return false;
	site->revision = moment->process->revision;

	/* A runtime may keep its interpreter in its file, with no unwind tables and no symbols. */
	struct naming surveyed =
		timeline_find_surveyed(moment->process->timeline, address, moment->time);

	*until = MIN(*until, surveyed.until);
	if (surveyed.claim && (mapping->anonymous ? has_unwind_data(&surveyed.claim->sighting)
						  : moment->unwinder->running.image != NULL)) {
		site->body = &surveyed.claim->sighting;
		site->generated = true;
		return true;
	}
	if (!mapping->anonymous && locate_in_file(moment, mapping, address, site))
		return true;

	struct naming naming = timeline_find(moment->process->timeline, address, moment->time);

	*until = MIN(*until, naming.until);
	if (naming.claim && naming.claim->sighting.origin != ORIGIN_ANONYMOUS)
		site->body = &naming.claim->sighting;
	site->generated = mapping->anonymous || site->body ||
			  dso_may_be_precompiled(mapping->dso, mapping_offset(mapping, address));
	site->needs_name =
		site->generated && !site->body && may_lack_frame_pointers(moment->process);
	if (site->generated && moment->unwinder->running.image) {
		site->code_rule = code_rule_of(moment->process, site->body);
		site->file_key =
			mapping->anonymous ? 0 : hash_u64((uintptr_t)mapping->dso) + mapping->start;
	}
	return true;
}

/* Most callers are those of the samples before. A revision belongs to one process only. */
static bool locate(void *context, uint64_t address, struct code_site *site)
{
	const struct moment *moment = context;
	const struct process *process = moment->process;
	uint64_t until = TIME_NEVER;

	if (!moment->unwinder->sites)
		return find_site(moment, address, site, &until);

	struct known_site *known = &moment->unwinder->sites[hash_u64(address) % KNOWN_SITES];

	if (known->address == address && known->site.revision == process->revision &&
	    known->generation == timeline_generation(process->timeline) &&
	    moment->time >= known->from && moment->time < known->until) {
		*site = known->site;
		return true;
	}
	if (!find_site(moment, address, site, &until))
		return false;
	*known = (struct known_site){ address, moment->time, until,
				      timeline_generation(process->timeline), *site };
	return true;
}

static uint8_t *recorded_bytes(void *context, const struct sighting *sighting)
{
	const struct moment *moment = context;
	const struct timeline *timeline = moment->process->timeline;
	const struct sighting *first = timeline_sighting(timeline, sighting->address, moment->time);

	return first && first->address == sighting->address && first->size == sighting->size
		       ? named_code_bytes(timeline, sighting->address, moment->time)
		       : NULL;
}

static bool read_running(void *context, uint64_t address, void *buffer, size_t size)
{
	const struct moment *moment = context;
	const struct running_access *running = &moment->unwinder->running;

	return !moment->process->ended &&
	       remote_read(running->reader(running->context, moment->process), address, buffer,
			   size);
}

static uint8_t *running_bytes(void *context, const struct sighting *body)
{
	g_autofree uint8_t *bytes = g_malloc(body->size);

	return read_running(context, body->address, bytes, body->size)
		       ? g_steal_pointer(&bytes)
		       : recorded_bytes(context, body);
}

static bool find_function(void *context, const struct interpreter_frame *frame, uint32_t *position)
{
	const struct moment *moment = context;
	const struct running_access *running = &moment->unwinder->running;
	const struct sighting *function =
		timeline_function(moment->process->timeline, frame->function, moment->time);

	if (running->interpreted)
		running->interpreted(running->context, moment->process, frame->function);
	if (!function)
		return false;

	const struct runtime *runtime = runtime_of_origin(function->origin);

	if (frame->position && runtime->position)
		*position = runtime->position(function, frame);
	return true;
}

static struct frozen_callers frozen(void *context, uint64_t fp)
{
	const struct moment *moment = context;
	const struct running_access *running = &moment->unwinder->running;

	return running->frozen(running->context, moment->process, fp, moment->time);
}

static const struct rule *body_rule(const struct sighting *body, struct bare_code code,
				    const struct processor *processor, struct arena *arena,
				    const struct rule *frame_pointer)
{
	const struct runtime *runtime = runtime_of_origin(body->origin);
	const struct runtime *maker = runtime_of_symbol(body->symbol);
	const struct rule *told = NULL;

	code.calls_from_frame = maker && maker->calls_from_frame;
	if (runtime->frame_rule && has_unwind_data(body))
		told = runtime->frame_rule(body, code, processor, arena, frame_pointer);
	return told || !code.calls_from_frame
		       ? told
		       : rule_from_bytes(processor, arena, &code, frame_pointer);
}

const struct unwound *sample_unwind(struct sample_unwinder *unwinder, struct process *process,
				    const struct perf_sample *sample, size_t depth)
{
	unsigned machine = unwinder->machine->architecture;
	struct moment moment = { unwinder, process, sample->time };
	bool running = unwinder->running.image;
	struct code_locator locator = { locate,
					running ? running_bytes : recorded_bytes,
					running ? read_running : NULL,
					find_function,
					body_rule,
					&moment,
					running ? frozen : NULL };
	struct user_state state = {
		.machine = sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? machine
			   : machine == EM_X86_64 || machine == EM_386	   ? EM_386
									   : EM_NONE,
		.register_mask = sample->event->attr.sample_regs_user,
		.registers = sample->registers,
		.stack = sample->stack,
		.stack_goes_on = sample->stack_is_full,
		.chain = sample_user_chain(sample),
	};

	if (running && !unwinder->sites)
		unwinder->sites = g_new0(struct known_site, KNOWN_SITES);
	if (!unwinder->unwinder)
		unwinder->unwinder = unwinder_create();
	unwinder_run(unwinder->unwinder, &state, &locator, depth, &unwinder->result);
	if (cursor_remaining(&state.chain)) {
		if (!process->starts)
			process->starts = g_new0(struct thread_starts, 1);
		thread_starts_apply(process->starts, &process->space, sample->time,
				    &unwinder->result);
	}
	/* Without registers, only the sample itself can tell where the program was. */
	if (!unwinder->result.count && !sample_kernel_chain_length(sample))
		unwinder->result.frames[unwinder->result.count++] = machine_code_frame(sample->ip);
	return &unwinder->result;
}
