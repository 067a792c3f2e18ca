#include "profile/time_spans.h"

#include "base/clock.h"

/* Digit by digit: a double would round the nanoseconds of a long uptime. */
static bool parse_seconds(const char *text, uint64_t fallback, uint64_t *time)
{
	uint64_t unit = SECOND;

	*time = *text ? 0 : fallback;
	for (; g_ascii_isdigit(*text); text++) {
		if (*time > UINT64_MAX / 20)
			return false;
		*time = *time * 10 + (uint64_t)(*text - '0') * SECOND;
	}
	if (*text == '.') {
		for (text++; g_ascii_isdigit(*text); text++) {
			unit /= 10;
			*time += (uint64_t)(*text - '0') * unit;
		}
	}
	return !*text;
}

static bool parse_absolute(const char *text, struct time_span *span)
{
	g_auto(GStrv) ends = g_strsplit(text, ",", 2);

	return parse_seconds(ends[0], 0, &span->first) &&
	       parse_seconds(ends[1] ? ends[1] : "", TIME_NEVER, &span->last) &&
	       span->first <= span->last;
}

static bool parse_share(const char *text, struct time_span whole, struct time_span *span)
{
	char *rest;
	double from = 0, to = g_ascii_strtod(text, &rest);

	if (rest == text || *rest++ != '%')
		return false;
	if (*rest == '-') {
		from = to;
		to = g_ascii_strtod(rest + 1, &rest);
		if (*rest++ != '%')
			return false;
	} else if (*rest == '/') {
		double number = (double)g_ascii_strtoull(rest + 1, &rest, 10);

		from = to * (number - 1);
		to *= number;
	}
	if (*rest || !(from >= 0 && from < to && to <= 100.0001))
		return false;

	double percent = (double)((whole.last - whole.first) % (UINT64_MAX / 2)) / 100;

	span->first = whole.first + (uint64_t)(from * percent);
	span->last = to >= 100 ? whole.last : whole.first + (uint64_t)(to * percent) - 1;
	return true;
}

GArray *time_spans_parse(const char *text, const struct perf_meta *meta, GError **error)
{
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct time_span));
	struct cursor times = perf_meta_feature(meta, FEATURE_SAMPLE_TIME);
	struct time_span whole = { .first = cursor_u64(&times) };
	bool shares = strchr(text, '%');
	g_auto(GStrv) words = g_strsplit_set(text, shares ? " ," : " ", -1);
	bool ok = true;

	whole.last = cursor_u64(&times);
	if (shares && !whole.last) {
		error_set(
			error, ERROR_FAILED,
			"--time: the recording does not say when its samples begin and end, so give seconds");
		return NULL;
	}
	for (char **word = words; ok && *word; word++) {
		struct time_span span = { 0 };

		if (!**word)
			continue;
		ok = shares ? parse_share(*word, whole, &span) : parse_absolute(*word, &span);
		g_array_append_val(spans, span);
	}
	if (ok && spans->len)
		return g_steal_pointer(&spans);
	error_set(error, ERROR_USAGE,
		  "--time: '%s' is not START,END in seconds, or like 10%%-20%% or 10%%/2", text);
	return NULL;
}

bool time_spans_hold(const GArray *spans, uint64_t time)
{
	for (guint i = 0; i < spans->len; i++) {
		const struct time_span *span = &g_array_index(spans, struct time_span, i);

		if (time >= span->first && time <= span->last)
			return true;
	}
	return false;
}
