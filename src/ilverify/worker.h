/* One thread's share of a verification. Workers share only the job, so each has its own types. */
#pragma once

#include <clrpeek/verify_il.h>
#include <pthread.h>
#include <setjmp.h>

#include "format/pe.h"
#include "format/signature.h"
#include "symbols/references.h"

enum cp_il_rule {
#define RULE(id, name, severity, message) CP_RULE_##id,
#include "ilverify/rules.def"
#undef RULE
    CP_RULE_NONE
};

enum {
    CP_IL_DEPTH_MAX = 1024, /* of inheritance, of nested types and of exception regions */
    CP_IL_FINDINGS_MAX = 1 << 21,
};

struct cp_il_job {
    const struct cp_metadata *metadata;
    const struct cp_pe *image;
    pthread_mutex_t lock; /* held while `references` is in use */
    struct cp_references *references;
};

struct cp_il_type;

struct cp_il_worker {
    struct cp_il_job *job;
    const struct cp_metadata *metadata; /* the job's */
    struct cp_arena arena;
    struct cp_arena trees; /* decoded signatures, which are dropped now and then */
    size_t tree_bytes;

    struct cp_map types, modules, members_by_name, friends;
    struct cp_map declared;   /* the members of one type, by name and signature */
    struct cp_il_module *own; /* what is known of `metadata` */
    const struct cp_metadata *core;
    struct cp_il_type *primitives[CP_ELEMENT_OBJECT + 1], *unknown, *damaged;
    CP_VECTOR(struct cp_il_type *) pending; /* a stack of lists under construction */

    /* What is being checked: generic variables are theirs, and access is from them. */
    struct cp_il_type *scope_type;
    uint32_t scope_method;
    uint32_t type_variable_count, method_variable_count;
    bool met_unknown; /* some answer was assumed, for want of a reference */

    struct cp_arena texts; /* holds what the next two point to */
    CP_VECTOR(struct clrpeek_il_finding) findings;
    CP_VECTOR(const char *) missing;
    struct cp_map missing_seen;

    /* Running out of memory or passing a limit ends the whole job, by a jump to `escape`. */
    uint64_t steps_left;
    unsigned depth;
    jmp_buf escape;
    struct clrpeek_error error;
};

_Noreturn void cp_il_pass_limit(struct cp_il_worker *worker, const char *what);
_Noreturn void cp_il_run_out_of_memory(struct cp_il_worker *worker);

static inline void cp_il_need(struct cp_il_worker *worker, bool allocated)
{
    if (!allocated)
        cp_il_run_out_of_memory(worker);
}

/* Every loop whose length an input can inflate pays here. */
static inline void cp_il_spend(struct cp_il_worker *worker, uint64_t steps)
{
    if (steps > worker->steps_left)
        cp_il_pass_limit(worker, "the work is out of all proportion to the file's size");
    worker->steps_left -= steps;
}

/* Guards a recursion. The caller decrements `depth` afterwards. */
static inline void cp_il_descend(struct cp_il_worker *worker)
{
    cp_il_spend(worker, 1);
    if (++worker->depth > CP_IL_DEPTH_MAX)
        cp_il_pass_limit(worker, "types derive from each other more than 1,024 deep");
}

void *cp_il_allocate(struct cp_il_worker *worker, size_t count, size_t size);
#define cp_il_new(worker, type, count) ((type *)cp_il_allocate(worker, count, sizeof(type)))

/* The text lasts as long as the findings. */
const char *cp_il_format(struct cp_il_worker *worker, const char *format, ...) CP_PRINTF(2, 3);

enum clrpeek_il_severity cp_il_severity(enum cp_il_rule rule);

/* The result is valid until the next call. */
struct clrpeek_il_finding *cp_il_report(struct cp_il_worker *worker, enum cp_il_rule rule,
                                        uint32_t token);

void cp_il_note_missing(struct cp_il_worker *worker, const char *sentence);

/* Frees all but `texts`, `findings` and `missing`. */
void cp_il_worker_retire(struct cp_il_worker *worker);
