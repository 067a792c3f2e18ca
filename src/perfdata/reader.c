#include "perfdata/reader.h"

#include "base/clock.h"
#include "perfdata/header.h"
#include "perfdata/inflater.h"
#include "perfdata/order.h"
#include "perfdata/walker.h"

/* Beyond these, records are released without waiting for a round's end, to bound our memory. */
enum {
	MOST_QUEUED_RECORDS = 8 << 20,
	MOST_QUEUED_BYTES = 384 << 20,
};

struct perf_reader {
	char *name;
	struct notices *notices;
	struct perf_meta meta;
	struct perf_layout layout;
	GPtrArray *inputs; /* the main file, then a folder's data.N */
	guint next_input;
	bool has_notes;

	struct walker walker;
	struct inflater *inflater;
	bool inflating;
	struct record_order order;
	uint64_t newest;	/* of all records so far */
	uint64_t newest_before; /* the same at the end of the previous round */
	uint64_t released;	/* the time up to which records are being taken */
	bool finished;
	GError *failure; /* reported once the records before it have been taken */
};

static void free_input(void *input)
{
	perf_input_deinit(input);
	g_free(input);
}

static bool add_input(struct perf_reader *reader, const char *path, GError **error)
{
	struct perf_input *input = g_new0(struct perf_input, 1);

	g_ptr_array_add(reader->inputs, input);
	return perf_input_init(input, path, error);
}

