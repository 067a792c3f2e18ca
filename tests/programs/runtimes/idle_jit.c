/*
 * The smallest JIT. Its argument is a file name with %d for its pid: a perf map, or a jitdump that
 * it neither maps nor keeps open. It makes `answer` and `caller`, prints "idle", and then makes one
 * more function, `late1`, `late2` and so on, for each byte of input.
 */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOT_SIZE 16

static const uint8_t answer[] = { 0xb8, 42, 0, 0, 0, 0xc3 };		/* mov $42,%eax; ret */
static const uint8_t caller[] = { 0xe8, 0xeb, 0xff, 0xff, 0xff, 0xc3 }; /* call answer; ret */

static void dump_function(FILE *file, const uint8_t *code, const char *name)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64, 0, getpid() };
	uint32_t record[6] = {
		0, 56 + strlen(name) + 1 + sizeof(answer), 0, 0, getpid(), getpid()
	};
	uint64_t load[4] = { (uintptr_t)code, (uintptr_t)code, sizeof(answer), (uintptr_t)code };

	if (ftell(file) == 0)
		fwrite(header, sizeof(header), 1, file);
	fwrite(record, sizeof(record), 1, file);
	fwrite(load, sizeof(load), 1, file);
	fwrite(name, strlen(name) + 1, 1, file);
	fwrite(code, sizeof(answer), 1, file);
}

static void add_function(const char *path, uint8_t *place, const uint8_t *code, const char *name)
{
	FILE *file = fopen(path, "a");

	if (!file)
		exit(1);
	memcpy(place, code, sizeof(answer));
	if (strstr(path, ".dump"))
		dump_function(file, place, name);
	else
		fprintf(file, "%lx %zx %s\n", (unsigned long)place, sizeof(answer), name);
	fclose(file);
}

int main(int argc, char **argv)
{
	uint8_t *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[4096];
	char name[32];

	if (argc < 2 || page == MAP_FAILED)
		return 1;
	munmap(page + 4096, 4096);
	snprintf(path, sizeof(path), argv[1], getpid());
	add_function(path, page, answer, "answer");
	add_function(path, page + SLOT_SIZE, caller, "caller");
	for (int count = 1; puts("idle") >= 0 && fflush(stdout) == 0 && getchar() != EOF; count++) {
		snprintf(name, sizeof(name), "late%d", count);
		add_function(path, page + (size_t)(count % 200 + 1) * SLOT_SIZE, answer, name);
	}
	return 0;
}
