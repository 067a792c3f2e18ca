#include "perfdata/survey.h"

static bool take_note(struct survey *survey, struct note_assembler *assembler,
		      const struct perf_record *record, GError **error)
{
	struct perf_meta *meta = survey->meta;
	struct note note;

	survey->has_notes = true;
	if (!note_assembler_add(assembler, record, &note, error))
		return false;
	survey->has_last_note |= note.kind == NOTE_END;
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

static bool walk(struct survey *survey, struct walker *walker, GByteArray *build_ids,
		 GError **error)
{
	__attribute__((cleanup(note_assembler_deinit))) struct note_assembler assembler = { 0 };
	struct perf_record record;

	while (walker_next(walker, &record) == WALK_RECORD) {
		bool ok = true;

		if (record_is_note(&record))
			ok = take_note(survey, &assembler, &record, error);
		else if (record.type == RECORD_TRACING_DATA ||
			 (survey->pipe && record.type >= RECORD_FIRST_USER_TYPE))
			ok = perf_header_absorb(survey->meta, &record, walker->extra, build_ids,
						error);
		else if (!survey->pipe && !survey->has_notes)
			break; /* our recordings begin with a note */
		if (!ok) {
			g_prefix_error(error, "offset %zu: ",
				       (size_t)(record.start - walker->input->bytes));
			return false;
		}
		if (record.type >= RECORD_FIRST_USER_TYPE)
			perf_input_drop(walker->input, walker->offset);
	}
	return true;
}

bool survey_records(struct survey *survey, struct walker walker, GError **error)
{
	g_autoptr(GByteArray) build_ids = g_byte_array_new();

	if (!walk(survey, &walker, build_ids, error))
		return false;
	if (!survey->meta->event_count)
		return fail(error, ERROR_CORRUPT, "it ends before its first event is described");
	if (build_ids->len)
		perf_meta_take_feature(survey->meta, FEATURE_BUILD_ID, g_steal_pointer(&build_ids));
	perf_meta_read_event_names(survey->meta);
	return true;
}
