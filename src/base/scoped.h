/* Release by scope, for structs that have no typedef and for file descriptors. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <unistd.h>

/* Stands beside a _destroy function; then `scoped(thing) x = thing_create();` frees itself. */
#define DEFINE_SCOPED(type, destroy)                              \
	static inline void type##_scope_end(struct type **object) \
	{                                                         \
		if (*object)                                      \
			destroy(*object);                         \
	}

#define scoped(type) __attribute__((cleanup(type##_scope_end))) struct type *

static inline void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Closed when it goes out of scope, unless it is negative or g_steal_fd() took it. */
#define scoped_fd __attribute__((cleanup(fd_close))) int
