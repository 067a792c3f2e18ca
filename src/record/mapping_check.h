/* Compares the mappings that the records have given a process with those that /proc shows now. */
#pragma once

#include "process/maps.h"
#include "record/mapped_files.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

struct mapping_check {
	/* Of struct address_range, in order: where both say the same. */
	GArray *unchanged;
	/* MMAP2 records for the code that the records lack, or have wrong. */
	GByteArray *records;
	GByteArray *all_records; /* the same for all of its code */
	bool has_other_program;	 /* the program or the vdso is not where it was */
};

struct mapping_check_setup {
	struct mapped_files *files;
	const struct recorded_event *tracker; /* the new records belong to this event, */
	uint64_t time;			      /* and have this time */
};

/* Fails where the process has gone, or its mappings may not be read. */
bool mapping_check_init(struct mapping_check *check, const struct mapping_check_setup *setup,
			const struct process *process);
void mapping_check_deinit(struct mapping_check *check);
