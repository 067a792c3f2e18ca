/*
 * An eBPF program for the sampling events, which only jumps to another if there is one. An event
 * that a thread inherits takes its parent's program for good, so this one has to be there early.
 * What it jumps to can then be loaded when a process needs it.
 *
 * The kernel drops the samples of such an event that fall within a bpf() call on a map, or within
 * the eBPF program of a kprobe, a uprobe or a tracepoint. So no event that is in use gets it
 * needlessly.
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
