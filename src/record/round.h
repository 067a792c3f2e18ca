/* Shares the time of one round between the followed processes. remote/budget.h has the amounts. */
#pragma once

#include "record/followed.h"

/* `due` holds the struct followed that want a turn. It is reordered, and items are removed. */
void round_run(struct capture_context *capture, GPtrArray *due, bool last);
