/* Downloading debug files, by way of elfutils' own client. clrpeek holds no network code. */
#pragma once

#include <stdbool.h>

/* False, after saying why, if the client cannot be run. Otherwise `*path` is the file in the
 * client's cache, which the caller frees, or NULL if no server gave one. */
bool debuginfod_fetch(const char *build_id, char **path);
