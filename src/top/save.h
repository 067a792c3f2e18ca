/* Writes a snapshot as a recording, whose report has the same shares and needs no other file. */
#pragma once

#include "top/snapshot.h"

/* An earlier file becomes FILE.old. */
bool snapshot_save(const struct snapshot *snapshot, const char *path, GError **error);
