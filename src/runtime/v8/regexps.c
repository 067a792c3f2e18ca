#include "runtime/v8/regexps.h"

struct v8_regexps *v8_regexps_create(void)
{
	return NULL;
}

void v8_regexps_destroy(struct v8_regexps *regexps G_GNUC_UNUSED)
{
}

void v8_regexps_forget(struct v8_regexps *regexps G_GNUC_UNUSED)
{
}

char *v8_regexps_symbol(struct v8_regexps *regexps G_GNUC_UNUSED,
			struct v8_heap *heap G_GNUC_UNUSED,
			const struct v8_isolate *isolate G_GNUC_UNUSED,
			const struct v8_code *code G_GNUC_UNUSED)
{
	return NULL;
}

bool v8_regexps_search(struct v8_regexps *regexps G_GNUC_UNUSED, struct v8_heap *heap G_GNUC_UNUSED,
		       const struct budget *budget G_GNUC_UNUSED)
{
	return true;
}
