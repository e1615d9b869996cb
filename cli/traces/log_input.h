/* Running a log through the library's symbolicator, as it arrives. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>
#include <stdio.h>

struct log_job {
    const char *store;
    const char *path; /* NULL for standard input */
    FILE *output;
    void (*warn)(struct log_job *job, const char *message); /* may be NULL */
    void *context;
    /* Results. */
    uint64_t frames, resolved, uncertain;
    bool complete;
};

/* False after it has reported an error. It stops early if the output fails. */
bool symbolicate_log(struct log_job *job);
