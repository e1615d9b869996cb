/* The native functions that the class library calls. libcoreclr.so exports none of them, but binds
 * them by name, so its data has each function's address beside that of its name. */
#pragma once

#include "coreclr/state.h"

enum cp_clr_call {
    CLR_CALL_ALLOCATED_BYTES,
    CLR_CALL_EXCEPTIONS,
    CLR_CALL_COMPILED_METHODS,
    CLR_CALL_COMPILED_IL_BYTES,
    CLR_CALL_COMPILE_TIME,
    CLR_CALL_CONTENTIONS,
    CLR_CALL_COUNT
};

/* Sets the address of each one that is found. */
void cp_clr_find_internal_calls(struct cp_clr *clr, uint64_t functions[CLR_CALL_COUNT]);
