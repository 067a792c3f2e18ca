/* The options that the commands which sample have in common. */
#pragma once

#include "cmd/options.h"
#include "record/recorder.h"

/* A table for a struct recorder_options. */
extern const struct option_spec sampling_option_specs[];

#define RECORDER_DEFAULTS                         \
	{                                         \
		.sampling.clock = CLOCK_MONOTONIC \
	}

/* Refuses options that contradict each other. Set the command first. */
bool recorder_options_check(const struct recorder_options *options, GError **error);

void recorder_options_release(struct recorder_options *options);
