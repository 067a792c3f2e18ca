/* Works out from the copies of a process's pages which bytes belong to a claim, and when they were
 * patched. */
#pragma once

#include "code/body.h"
#include "code/claims.h"
#include "code/page_history.h"

/* Where a claim stands among the others at its address. */
struct claim_span {
	uint64_t start;
	uint64_t seen; /* from then on, the memory surely held its code */
	uint64_t end;
	bool replaced;	   /* `end` is when another claim began */
	bool reaches_back; /* it is the first name there, and may have been written late */
	uint64_t reach;	   /* then, what versions_reach() says */
};

/*
 * For a first name that was written late: the time from which the memory held much the same bytes
 * as when the name was seen.
 */
uint64_t versions_reach(const struct page_history *history, const struct claim *claim);

/* An array of struct code_body, at least one, with only the times and the bytes' fields set. */
GArray *versions_derive(const struct page_history *history, const struct claim *claim,
			const struct claim_span *span);

/* Whether the looks up to a time have seen other code take the place of a claim's. */
bool versions_were_overwritten(const struct page_history *history, const struct claim *claim,
			       uint64_t time);
