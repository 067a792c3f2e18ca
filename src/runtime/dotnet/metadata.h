/* The tables and heaps of ECMA-335, which assemblies and portable PDBs both consist of. */
#pragma once

#include "base/cursor.h"
#include "base/scoped.h"

/* A token has its table's number in the top byte, and a row, counting from 1, below that. */
enum metadata_table {
	TABLE_TYPE_REF = 0x01,
	TABLE_TYPE_DEF = 0x02,
	TABLE_METHOD = 0x06,
	TABLE_MEMBER_REF = 0x0a,
	TABLE_ASSEMBLY = 0x20,
	TABLE_NESTED_CLASS = 0x29,
	TABLE_METHOD_SPEC = 0x2b,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_DEBUG = 0x31,
};

/* 0 for a token of another table. */
static inline uint32_t token_row(uint32_t token, enum metadata_table table)
{
	return token >> 24 == table ? token & 0xffffff : 0;
}

struct metadata;

/* Keeps a reference to the bytes, which may be NULL. Gives NULL where they are no metadata. */
struct metadata *metadata_create(GBytes *bytes);
void metadata_destroy(struct metadata *metadata);
DEFINE_SCOPED(metadata, metadata_destroy)

uint32_t metadata_row_count(const struct metadata *metadata, enum metadata_table table);

/* 0 where there is no such row. Columns count from 0. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       unsigned column);

/* These are empty where the index is wrong, and so is a string of more than 1,024 bytes. */
const char *metadata_string(const struct metadata *metadata, uint32_t index);
struct cursor metadata_blob(const struct metadata *metadata, uint32_t index);

/* The stream that only a PDB has. It begins with the PDB's id. */
struct cursor metadata_pdb_stream(const struct metadata *metadata);

/* The compressed numbers in blobs. */
uint32_t blob_unsigned(struct cursor *cur);
int32_t blob_signed(struct cursor *cur);
