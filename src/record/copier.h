/* Copies the pages of sampled code out of one running process, and notices when they change. */
#pragma once

#include "disasm/targets.h"
#include "machine/machine.h"
#include "remote/reader.h"

struct copier;

struct copier *copier_create(const struct process *process, struct remote_reader *reader,
			     struct notices *notices);
void copier_destroy(struct copier *copier);

/* One round of looks, all with the same time. The reader's turn must begin after that time. */
struct copier_round {
	uint64_t time;
	GByteArray *entries;   /* of a NOTE_CODE */
	target_handler *calls; /* is told what the new bytes seem to call */
	void *context;
};

/* Looks at the code around a sampled address. The process's timeline tells how far that reaches. */
void copier_look(struct copier *copier, const struct copier_round *round, uint64_t address);

/* Whether it holds many more pages than it did after the last copier_forget(). */
bool copier_has_grown(const struct copier *copier);

/*
 * Follows dead_code_forget(). It drops the pages that are no longer mapped, and reports them as
 * zeros, so that a later copy means the same whether the reader has dropped them too or not.
 */
void copier_forget(struct copier *copier, const struct copier_round *round);
