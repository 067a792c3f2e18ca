/*
 * A thread that works through a queue of jobs, and that its owner can walk away from. It suits work
 * inside a library that can take very long and cannot be interrupted, such as loading DWARF.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct worker;

struct worker_type {
	/*
	 * Runs on the thread. It may use only its job and the state, which can outlive the owner.
	 */
	void (*serve)(struct worker *worker, void *state, void *job);
	GDestroyNotify free_job;
	GDestroyNotify free_result;
	GDestroyNotify free_state;
};

/* Takes over the state. */
struct worker *worker_create(const struct worker_type *type, void *state);

/* Never waits for a job. If one is being served, the thread frees everything after it. */
void worker_destroy(struct worker *worker);

void worker_add_job(struct worker *worker, void *job);

/* For `serve`. */
void worker_add_result(struct worker *worker, void *result);

/* The oldest result that has not been taken, or NULL. */
void *worker_take_result(struct worker *worker);

/* Waits until every job is done, or until a time of clock_now(). Returns whether they are done. */
bool worker_wait(struct worker *worker, uint64_t until);
