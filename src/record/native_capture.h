/*
 * Puts the names, bytes and lines of sampled native and kernel functions into the recording, so
 * that it needs no file on disk later. Symbol tables load on a thread of their own, to keep the
 * recorder's looks at generated code on time.
 */
#pragma once

#include "machine/dso.h"
#include "process/handle.h"
#include "record/sink.h"

struct native_capture;

struct native_capture *native_capture_create(const struct record_sink *sink,
					     struct notices *notices);
void native_capture_destroy(struct native_capture *capture);

/*
 * Makes a dso known. It takes over the image, which is NULL for the kernel or a lost file, and the
 * view in which to look for its debug files.
 */
void native_capture_add(struct native_capture *capture, const struct dso *dso,
			struct elf_image *image, struct process_handle *handle);

/* Asks for the function at an offset in a known file, or at an address in the kernel. */
void native_capture_want(struct native_capture *capture, const struct dso *dso, uint64_t place,
			 bool with_code);

/* Sets the thread to work on what was asked for, and passes on the notes that it has finished. */
void native_capture_exchange(struct native_capture *capture);

/* Waits for all of them, and appends the files' entries for FEATURE_BUILD_ID. */
void native_capture_finish(struct native_capture *capture, GByteArray *build_ids);
