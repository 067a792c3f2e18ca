/* The source lines in a portable PDB. */
#pragma once

#include "base/scoped.h"

#include <stdint.h>

/* From this offset in a method's IL up to the next point's, the code comes from this line. */
struct sequence_point {
	uint32_t il_offset;
	uint32_t line; /* 0 for code that the compiler has added */
	uint32_t document;
};

struct pdb;

/* Keeps a reference to the bytes. Gives NULL unless they are a portable PDB with this id. */
struct pdb *pdb_create(GBytes *bytes, const uint8_t *id);
void pdb_destroy(struct pdb *pdb);
DEFINE_SCOPED(pdb, pdb_destroy)

/*
 * An array of a method's points, by rising offset. It is empty where they are missing or damaged.
 */
GArray *pdb_sequence_points(const struct pdb *pdb, uint32_t method_token);

/* A document's path, which lasts as long as the PDB; or NULL. */
const char *pdb_document(struct pdb *pdb, uint32_t document);
