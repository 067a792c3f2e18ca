/* Our own records, without the compression and the lengths that would stop most changes early. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_pieces(data, size);

	if (!path)
		return 0;
	if (size % 7)
		fuzz_view(path, (unsigned)size);
	else
		fuzz_command("methods -i %s", path);
	return 0;
}
