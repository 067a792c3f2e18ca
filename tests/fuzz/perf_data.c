/* A whole recording, through one of the commands. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_view(fuzz_file(data, size), size ? data[size - 1] + (unsigned)size : 0);
	return 0;
}
