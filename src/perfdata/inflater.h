/*
 * The compressed records of a file hold one zstd stream of ordinary records, which may straddle
 * them. Records that were taken out stay where they are until inflater_release() frees their block.
 */
#pragma once

#include "perfdata/record.h"

struct inflater;

struct inflater *inflater_create(const struct perf_meta *meta);
void inflater_destroy(struct inflater *inflater);

/* Starts on a compressed record, which must last until inflater_next() has no more. */
void inflater_feed(struct inflater *inflater, const struct perf_record *record);

/* The next whole record with its time, or `record->start` NULL where more input is needed. */
bool inflater_next(struct inflater *inflater, struct perf_record *record, GError **error);

/* The start of the compressed record that was fed last. */
const uint8_t *inflater_source(const struct inflater *inflater);

bool inflater_is_between_records(const struct inflater *inflater);

/* Frees the blocks whose records are all at or before this time. */
void inflater_release(struct inflater *inflater, uint64_t time);

size_t inflater_bytes_held(const struct inflater *inflater);
