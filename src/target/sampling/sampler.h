/* Catching the threads of a live process, over and over, wherever they happen to be. */
#pragma once

#include "target/sampling/mapping_log.h"
#include "target/source.h"

struct cp_sample {
    int32_t tid;
    uint64_t time_ns; /* the last moment at which the thread was surely so */
    uint64_t weight;  /* how many periods it stands for */
    bool in_kernel;
    struct cp_registers registers; /* of its own code; none is known for a thread that is exiting */
    uint64_t stack_address;
    struct cp_span stack;

    /* The visitor may leave a number other than 0 here. While the thread stays where it is, later
     * samples may have only that number, and no registers or stack. */
    uint32_t memo;
};

/* The sample lasts only for the call. The thread is not stopped meanwhile. */
typedef cp_status cp_sample_visitor(void *context, struct cp_sample *sample,
                                    struct clrpeek_error *error);

struct cp_sampler {
    uint64_t lost;
    bool forget_memos;       /* set by the visitor's owner */
    uint64_t hurry_until_ns; /* the same; until then, no sample waits for others */

    /* Up to this moment, even during a visit. NULL for a sampler that cannot tell. */
    const struct cp_mapping_log *(*list_mappings)(struct cp_sampler *sampler);

    /* Gives CLRPEEK_GONE once the process has exited. */
    cp_status (*run)(struct cp_sampler *sampler, uint64_t deadline_ns, cp_sample_visitor *visit,
                     void *context, struct clrpeek_error *error);
    void (*close)(struct cp_sampler *sampler);
};

/* The kernel takes the samples, by each thread's CPU time, and nothing stops. */
CP_CHECKED cp_status cp_clock_sampler_open(struct cp_source *source, uint64_t period_ns,
                                           struct cp_notes *notes, struct cp_sampler **sampler,
                                           struct clrpeek_error *error);

/* Stops one thread at a time: by its CPU time, or with `wall` by the time that passes. */
CP_CHECKED cp_status cp_stop_sampler_open(struct cp_source *source, uint64_t period_ns, bool wall,
                                          struct cp_sampler **sampler, struct clrpeek_error *error);
