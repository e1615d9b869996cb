/* Where a method's arguments travel, from metadata alone. layout.c works out the types, and a file
 * for each runtime places them. */
#pragma once

#include "arch/cpu_choice.h"
#include "symbols/spellings.h"
#include "symbols/value_layout.h"

/* The same for all methods of one module. */
struct cp_layout_request {
    struct cp_references *references;
    const struct cp_cpu *cpu;
    enum cp_layout_rules rules;
    const char *type_arguments; /* as the user gave them, or NULL */
    struct cp_arena *arena;     /* for the answers */

    /* Private, and zero at first. */
    bool tried_arguments;
    struct cp_closed_types arguments;
    struct clrpeek_error arguments_error;
};

/* NULL only if memory runs out. */
const struct clrpeek_method_layout *cp_layout_of_method(struct cp_layout_request *request,
                                                        const struct cp_method_def *method);

struct cp_call_value {
    const struct cp_sig_type *declared;
    struct cp_closed_type type;
    enum cp_element_type element; /* as in `type`, but an enum is its number */
    struct cp_passed_type passed;
};

/* One instance of a method. */
struct cp_call {
    const struct cp_cpu *cpu;
    const struct cp_method_def *method;
    struct cp_type_resolver resolver; /* its arena is for scratch */
    struct cp_type_context context;
    bool has_given_arguments, is_in_value_type, is_interface_body;
    struct cp_call_value result, *parameters;
    struct cp_call_value awaited; /* what a runtime-async method's code returns; otherwise zeroed */
    struct cp_arena *answers;
};

CP_CHECKED cp_status cp_coreclr_call_layout(const struct cp_call *call,
                                            struct clrpeek_method_layout *layout);
CP_CHECKED cp_status cp_mono_call_layout(const struct cp_call *call,
                                         struct clrpeek_method_layout *layout);
