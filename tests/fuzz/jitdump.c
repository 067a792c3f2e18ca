/* A jitdump, as far as the disassembly of its code. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const commands[] = { "disasm --json", "disasm -M intel", "methods" };

	if (size >= 4 && (memcmp(data, "DTiJ", 4) == 0 || memcmp(data, "JiTD", 4) == 0))
		fuzz_command(commands[size % G_N_ELEMENTS(commands)], fuzz_file(data, size));
	return 0;
}
