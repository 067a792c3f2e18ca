#include "record/bpf_capture.h"

#include "machine/notes.h"

static void send_appeared(void *context, const struct sighting *sighting)
{
	const struct record_sink *sink = context;
	g_autoptr(GByteArray) note = g_byte_array_new();

	note_pack_process(note, KERNEL_PID, 0);
	note_pack_appeared(note, sighting);
	sink->note(sink->context, NOTE_SIGHTINGS, note->data, note->len);
}

static void send_vanished(void *context, uint64_t address, uint64_t time)
{
	const struct record_sink *sink = context;
	g_autoptr(GByteArray) note = g_byte_array_new();

	note_pack_process(note, KERNEL_PID, 0);
	note_pack_vanished(note, address, time);
	sink->note(sink->context, NOTE_SIGHTINGS, note->data, note->len);
}

struct bpf_tracker *bpf_capture_tracker(const struct record_sink *sink, clockid_t clock)
{
	return bpf_tracker_create(
		BPF_REPORT_ON_DEMAND, clock,
		&(struct sighting_sink){ send_appeared, send_vanished, (void *)sink });
}

static void take_address(struct bpf_tracker *tracker, const struct machine *machine,
			 uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(&machine->kernel.space, address);

	if (!mapping || mapping->dso->kind != DSO_KERNEL)
		bpf_tracker_report_at(tracker, address, time);
}

void bpf_capture_sample(struct bpf_tracker *tracker, const struct machine *machine,
			const struct perf_sample *sample)
{
	if (sample->mode != PERF_RECORD_MISC_KERNEL)
		return;
	take_address(tracker, machine, sample->ip, sample->time);
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t entry = sample_chain_entry(sample, i);

		if (entry == (uint64_t)PERF_CONTEXT_USER)
			break;
		if (entry < (uint64_t)PERF_CONTEXT_MAX)
			take_address(tracker, machine, entry, sample->time);
	}
}
