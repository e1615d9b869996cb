/* A file that an option names for a result. Open it only after the target has resumed, since that
 * can block. After a failure, `error` says why. */
#pragma once

#include <clrpeek/common.h>
#include <stdbool.h>
#include <stdio.h>

FILE *result_file_open(const char *path, struct clrpeek_error *error);

/* Unless it is `whole` and every write went well, this removes the file and gives false. */
bool result_file_close(FILE *file, const char *path, bool whole, struct clrpeek_error *error);
