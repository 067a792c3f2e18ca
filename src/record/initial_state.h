/* Tells a pipeline of the kernel, threads and mappings that were there before the recording. */
#pragma once

#include "record/pipeline.h"

/* It leaves out the remaining processes once a signal has asked for the end of the run. */
void initial_state_describe(struct pipeline *pipeline, const struct pipeline_setup *setup,
			    const struct sampling_target *target);
