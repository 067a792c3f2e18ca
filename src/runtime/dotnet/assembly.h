/* Finds the metadata and the debug information in an assembly, which is a PE file. */
#pragma once

#include "runtime/dotnet/file_part.h"

enum {
	GUID_SIZE = 16,
	PDB_ID_SIZE = GUID_SIZE + 4, /* with a time stamp */
};

struct file_range {
	uint64_t offset;
	uint64_t size; /* 0 where there is none */
};

struct assembly {
	struct file_range metadata;
	struct file_range embedded_pdb;
	uint8_t pdb_id[PDB_ID_SIZE]; /* zeros where it was built without a PDB */
	char pdb_name[256];	     /* without its folder; may be empty */
};

bool assembly_read(struct assembly *assembly, const struct file_part *file);

/* What the loaded image has from an address on, up to `size` or the end of the file; or NULL. */
GBytes *assembly_read_image(const struct file_part *file, uint32_t address, uint32_t size);

/* The inflated PDB, or NULL. */
GBytes *assembly_embedded_pdb(const struct assembly *assembly, const struct file_part *file);
