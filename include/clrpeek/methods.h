/* Finding and describing methods. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_METHODS_H
#define CLRPEEK_METHODS_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Patterns ---- */

struct clrpeek_pattern;

/* Parses `[Namespace.]Class:Method[(arguments)]`, with `*` and `?` as globs. The caller frees the
 * pattern. It never changes, so threads may share it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_pattern_parse(const char *text, struct clrpeek_pattern **pattern,
                      struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_pattern_free(struct clrpeek_pattern *pattern);

/* ---- Where arguments travel ---- */

enum clrpeek_passing_role {
    CLRPEEK_PASSING_PARAMETER = 0,
    CLRPEEK_PASSING_THIS = 1,
    CLRPEEK_PASSING_RESULT_BUFFER = 2,   /* a hidden pointer to where the result is to be stored */
    CLRPEEK_PASSING_GENERIC_CONTEXT = 3, /* tells shared code which instance it runs for */
    CLRPEEK_PASSING_VARARG_COOKIE = 4,   /* describes the variable arguments that follow it */
    CLRPEEK_PASSING_RESULT = 5,
    CLRPEEK_PASSING_CONTINUATION = 6, /* where an async method is to resume; null on a first call */
};

/* One value, at the method's first instruction; or the result, as the method returns. */
struct clrpeek_passing {
    uint32_t role;      /* enum clrpeek_passing_role */
    uint32_t parameter; /* for a parameter, its index */
    uint32_t size;      /* of the value, in bytes */
    /* If set, what travels is the address of the value. A result is then in its buffer, and has
     * registers only where the runtime hands that address back. */
    uint32_t is_indirect;
    /* One for each eight bytes, or on arm64 for each member of a struct of floats or vectors. */
    const char *const *registers;
    size_t register_count;
    uint64_t stack_offset; /* from the stack pointer, for an argument that has no registers */
};

struct clrpeek_call {
    const struct clrpeek_passing *const *arguments; /* the hidden ones, then the parameters */
    size_t argument_count;
    const struct clrpeek_passing *result; /* NULL for void */
    uint64_t stack_size;                  /* what the arguments take */
};

enum clrpeek_move_kind {
    CLRPEEK_MOVE_COPY = 0,
    CLRPEEK_MOVE_TAKE_ADDRESS = 1, /* by value to by reference */
    CLRPEEK_MOVE_LOAD = 2,         /* by reference to by value */
};

/* Slots are named as "rdi" or "[rsp+8]", each as its own side sees it on entry. */
struct clrpeek_move {
    const char *from, *to;
    uint32_t kind; /* enum clrpeek_move_kind */
    /* A load fills this many slots, starting at `to`. If it is set where an address is taken, so
     * many registers are packed first, starting at `from`. */
    uint32_t slot_count;
    const char *widens; /* a load of less than a slot: "i1", "u1", "i2", "u2", "i4" or "u4" */
};

/* What Mono's trampoline does between ordinary code and gsharedvt code. */
struct clrpeek_gsharedvt_transition {
    const struct clrpeek_move *const *moves;
    size_t move_count;
    /* How the result moves between its register and the buffer, or NULL if it need not: as for
     * `widens`, or "i8", "r4", "r8" or "register". */
    const char *result_marshal;
    const char *result_buffer; /* the register in which the gsharedvt side has the buffer */
    const char *result_slot;   /* where the trampoline makes room for that buffer, if it does */
    uint64_t stack_size;       /* what the trampoline reserves for the call */
};

struct clrpeek_method_layout {
    const char *runtime;        /* "coreclr" or "mono" */
    const char *problem;        /* why it is unknown; if set, all that follows is NULL */
    const char *type_arguments; /* the instance that it is for, if the method is generic */
    const struct clrpeek_call *call;

    /* For a generic method on Mono with given type arguments: the code that serves every instance,
     * the way into it from ordinary code, and the way out of it to ordinary code. */
    const struct clrpeek_call *gsharedvt;
    const struct clrpeek_gsharedvt_transition *gsharedvt_in, *gsharedvt_out;

    /* For a runtime-async method, `call` is that of the entry which gives a task. This is the call
     * of its own code, which an await makes. Its result is the task's. */
    const struct clrpeek_call *async_call;

    const char *cpu;           /* "x86-64" or "arm64"; set even if there is a problem */
    const char *stack_pointer; /* its name there */
};

/* ---- Methods ---- */

enum clrpeek_spelling {
    CLRPEEK_SPELLING_CSHARP = 0,     /* Shop.Cart.Add(Shop.Item, ref int) */
    CLRPEEK_SPELLING_REFLECTION = 1, /* Shop.Cart.Add(Shop.Item, System.Int32&) */
    CLRPEEK_SPELLING_MONO = 2,       /* Shop.Cart:Add (Shop.Item,int&) */
    CLRPEEK_SPELLING_MONO_SHORT = 3, /* Shop.Cart:Add (Item,int&) */
};

