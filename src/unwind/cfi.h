/* Call frame information, which elfutils reads, as rules. */
#pragma once

#include "unwind/processor.h"

/* NULL where `cfi`, which may be NULL, says nothing of this address. */
struct rule *cfi_rule(Dwarf_CFI *cfi, uint64_t address, const struct processor *processor,
		      struct arena *arena);

/* The same from the bytes of an .eh_frame section that would be loaded at `base`. */
struct rule *cfi_rule_in_bytes(struct cursor eh_frame, uint64_t base, uint64_t address,
			       const struct processor *processor, struct arena *arena);
