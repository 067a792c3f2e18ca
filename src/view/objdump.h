/* A running process's code in the layout of `objdump -d`, which perf parses. */
#pragma once

#include "base/out.h"
#include "disasm/disasm.h"
#include "inspect/inspection.h"

struct objdump_style {
	enum disasm_syntax syntax;
	bool hide_bytes;
	bool hide_addresses;
};

void objdump_print_heading(struct out *out, const char *file);

/* The code from `start` up to `stop`. Nothing is printed where it cannot be read. */
bool objdump_print_range(struct out *out, const struct objdump_style *style,
			 struct inspection *inspection, uint64_t start, uint64_t stop,
			 GError **error);
