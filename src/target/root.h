/* Opening files inside another root directory. */
#pragma once

#include "base/error.h"

/* An O_PATH descriptor of anything there, or -1. */
int cp_root_locate(int root, const char *path);

/* Opens a regular file as if `root` were "/". */
CP_CHECKED cp_status cp_root_open(int root, const char *path, int *fd, struct clrpeek_error *error);
