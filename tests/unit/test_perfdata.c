/* What the writer is given, the reader gives back: seeded recordings in every form. */
#include "base/files.h"
#include "base/pack.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"
#include "unit.h"

#include <sys/mman.h>

enum {
	EVENTS = 3,
	ROUNDS = 6,
	LONGEST_CHAIN = 300,
};

static const char *const names[EVENTS] = { "one", "two", "three" };

struct trip {
	GRand *chance;
	struct perf_meta meta;
	GPtrArray *samples; /* of GByteArray, by time */
	GPtrArray *notes;
	guint notes_read;
};

static uint32_t below(struct trip *trip, uint32_t limit)
{
	return (uint32_t)g_rand_int_range(trip->chance, 0, (int32_t)limit);
}

/* Some have more ids than one record of a pipe holds. */
static void make_events(struct trip *trip)
{
	static const unsigned id_counts[] = { 1, 2, 64, IDS_PER_ATTR_RECORD, 20000 };
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
	};
	uint64_t id = 1;

	for (unsigned i = 0; i < EVENTS; i++) {
		struct recorded_event *event = perf_meta_add_event(&trip->meta, &attr, names[i]);

		for (unsigned left = id_counts[below(trip, G_N_ELEMENTS(id_counts))]; left; left--)
			perf_meta_add_id(&trip->meta, event, id++);
	}
}

static void make_sample(struct trip *trip)
{
	const struct recorded_event *event = trip->meta.events[below(trip, EVENTS)];
	GByteArray *to = g_byte_array_new();
	size_t start = perf_record_begin(to, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	uint32_t length = below(trip, LONGEST_CHAIN);

	g_ptr_array_add(trip->samples, to);
	pack_u64(to, g_array_index(event->ids, uint64_t, below(trip, event->ids->len)));
	pack_u64(to, trip->samples->len);
	pack_u64(to, 1 + length);
	pack_u64(to, event->index);
	for (; length; length--)
		pack_u64(to, g_rand_int(trip->chance));
	perf_record_end(to, start);
}

/* As from two rings, drained one after the other. */
static void write_samples(struct trip *trip, struct perf_writer *writer)
{
	guint first = trip->samples->len;

	for (uint32_t left = below(trip, 200); left; left--)
		make_sample(trip);
	for (guint ring = 2; ring-- > 0;) {
		for (guint i = first + ring; i < trip->samples->len; i += 2) {
			const GByteArray *sample = trip->samples->pdata[i];

			perf_writer_add_records(writer, sample->data, sample->len);
		}
	}
}

/* Empty or of many chunks; noise, or so dull that it could pass for a bomb. */
static void write_note(struct trip *trip, struct perf_writer *writer)
{
	GByteArray *payload = g_byte_array_new();
	uint32_t variety = 1u << 4 * below(trip, 3);

	for (uint32_t left = below(trip, 1u << below(trip, 19)); left; left--)
		pack_u8(payload, (uint8_t)below(trip, variety));
	perf_writer_add_note(writer, NOTE_CODE, payload->data, payload->len);
	g_ptr_array_add(trip->notes, payload);
}

static bool check_note(void *context, const struct note *note)
{
	struct trip *trip = context;
	const GByteArray *written = trip->notes->pdata[trip->notes_read++];

	assert_int_equal(note->kind, NOTE_CODE);
	assert_int_equal(cursor_remaining(&note->payload), written->len);
	assert_memory_equal(note->payload.at, written->data, written->len);
	return true;
}

static bool next_sample(struct perf_reader *reader, struct perf_record *record)
{
	while (perf_reader_next(reader, record, NULL)) {
		if (record->type == PERF_RECORD_SAMPLE)
			return true;
	}
	return false;
}

static void check_samples(const struct trip *trip, struct perf_reader *reader)
{
	struct perf_record record;
	struct perf_sample sample;

	for (guint i = 0; i < trip->samples->len; i++) {
		const GByteArray *written = trip->samples->pdata[i];

		assert_true(next_sample(reader, &record));
		assert_int_equal(record.size, written->len);
		assert_memory_equal(record.start, written->data, written->len);
		assert_true(perf_sample_parse(&record, &sample));
		assert_string_equal(sample.event->name, names[sample_chain_entry(&sample, 0)]);
	}
	assert_false(next_sample(reader, &record));
}

static void make_trip(unsigned seed, bool pipe, int compression, bool finish)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
	g_autoptr(GPtrArray) samples =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
	g_autoptr(GPtrArray) notes =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
	struct trip trip = { .chance = chance, .samples = samples, .notes = notes };
	scoped_fd fd = memfd_create("recording", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	make_events(&trip);

	scoped(perf_writer) writer = perf_writer_create(fd, path, pipe, &trip.meta, compression);

	for (unsigned round = 0; round < ROUNDS; round++) {
		write_samples(&trip, writer);
		write_note(&trip, writer);
		assert_true(perf_writer_flush(writer, NULL));
	}
	assert_true(!finish || perf_writer_finish(writer, NULL));

	scoped(perf_reader) reader = perf_reader_open(path, check_note, &trip, NULL, NULL);

	assert_non_null(reader);
	assert_int_equal(trip.notes_read, ROUNDS);
	assert_int_equal(perf_reader_meta(reader)->event_count, EVENTS);
	check_samples(&trip, reader);
	assert_int_equal(perf_reader_truncated(reader), !finish);
	perf_meta_deinit(&trip.meta);
}

TEST(what_is_written_is_read)
{
	for (unsigned seed = 0; seed < 48; seed++)
		make_trip(seed, seed & 1, seed & 2 ? 3 : 0, seed & 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(what_is_written_is_read) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
