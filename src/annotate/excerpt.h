/* Code that is listed without samples: a body, an ELF function or a bare range of addresses. */
#pragma once

#include "annotate/listing.h"
#include "inspect/inspection.h"
#include "profile/method_list.h"

struct excerpt {
	uint64_t address;
	uint32_t size;
	const struct method *method;   /* the body that it is, or is a part of; or NULL */
	struct inspection *inspection; /* where its bytes are read; NULL: the body has them */
	char *name;		       /* without a body: the function's, or NULL */
	const char *file;	       /* the ELF file of a whole function, or NULL */
};

/* An empty array of struct excerpt, which owns their names. */
GArray *excerpts_create(void);

/* Adds a body's part from `start` up to `stop`. Bytecode, which some maps list too, is left out. */
void excerpts_add_method(GArray *excerpts, const struct method *method,
			 struct inspection *inspection, uint64_t start, uint64_t stop);

/* Adds all ELF functions. With a name, only those that fit it best are left, old and new. */
void excerpts_add_natives(GArray *excerpts, struct inspection *inspection, const char *name);

/* Adds the ELF function that holds an address, if there is one. */
bool excerpts_add_native_at(GArray *excerpts, struct inspection *inspection, uint64_t address);

/* With `stop` 0, it reaches to the end of the body or function, or else a little way. */
void excerpts_add_range(GArray *excerpts, struct inspection *inspection, uint64_t start,
			uint64_t stop);

/*
 * `machine` is for code that does not know its own. Fails with ERROR_FAILED where only these bytes
 * are not to be had, and with another code where none will be, as after the process's exit.
 */
struct listing *excerpt_listing(const struct excerpt *excerpt, unsigned machine,
				enum disasm_syntax syntax, GError **error);
