/* From an address at a time to the function that was there, worked out once for each address. */
#pragma once

#include "machine/machine.h"

/* A native function, a body of generated code, or one address that nothing names. */
struct routine {
	uint32_t id; /* dense, from 0 */
	bool kernel; /* it was sampled in kernel mode */
	struct dso *dso;
	const struct symbol *symbol;  /* or NULL */
	const struct code_body *body; /* or NULL */
	struct process *process;      /* the owner of `body` */
	/* Its start as perf shows addresses: the offset in a file, or else the address itself. */
	uint64_t place;
	const char *name; /* see routine_symbol() */
};

struct frame {
	uint64_t ip;
	struct routine *routine;
	uint32_t offset; /* from the routine's start */
};

struct frame_slot {
	uint64_t ip;
	uint64_t until;
	struct routine *routine;
	uint32_t offset;
	uint32_t view;
};

enum {
	FRAME_CACHE_BITS = 16
};

struct resolver {
	struct machine *machine;
	GPtrArray *routines; /* by id */
	struct intmap named; /* by symbol or body */
	GArray *unnamed;     /* for each dso and mode, a struct intmap by place */
	struct dso *nowhere;
	struct arena arena;
	struct frame_slot cache[1 << FRAME_CACHE_BITS];
};

/* The machine must outlive it. */
struct resolver *resolver_create(struct machine *machine);
void resolver_destroy(struct resolver *resolver);
DEFINE_SCOPED(resolver, resolver_destroy)

/*
 * Without the cache, so for any time. `process` may be the machine's kernel. With `named_only`, no
 * body is made for generated code that has no name.
 */
struct frame_slot resolver_look_up(struct resolver *resolver, struct process *process, uint64_t ip,
				   uint64_t time, bool named_only);

/* For samples, whose times do not go back. */
static inline struct frame resolver_frame(struct resolver *resolver, struct process *process,
					  uint64_t ip, uint64_t time)
{
	uint64_t hash = (ip + ((uint64_t)process->view << 40)) * 0x9e3779b97f4a7c15;
	struct frame_slot *slot = &resolver->cache[hash >> (64 - FRAME_CACHE_BITS)];

	if (slot->ip != ip || slot->view != process->view || time >= slot->until)
		*slot = resolver_look_up(resolver, process, ip, time, false);
	return (struct frame){ ip, slot->routine, slot->offset };
}

/* For an address in a guest or a hypervisor, of which we know nothing. */
struct frame resolver_foreign_frame(struct resolver *resolver, uint64_t ip);

/* The routine of a native function, whether it was sampled or not. */
struct routine *resolver_native(struct resolver *resolver, struct dso *dso,
				const struct symbol *symbol, uint64_t place);

static inline bool routine_is_named(const struct routine *routine)
{
	return routine->symbol || routine->body;
}

/* The name to show, demangled on first use. For one that has none, its place in hexadecimal. */
const char *routine_symbol(struct routine *routine);

/* The same without the marks of a tier, so that all compilations of a function share it. */
const char *routine_function(struct routine *routine);

/* NULL where it has none. */
const char *routine_tier(const struct routine *routine);
