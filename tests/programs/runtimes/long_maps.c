/* Makes its /proc/PID/maps gigabytes long, by mapping a file with a long path many times. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	DEPTH = 400,
	MAPPINGS = 60000
};

int main(void)
{
	char name[251] = "";

	memset(name, 'x', sizeof(name) - 1);
	for (int i = 0; i < DEPTH; i++) {
		if (mkdir(name, 0700) < 0 || chdir(name) < 0)
			return 1;
	}

	int file = open("file", O_RDONLY | O_CREAT, 0600);

	for (int i = 0; i < MAPPINGS; i++) {
		if (mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0) == MAP_FAILED)
			return 1;
	}
	unlink("file");
	for (int i = 0; i < DEPTH; i++) {
		if (chdir("..") < 0 || rmdir(name) < 0)
			return 1;
	}
	puts("idle");
	fflush(stdout);
	pause();
}
