/* The modules that a runtime has loaded, and the machine code that it has for their methods. */
#pragma once

#include "runtime/backend.h"

/* Far above what a real process loads. */
enum {
    CP_MODULE_MAX = 1000 * 1000
};

/* Its strings and image last as long as the snapshot. */
struct cp_loaded_module {
    uint64_t id;                  /* the address of the runtime's record of it */
    const char *name;             /* a file name, such as "Shop.dll"; never NULL */
    const struct cp_image *image; /* NULL if the metadata cannot be had, which is noted as a gap */
    enum clrpeek_origin origin;
    const char *name_in_memory; /* of its assembly, if it was emitted or loaded from bytes */
};

/* One contiguous run of a method's code. A method has several when it was compiled more than once:
 * for each tier, generic instance or application domain. */
struct cp_code_range {
    struct cp_range range;
    /* Static. Who compiled it: "jit" or "aot". "stub" is code of the runtime's own making that
     * belongs to no method of a module, such as a trampoline or a wrapper. */
    const char *kind;
    /* Static, or NULL if it is not known: "tier0", "tier1", "osr" and so on. */
    const char *tier;
    /* The loaded module's id and the MethodDef; both 0 for a method without metadata. */
    uint64_t module;
    uint32_t token;
    /* The back end's id for the method, as in a frame. May be 0 for precompiled code. */
    uint64_t method;
    bool may_be_freed; /* as in a frame */
};

/* The record lasts only for the call. A failure ends the listing. */
typedef cp_status cp_module_visitor(void *context, const struct cp_loaded_module *module);
typedef cp_status cp_code_visitor(void *context, const struct cp_code_range *code);

/* Local damage is noted as a gap, and the listing goes on. */
struct cp_module_ops {
    /* Each once, in the order of loading as far as that is known. The core library is first. */
    cp_status (*list_modules)(struct cp_runtime *runtime, cp_module_visitor *visit, void *context,
                              struct clrpeek_error *error);

    /* Every range in the target, each once, in any order. It looks up no names. */
    cp_status (*list_code)(struct cp_runtime *runtime, cp_code_visitor *visit, void *context,
                           struct clrpeek_error *error);

    /* The name that a frame in this code would have, with its generic arguments. It lasts as long
     * as the snapshot, and is NULL if unknown. `code` may be a copy of a visited record. */
    const char *(*name_code)(struct cp_runtime *runtime, const struct cp_code_range *code);

    /* False if code that is never freed cannot lie in memory that other code gave back. It answers
     * for "aot" code, or for all other. */
    bool (*may_reuse_memory)(struct cp_runtime *runtime, bool for_precompiled);
};
