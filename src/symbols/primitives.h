/* The types that have names of their own. */
#pragma once

#include "format/signature.h"

struct cp_primitive {
    enum cp_element_type element; /* VALUETYPE for decimal, which only C# treats specially */
    uint32_t size;                /* on a 64-bit CPU; 0 unless it fits a register */
    const char *system_name;      /* its class in namespace System */
    const char *csharp, *mono;
};

/* Each gives NULL for any other type. */
const struct cp_primitive *cp_primitive_of(enum cp_element_type element);
const struct cp_primitive *cp_primitive_of_class(const char *system_name);
const struct cp_primitive *cp_primitive_of_keyword(const char *csharp_or_mono);
