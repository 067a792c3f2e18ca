/* From a name that a table shows to the code and the samples of its row. */
#pragma once

#include "annotate/subject.h"
#include "code/name_fit.h"

/*
 * Keeps the subjects that fit a name best, and gives how well. An address such as 0x7f00 keeps
 * those that hold it. For an inlined function it keeps those that it was inlined into, each with
 * only that function's samples.
 */
enum name_fit subjects_select(struct subjects *subjects, struct resolver *resolver,
			      const char *name);
