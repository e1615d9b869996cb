/* Opening files inside another root directory. */
#pragma once

#include "base/error.h"

/* Opens a regular file as if `root` were "/". */
CP_CHECKED cp_status cp_root_open(int root, const char *path, int *fd, struct clrpeek_error *error);