struct clrpeek_parameter {
    const char *name;
    const char *type;
};

struct clrpeek_code {
    uint64_t start, size;
    const char *kind; /* "jit", "aot" or "stub" */
    const char *tier; /* CoreCLR: how far it was optimised */
    const char *name; /* as in a frame: in C#, with the generic arguments */
    /* It is a dynamic method or can be unloaded, so other code may have had its addresses. */
    uint32_t may_be_freed;
    /* It may lie in memory that unloaded code gave back. Only clrpeek_code_visit() finds that out.
     */
    uint32_t may_follow_freed;
};

struct clrpeek_method {
    const char *name;
    /* In C#, a declaration. Otherwise what MethodBase.ToString() or mono_signature_get_desc()
     * gives. */
    const char *signature;
    const char *returns;
    const struct clrpeek_parameter *const *parameters;
    size_t parameter_count;
    const char *module;
    const char *file;
    uint32_t line; /* its first; 0 if unknown */
    uint32_t token;
    const struct clrpeek_code *const *code; /* by address */
    size_t code_count;
    const struct clrpeek_method_layout *layout; /* NULL unless asked for */
    uint32_t origin;                            /* of its module: enum clrpeek_origin */
    uint32_t is_runtime_async; /* it has no state machine: the runtime suspends it */
    const char *line_problem;  /* why `line` may be wrong, or NULL */
};

struct clrpeek_methods {
    const struct clrpeek_method *const *methods; /* by module, then by token */
    size_t method_count;
};

enum clrpeek_methods_flags {
    CLRPEEK_METHODS_LAYOUT = 1 << 0,
    CLRPEEK_METHODS_COMPILED = 1 << 1, /* only those that have code in the target */
};

struct clrpeek_methods_options {
    size_t size;
    uint64_t flags;                        /* enum clrpeek_methods_flags */
    const struct clrpeek_pattern *pattern; /* NULL matches every method */
    /* For layouts: those of the class and then those of the method, as "int,Shop.Point". The
     * default is a reference type for each. */
    const char *type_arguments;
    uint32_t spelling; /* enum clrpeek_spelling */
    uint32_t padding;  /* 0 */
};

/* The methods of every loaded module that match, with their compiled code. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_methods_find(struct clrpeek_snapshot *snapshot,
                     const struct clrpeek_methods_options *options,
                     const struct clrpeek_methods **methods, struct clrpeek_error *error);

/* ---- Loaded modules ---- */

struct clrpeek_module {
    const char *name; /* a file name, as in a frame */
    const char *path; /* as the target sees it; NULL if it has no file, or that is unknown */
    const char *mvid; /* 32 lower-case digits, or NULL */
    const char *name_in_memory; /* of its assembly, if it was emitted or loaded from bytes */
    uint64_t id;                /* the address of the runtime's record of it */
    uint32_t origin;            /* enum clrpeek_origin */
    uint32_t padding;
};

struct clrpeek_modules {
    const struct clrpeek_module *const *modules; /* the core library first */
    size_t module_count;
};

struct clrpeek_modules_options {
    size_t size;
    uint64_t flags; /* none yet */
};

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_modules_list(struct clrpeek_snapshot *snapshot,
                     const struct clrpeek_modules_options *options,
                     const struct clrpeek_modules **modules, struct clrpeek_error *error);

/* ---- Assembly files ----
 *
 * An assembly belongs to one thread at a time. Its answers last until it is closed. */

struct clrpeek_assembly;

struct clrpeek_assembly_options {
    size_t size;
    uint64_t flags;      /* none yet */
    const char *runtime; /* "coreclr" or "mono"; by default, the one that it was built for */
    const char *const *symbol_folders;
    size_t symbol_folder_count;
    /* Searched for the assemblies that it refers to, before its own folder and the runtime's. */
    const char *const *reference_folders;
    size_t reference_folder_count;
    const char *cpu; /* for layouts: "x86-64" or "arm64"; by default, the one that we run on */
};

struct clrpeek_assembly_info {
    const char *module; /* its own name for itself, such as "Shop.dll" */
    const char *runtime;
    const char *const *warnings;
    size_t warning_count;
    uint32_t complete; /* 0 if anything is missing from the answers so far */
    uint32_t padding;
    const struct clrpeek_diagnostic *const *diagnostics; /* the warnings, with their codes */
    size_t diagnostic_count;
};

/* The caller closes the assembly. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_assembly_open(const char *path, const struct clrpeek_assembly_options *options,
                      struct clrpeek_assembly **assembly, struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_assembly_close(struct clrpeek_assembly *assembly);

/* Ask after the other questions. Valid until the next call on the assembly. */
CLRPEEK_API const struct clrpeek_assembly_info *
clrpeek_assembly_describe(struct clrpeek_assembly *assembly);

/* The methods that it defines and that match. None has code. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_assembly_find_methods(struct clrpeek_assembly *assembly,
                              const struct clrpeek_methods_options *options,
                              const struct clrpeek_methods **methods, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
