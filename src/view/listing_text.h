/* A listing as plain text. */
#pragma once

#include "annotate/subject.h"
#include "base/out.h"

enum listing_measure {
	MEASURE_PERCENT,
	MEASURE_SAMPLES,
	MEASURE_PERIOD,
	MEASURE_NONE, /* there are no samples, so there is no such column */
};

struct listing_style {
	enum disasm_syntax syntax;
	enum listing_measure measure;
	bool raw_bytes;
	bool no_source;
};

/* The rows, each with its loops' arrows, and the source lines between them. */
void listing_print(struct out *out, const struct listing *listing,
		   const struct listing_style *style);

/* What there is to say of a body beside its name: "turbofan, 404 bytes, process 12, from ...". */
char *body_summary(const struct code_body *body);

/* "thrown away at app.js:12: wrong map", for g_free(). It is foreign text. */
char *discard_summary(const struct code_discard *discard);

/* A heading, and then the listing, or where that is NULL the reason why there is none. */
void subject_print(struct out *out, const struct profile *profile, const struct subject *subject,
		   const struct listing *listing, const char *reason,
		   const struct listing_style *style);

/* Whether the user's locale can show lines and arrows. */
bool locale_is_unicode(void);
