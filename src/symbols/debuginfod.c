/* The client library is loaded on demand: with curl and TLS it would slow every start. */
#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <glib.h>

typedef void *client_begin(void);
typedef void client_end(void *client);
typedef int file_finder(void *client, const uint8_t *id, int size, char **cached);
typedef int source_finder(void *client, const uint8_t *id, int size, const char *path,
			  char **cached);

static int fetch(const char *function, const struct build_id *id, const char *source)
{
	const char *servers = g_getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers || !id->size)
		return -1;

	/* It stays loaded, since curl cannot safely be unloaded. */
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	client_begin *begin = library ? dlsym(library, "debuginfod_begin") : NULL;
	client_end *end = library ? dlsym(library, "debuginfod_end") : NULL;
	void *find = library ? dlsym(library, function) : NULL;
	void *client = begin && end && find ? begin() : NULL;

	if (!client)
		return -1;

	int fd = source ? ((source_finder *)find)(client, id->bytes, id->size, source, NULL)
			: ((file_finder *)find)(client, id->bytes, id->size, NULL);

	end(client);
	return MAX(fd, -1);
}

int debuginfod_fetch_debug_file(const struct build_id *id)
{
	return fetch("debuginfod_find_debuginfo", id, NULL);
}

int debuginfod_fetch_program(const struct build_id *id)
{
	return fetch("debuginfod_find_executable", id, NULL);
}

int debuginfod_fetch_source(const struct build_id *id, const char *path)
{
	return fetch("debuginfod_find_source", id, path);
}
