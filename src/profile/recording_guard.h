/* Keeps the commands that write a file from destroying a recording. */
#pragma once

#include "base/error.h"

/*
 * Fails where `path` leads to a recording in any form, or to a file that cannot be read to find
 * out. A path that leads nowhere, or to a device or a pipe, passes.
 */
bool refuse_recording(const char *path, GError **error);
