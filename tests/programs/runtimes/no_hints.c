/*
 * A library to preload. V8 asks for its reservations at random or rising addresses. Without those
 * hints, the kernel gives out again what has just been freed.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names. */
void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return (void *)syscall(SYS_mmap, flags & MAP_FIXED ? address : NULL, size, protection,
			       flags, fd, offset);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return mmap64(address, size, protection, flags, fd, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
