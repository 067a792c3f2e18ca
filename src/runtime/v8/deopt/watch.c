#include "runtime/v8/deopt/watch.h"

struct deopt_watch *deopt_watch_create(struct v8_heap *heap G_GNUC_UNUSED,
				       struct script_cache *scripts G_GNUC_UNUSED)
{
	return NULL;
}

void deopt_watch_destroy(struct deopt_watch *watch G_GNUC_UNUSED)
{
}

void deopt_watch_add(struct deopt_watch *watch G_GNUC_UNUSED,
		     const struct v8_isolate *isolate G_GNUC_UNUSED,
		     const struct v8_code *code G_GNUC_UNUSED, uint64_t function G_GNUC_UNUSED,
		     uint64_t since G_GNUC_UNUSED)
{
}

void deopt_watch_remove(struct deopt_watch *watch G_GNUC_UNUSED, uint64_t start G_GNUC_UNUSED)
{
}

void deopt_watch_poll(struct deopt_watch *watch G_GNUC_UNUSED,
		      const struct jit_poll *poll G_GNUC_UNUSED)
{
}
