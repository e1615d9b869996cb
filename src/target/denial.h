/* Why the kernel will not let us inspect a process. */
#pragma once

#include "base/error.h"

/* Describes the cause and the fix, after a call about thread `tid` of `pid` was refused. */
cp_status cp_explain_denial(int32_t pid, int32_t tid, struct clrpeek_error *error);
