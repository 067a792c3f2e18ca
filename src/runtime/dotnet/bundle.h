/* A single-file program: the runtime's own executable, with the assemblies appended to it. */
#pragma once

#include "base/scoped.h"
#include "runtime/dotnet/file_part.h"

struct bundle;

/* Takes over the descriptor, which may be -1. Gives NULL for any other kind of file. */
struct bundle *bundle_open(int fd);
void bundle_destroy(struct bundle *bundle);
DEFINE_SCOPED(bundle, bundle_destroy)

/* Whether some of its files are compressed. The runtime unpacks those into anonymous memory. */
bool bundle_is_compressed(const struct bundle *bundle);

/* Finds a file by its path in the bundle. The caller must release `part->content` if it is set. */
bool bundle_find(const struct bundle *bundle, const char *path, struct file_part *part);
