/* What the two halves of verification share: verify.c finds flaws, and problems.c explains them. */
#pragma once

#include "analysis/heap/questions.h"
#include "runtime/roots.h"

enum {
    CP_PROBLEM_MAX = 1000,
    CP_MENTION_MAX = 8,
};

/* A reference to what is no object, or with `value` 0 an instance of a damaged type. */
struct cp_flaw {
    struct cp_heap_object holder; /* zeroed for a root */
    uint64_t slot, value;
    const char *root; /* in words */
};

/* The flaws that one cause explains. Only those with the lowest addresses are kept. */
struct cp_flaw_group {
    struct cp_flaw first[CP_MENTION_MAX];
    uint64_t count;
};

struct cp_damaged_type {
    const char *problem; /* NULL if it is sound */
    struct cp_flaw_group *instances;
};

/* What is known of one stretch of `cp_heap.damage`. */
struct cp_damage_evidence {
    struct cp_flaw_group referrers;
    bool is_certain;
};

/* References to no object that no damage explains. */
struct cp_strays {
    CP_VECTOR(struct cp_flaw) first; /* up to CP_PROBLEM_MAX */
    uint64_t count;
};

/* What is uncertain may be only the runtime at work. */
struct cp_findings {
    struct cp_heap *heap;
    struct cp_damage_evidence *evidence; /* for each of `heap->damage` */
    struct cp_damaged_type *types;       /* by index */
    size_t type_count;
    struct cp_strays strays, uncertain_strays;
};

/* Fills in the verification's problems. It reads the heap. False when memory runs out. */
CP_CHECKED bool cp_findings_explain(struct cp_findings *findings,
                                    struct clrpeek_verification *verification);
