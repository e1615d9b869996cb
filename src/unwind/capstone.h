/* How capstone's functions are reached. The library has capstone_loaded.c, and the static
 * executable links capstone_linked.c in its place. */
#pragma once

#include <capstone/capstone.h>

#include "base/error.h"

struct cp_capstone {
    __typeof__(cs_open) *open;
    __typeof__(cs_option) *set_option;
    __typeof__(cs_malloc) *allocate;
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

CP_CHECKED cp_status cp_capstone_bind(struct cp_capstone *capstone, struct clrpeek_error *error);
