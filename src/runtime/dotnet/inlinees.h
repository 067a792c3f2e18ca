/*
 * Names the methods in inline trees, which may never have been compiled themselves. Events lead
 * from a method's id to its token and its type's, and the assemblies have the names.
 */
#pragma once

#include "runtime/dotnet/modules.h"

struct inlinees;

/* The modules must outlive it. */
struct inlinees *inlinees_create(struct modules *modules);
void inlinees_destroy(struct inlinees *inlinees);
DEFINE_SCOPED(inlinees, inlinees_destroy)

/* These take the payloads of EVENT_TYPES and EVENT_METHOD_DETAILS. */
void inlinees_add_types(struct inlinees *inlinees, struct cursor payload);
void inlinees_add_method(struct inlinees *inlinees, struct cursor payload);

/* Where a method is defined. */
struct definition {
	uint64_t module;
	uint32_t token;
};

/* Gives false where the events for the method have not come. */
bool inlinees_find(const struct inlinees *inlinees, uint64_t method, struct definition *definition);

/* Its symbol for g_free(), or NULL. */
char *inlinees_symbol(const struct inlinees *inlinees, uint64_t method);
