/* The runtime's methods. An address here is that of a MethodDesc. */
#pragma once

#include "coreclr/types.h"

enum cp_clr_method_kind {
    CLR_METHOD_IL,
    CLR_METHOD_FCALL, /* written in C++ inside the runtime */
    CLR_METHOD_PINVOKE,
    CLR_METHOD_DELEGATE,
    CLR_METHOD_ARRAY,
    CLR_METHOD_GENERIC,
    CLR_METHOD_COM,
    CLR_METHOD_DYNAMIC, /* a DynamicMethod, or one of the runtime's IL stubs */
};

struct cp_clr_method {
    uint64_t address;
    enum cp_clr_method_kind kind;
    const struct cp_clr_type *type;
    uint32_t token; /* 0 if it has no metadata */
    uint32_t flags;

    uint64_t arguments; /* an array of type handles */
    uint32_t argument_count;

    /* For a method without metadata. Either may be missing from a small core. */
    const char *stored_name;
    struct cp_span stored_signature; /* also for an async variant */

    /* From .NET 11, a method that returns a task has two forms with one token. Its async variant
     * takes a continuation, and returns the task's result. */
    bool takes_continuation, is_async_variant;
    bool is_async_thunk; /* the runtime wrote its IL, which only calls the other form */

    /* Kept by names.c. */
    const char *name;
    const struct cp_kept_notes *name_notes;
};

CP_CHECKED cp_status cp_clr_method_get(struct cp_clr *clr, uint64_t address,
                                       struct cp_clr_method **method, struct clrpeek_error *error);

/* Where the method keeps the address of its current code, or 0. */
uint64_t cp_clr_method_code_slot(struct cp_layout_reader *reader,
                                 const struct cp_clr_method *method);

/* The async variant that a type declares in a virtual slot, or 0. No token leads to it. */
uint64_t cp_clr_async_variant_in_slot(struct cp_layout_reader *reader,
                                      const struct cp_clr_type *type, uint64_t slot);

/* Whether the method's code is the stub that calls a native function. */
bool cp_clr_method_calls_native(const struct cp_clr_method *method);

/* The method that a native function of the runtime implements, or 0. */
uint64_t cp_clr_method_of_fcall(struct cp_clr *clr, uint64_t function);
