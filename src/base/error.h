/* Errors are GErrors whose message is one line that names the cause. Only cmd/ prints them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define JITLENS_ERROR (error_domain())

enum error_code {
	ERROR_FAILED,
	ERROR_USAGE,	   /* the command line is wrong: exit status 2 */
	ERROR_MISSING,	   /* it is not there, so a caller may fall back */
	ERROR_DENIED,	   /* it is there, but we may not have it */
	ERROR_CORRUPT,	   /* it is there, but broken */
	ERROR_UNSUPPORTED, /* it is sound, but of a kind that we do not know */
};

GQuark error_domain(void);

void error_set(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends ": " and the text of errno, and takes the code from errno, which it leaves unchanged. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool error_result(void)
{
	return false;
}

/* For `return fail(...)`. Macros, so that static analysis sees that the result is false. */
#define fail(...) (error_set(__VA_ARGS__), error_result())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_result())

static inline bool error_is(const GError *error, enum error_code code)
{
	return g_error_matches(error, JITLENS_ERROR, (int)code);
}
