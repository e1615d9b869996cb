/* From a sample's registers and stack to the places of its frames. */
#pragma once

#include "analysis/profile/callers.h"
#include "runtime/backend.h"
#include "target/sampling/sampler.h"

enum cp_stack_ending {
    CP_STACK_WHOLE,
    CP_STACK_BROKEN,
    CP_STACK_TRUNCATED,
};

struct cp_resolved_stack {
    cp_locations locations; /* innermost first */
    enum cp_stack_ending ending;
    bool has_gap;                 /* a frame could not be named */
    bool has_fleeting_code;       /* that is being freed, which only a prompt reading can name */
    bool has_callers;             /* logical ones, which need that too */
    bool is_idle;                 /* the thread only waited to be given work */
    struct clrpeek_error problem; /* of a broken one */
};

struct cp_resolver;

/* The target's own runtime is only a model, and is not touched again. The rest is borrowed. */
CP_CHECKED cp_status cp_resolver_create(const struct cp_runtime *model,
                                        const struct cp_native_options *options,
                                        struct cp_places *places, struct cp_notes *warnings,
                                        struct cp_resolver **resolver, struct clrpeek_error *error);

/* Call it often, since what it sees of the target vouches for later samples. */
void cp_resolver_watch(struct cp_resolver *resolver, bool closely);

/* Call it while the sample's thread is still where it was, if it can be kept there. */
void cp_resolver_witness(struct cp_resolver *resolver, const struct cp_sample *sample);

/* Replaces `stack`. Gives CLRPEEK_GONE once the runtime is no more. */
CP_CHECKED cp_status cp_resolver_resolve(struct cp_resolver *resolver, struct cp_sampler *sampler,
                                         const struct cp_sample *sample,
                                         struct cp_resolved_stack *stack,
                                         struct clrpeek_error *error);

/* Accepts NULL. */
void cp_resolver_destroy(struct cp_resolver *resolver);
