/* Running a log through the library's symbolicator, as it arrives. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/kept_warnings.h"

struct log_job {
    const char *store;
    const char *path; /* NULL for standard input */
    FILE *output;
    void (*warn)(struct log_job *job, const char *message); /* may be NULL */
    struct kept_warnings *kept; /* if not NULL, it is given all the warnings at the end */
    /* Results. */
    uint64_t frames, resolved, uncertain;
    bool complete;
};

/* False after it has reported an error. It stops early if the output fails. */
bool symbolicate_log(struct log_job *job);
