#include "base/error.h"

#include <errno.h>

GQuark error_domain(void)
{
	return g_quark_from_static_string("jitlens-error");
}

void error_set(GError **error, enum error_code code, const char *format, ...)
{
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	g_propagate_error(error, g_error_new_valist(JITLENS_ERROR, (int)code, format, args));
	va_end(args);
}

static enum error_code code_of_errno(int number)
{
	if (number == ENOENT || number == ESRCH)
		return ERROR_MISSING;
	return number == EACCES || number == EPERM ? ERROR_DENIED : ERROR_FAILED;
}

void error_set_errno(GError **error, const char *format, ...)
{
	int number = errno;
	va_list args;

	va_start(args, format);
	char *what = g_strdup_vprintf(format, args);
	va_end(args);
	error_set(error, code_of_errno(number), "%s: %s", what, g_strerror(number));
	g_free(what);
	errno = number;
}
