/*
 * The assemblies that a process has loaded. Their metadata and their PDBs are read on first use,
 * and only from files that are certain to be what the process runs.
 */
#pragma once

#include "base/notices.h"
#include "process/handle.h"
#include "runtime/dotnet/bundle.h"
#include "runtime/dotnet/il.h"
#include "runtime/dotnet/pdb.h"

struct modules;

/* The handle and the notices must outlive it. */
struct modules *modules_create(const struct process_handle *handle, struct notices *notices);
void modules_destroy(struct modules *modules);
DEFINE_SCOPED(modules, modules_destroy)

/* Takes over a bundle, which lies at `path` and whose assemblies seem to lie beside it. */
void modules_set_bundle(struct modules *modules, struct bundle *bundle, const char *path);

/* Takes the payload of an EVENT_MODULE. */
void modules_add(struct modules *modules, struct cursor payload);

bool modules_know(const struct modules *modules, uint64_t id);

/* These give NULL where there is none. The result lasts until the next modules_add(). */
const struct metadata *modules_metadata(struct modules *modules, uint64_t id);
struct pdb *modules_pdb(struct modules *modules, uint64_t id);

/* A new outline of a method's IL, or NULL. Its names last as long as the metadata. */
struct il_outline *modules_outline(struct modules *modules, uint64_t id, uint32_t token);
