/*
 * An eBPF program on the sampling events, which only jumps to another if there is one. An event
 * that a thread inherits takes its parent's program for good, so this one must be there from the
 * start. What it jumps to can then be loaded when a process needs it.
 *
 * The kernel drops the samples of such an event that fall while it runs an eBPF program of a
 * kprobe, a uprobe or a tracepoint.
 */
#pragma once

#include "base/error.h"

struct sample_hook;

/* Fails without CAP_BPF and CAP_PERFMON. */
struct sample_hook *sample_hook_create(GError **error);
void sample_hook_destroy(struct sample_hook *hook);

/* Its descriptor, for the events. */
int sample_hook_program(const struct sample_hook *hook);

/*
 * Makes it jump to a program. That has an array of one program, `next`, which gets the one that was
 * jumped to until now. Both descriptors must stay open.
 */
bool sample_hook_add(struct sample_hook *hook, int program, int next, GError **error);

/* Whether a program is known to be loaded whose samples the hook would drop. */
bool kernel_has_probe_programs(void);
