/* Describing failures. Each function returns the status, so `return cp_fail(...)` reads whole.
 * `error` may be NULL. Failing never allocates, because bad reads are routine. */
#pragma once

#include <clrpeek/common.h>

#include "base/common.h"

typedef enum clrpeek_status cp_status;

void cp_error_set(struct clrpeek_error *error, cp_status status, const char *format, ...)
    CP_PRINTF(3, 4);

/* A macro, so that the compiler and the linter see which status comes back. */
#define cp_fail(error, status, ...) (cp_error_set(error, status, __VA_ARGS__), (cp_status)(status))

#define cp_fail_no_memory(error) cp_fail(error, CLRPEEK_NO_MEMORY, "out of memory")

/* Appends ": " and the text of errno, from which the status also follows. */
cp_status cp_fail_errno(struct clrpeek_error *error, const char *format, ...) CP_PRINTF(2, 3);
