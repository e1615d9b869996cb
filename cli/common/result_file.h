/* A file that an option names for a result, as a sink over <clrpeek/output.h>.
 *
 * Open it before the work, so that a wrong name costs no pause and no recording. Begin it only
 * after the target has resumed, since writing can block. After a failure, `error` says why. */
#pragma once

#include <clrpeek/output.h>

#include "print/print.h"

/* A zeroed one is not open. */
struct result_file {
    const char *path;
    struct clrpeek_output *output;
    struct cp_sink sink; /* for markup, unless its medium is changed */
};

/* `path` is borrowed; if it is NULL, nothing is opened. `pid` is that of a live target, or 0, and
 * `flags` are enum clrpeek_output_flags. A file that may hold a command line is private. */
bool result_file_open(struct result_file *file, const char *path, int32_t pid, uint64_t flags,
                      struct clrpeek_error *error);

/* Then write to either `sink` or its `fd`. */
bool result_file_begin(struct result_file *file, struct clrpeek_error *error);

/* Puts the file in its place, unless a write failed or Ctrl-C was pressed, and closes it. */
bool result_file_finish(struct result_file *file, struct clrpeek_error *error);

/* Drops what was not finished. */
void result_file_close(struct result_file *file);

/* For a variable that is to be closed when its scope ends. */
#define AUTO_CLOSED __attribute__((cleanup(result_file_close)))