static bool add_folder(struct perf_reader *reader, const char *folder, GError **error)
{
	g_autofree char *first = g_build_filename(folder, "data", NULL);

	if (!g_file_test(first, G_FILE_TEST_IS_REGULAR))
		return fail(error, ERROR_UNSUPPORTED,
			    "%s is a folder, and not a recording: it has no file named data",
			    folder);
	if (!add_input(reader, first, error))
		return false;
	for (unsigned number = 0;; number++) {
		g_autofree char *path = g_strdup_printf("%s.%u", first, number);
		g_autoptr(GError) failure = NULL;

		if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return true;
		/* A ring that got no records leaves an empty file. */
		if (!add_input(reader, path, &failure) && !error_is(failure, ERROR_CORRUPT)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
	}
}

static struct walker walk_input(struct perf_reader *reader, guint index)
{
	struct perf_input *input = reader->inputs->pdata[index];

	return (struct walker){
		.meta = &reader->meta,
		.input = input,
		.offset = index ? 0 : reader->layout.data_start,
		.end = index ? input->size : reader->layout.data_end,
	};
}

/* The first pass, over what is not in time order: notes, and the header of a pipe. */
struct survey {
	struct perf_reader *reader;
	note_handler *handler;
	void *context;
	struct note_assembler assembler;
	GByteArray *build_ids;
	bool ended;
};

static bool survey_note(struct survey *survey, const struct perf_record *record, GError **error)
{
	struct perf_meta *meta = &survey->reader->meta;
	struct note note;

	survey->reader->has_notes = true;
	if (!note_assembler_add(&survey->assembler, record, &note, error))
		return false;
	survey->ended |= note.kind == NOTE_END;
	if (note.kind == NOTE_FEATURE) {
		uint32_t feature = cursor_u32(&note.payload);

		if (feature < FEATURE_COUNT && !meta->features[feature])
			perf_meta_set_feature(meta, feature, note.payload.at,
					      cursor_remaining(&note.payload));
	} else if (note.kind > NOTE_FEATURE && !survey->handler(survey->context, &note)) {
		return fail(error, ERROR_CORRUPT, "a note of kind %d is malformed", note.kind);
	}
	return true;
}

static bool survey_records(struct survey *survey, GError **error)
{
	struct perf_reader *reader = survey->reader;
	struct walker walker = walk_input(reader, 0);
	struct perf_record record;

	while (walker_next(&walker, &record) == WALK_RECORD) {
		bool ok = true;

		if (record_is_note(&record))
			ok = survey_note(survey, &record, error);
		else if (record.type == RECORD_TRACING_DATA ||
			 (reader->layout.pipe && record.type >= RECORD_FIRST_USER_TYPE))
			ok = perf_header_absorb(&reader->meta, &record, walker.extra,
						survey->build_ids, error);
		else if (!reader->layout.pipe && !reader->has_notes)
			break; /* our recordings begin with a note */
		if (!ok) {
			g_prefix_error(error, "offset %zu: ",
				       (size_t)(record.start - walker.input->bytes));
			return false;
		}
	}
	return true;
}

static bool survey_recording(struct perf_reader *reader, note_handler *handler, void *context,
			     GError **error)
{
	struct survey survey = { reader, handler, context, .build_ids = g_byte_array_new() };
	bool ok = survey_records(&survey, error);

	note_assembler_deinit(&survey.assembler);
	if (survey.build_ids->len)
		perf_meta_take_feature(&reader->meta, FEATURE_BUILD_ID, survey.build_ids);
	else
		g_byte_array_unref(survey.build_ids);
	if (ok && !reader->meta.event_count)
		return fail(error, ERROR_CORRUPT, "it ends before its first event is described");
	reader->layout.truncated |= reader->has_notes && !survey.ended;
	perf_meta_read_event_names(&reader->meta);
	return ok;
}

struct perf_reader *perf_reader_open(const char *path, note_handler *handler, void *context,
				     struct notices *notices, GError **error)
{
	scoped(perf_reader) reader = g_new0(struct perf_reader, 1);
	bool standard = strcmp(path, "-") == 0;

	reader->name = g_strdup(standard ? "standard input" : path);
	reader->notices = notices;
	reader->inputs = g_ptr_array_new_with_free_func(free_input);
	if (!(!standard && g_file_test(path, G_FILE_TEST_IS_DIR) ? add_folder
								 : add_input)(reader, path, error))
		return NULL;
	if (!perf_header_read(reader->inputs->pdata[0], &reader->meta, &reader->layout, error) ||
	    !survey_recording(reader, handler, context, error)) {
		g_prefix_error(error, "%s: ", reader->name);
		return NULL;
	}
	reader->walker = walk_input(reader, reader->next_input++);
	return g_steal_pointer(&reader);
}

void perf_reader_destroy(struct perf_reader *reader)
{
	g_clear_pointer(&reader->inflater, inflater_destroy);
	g_clear_error(&reader->failure);
	record_order_deinit(&reader->order);
	perf_meta_deinit(&reader->meta);
	g_ptr_array_unref(reader->inputs);
	g_free(reader->name);
	g_free(reader);
}

struct perf_meta *perf_reader_meta(struct perf_reader *reader)
{
	return &reader->meta;
}

bool perf_reader_has_notes(const struct perf_reader *reader)
{
	return reader->has_notes;
}

uint64_t perf_reader_modified(const struct perf_reader *reader)
{
	return ((const struct perf_input *)reader->inputs->pdata[0])->modified;
}

bool perf_reader_truncated(const struct perf_reader *reader)
{
	return reader->layout.truncated;
}

double perf_reader_progress(const struct perf_reader *reader)
{
	double within = (double)reader->walker.offset / (double)MAX(reader->walker.end, 1);

	return (reader->next_input - 1 + within) / reader->inputs->len;
}

static void release(struct perf_reader *reader, uint64_t time)
{
	if (reader->inflater)
		inflater_release(reader->inflater, reader->released);
	record_order_release(&reader->order, time);
	reader->released = time;
	perf_input_drop(reader->walker.input, reader->walker.offset);
}

/* Moves on to the next file of a folder, or finishes. */
static void end_input(struct perf_reader *reader, enum walk_step step)
{
	if (step == WALK_BROKEN)
		notice(reader->notices,
		       "%s: offset %zu: a record is shorter than its header, so nothing after it can be read",
		       reader->name, reader->walker.offset);
	if (step != WALK_END && !(reader->layout.pipe && walker_at_text(&reader->walker)))
		reader->layout.truncated = true;
	if (reader->inflater && !inflater_restart(reader->inflater))
		reader->layout.truncated = true;
	if (reader->next_input < reader->inputs->len) {
		reader->walker = walk_input(reader, reader->next_input++);
		return;
	}
	reader->finished = true;
	if (reader->layout.truncated)
		notice(reader->notices,
		       "%s is truncated: its recorder did not finish, or the file was cut; every whole record is used",
		       reader->name);
}

/* The next record in the order of the file, with its time; false where there is none just now. */
static inline bool read_record(struct perf_reader *reader, struct perf_record *record)
{
	if (reader->inflating) {
		if (!inflater_next(reader->inflater, record, &reader->failure)) {
			g_prefix_error(&reader->failure, "%s: before offset %zu: ", reader->name,
				       reader->walker.offset);
			reader->finished = true;
			return false;
		}
		reader->inflating = record->start;
		return record->start;
	}

	enum walk_step step = walker_next(&reader->walker, record);

	if (step != WALK_RECORD) {
		end_input(reader, step);
		return false;
	}
	record->time = perf_record_time(record);
	return true;
}

/* Deals with a record that has no time. Returns whether it is the caller's. */
static bool take_untimed(struct perf_reader *reader, const struct perf_record *record)
{
	switch (record->type) {
	case RECORD_FINISHED_ROUND:
		/* The files of a folder were written side by side, so their rounds mean nothing. */
		if (reader->inputs->len == 1) {
			release(reader, reader->newest_before);
			reader->newest_before = reader->newest;
		}
		return false;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		if (!reader->inflater)
			reader->inflater = inflater_create(&reader->meta);
		if (!reader->inflating)
			inflater_feed(reader->inflater, record);
		reader->inflating = true;
		return false;
	case RECORD_AUXTRACE:
		notice(reader->notices, "%s holds hardware trace data, which is skipped",
		       reader->name);
		return false;
	default:
		return record->type != RECORD_EVENT_TYPE;
	}
}

static bool queue_is_full(const struct perf_reader *reader)
{
	return reader->order.count - reader->order.next >= MOST_QUEUED_RECORDS ||
	       (reader->inflating && inflater_bytes_held(reader->inflater) > MOST_QUEUED_BYTES);
}

bool perf_reader_next(struct perf_reader *reader, struct perf_record *record, GError **error)
{
	struct timed_record next;

	while (!record_order_take(&reader->order, &next)) {
		if (reader->finished && reader->order.next == reader->order.count) {
			if (reader->failure)
				g_propagate_error(error, g_steal_pointer(&reader->failure));
			return false;
		}
		if (reader->finished || queue_is_full(reader)) {
			release(reader, reader->newest);
		} else if (read_record(reader, record)) {
			if (record->time) {
				reader->newest = MAX(reader->newest, record->time);
				record_order_push(&reader->order, record->time, record->start);
			} else if (take_untimed(reader, record)) {
				return true;
			}
		}
	}
	*record = perf_record_at(&reader->meta, next.start);
	record->time = next.time;
	return true;
}
