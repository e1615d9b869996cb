/* Catching the threads of a live process, over and over, wherever they happen to be. */
#pragma once

#include "target/sampling/mapping_log.h"
#include "target/source.h"

struct cp_sample {
    int32_t tid;
    uint64_t time_ns; /* the last moment at which the thread was surely so */
    uint64_t weight;  /* how many periods it stands for */
    bool in_kernel;
    bool is_of_wall_time, is_asleep; /* only such a sample finds a thread asleep */
    struct cp_registers registers; /* of its own code; none is known for a thread that is exiting */
    uint64_t stack_address;
    struct cp_span stack;
    const char *problem; /* why its stack cannot be whole, or NULL */
    /* It lacks registers that can be had. If unwinding needs them, the visitor leaves no memo. */
    bool counts_only_if_whole;

    /* The visitor leaves a number other than 0 here. While the thread stays where it is, later
     * samples may have only that number, and no registers or stack. */
    uint32_t memo;
};

/* The sample lasts only for the call. The thread is not stopped meanwhile. */
typedef cp_status cp_sample_visitor(void *context, struct cp_sample *sample,
                                    struct clrpeek_error *error);

/* Why a sample that was due is in no stack. */
enum cp_loss {
    CP_LOSS_OVERRUN,   /* we were too slow */
    CP_LOSS_THROTTLED, /* the kernel took none, as they came too often */
    CP_LOSS_WITHHELD,  /* `rival` traced the process, or was about to */
    CP_LOSS_UNSEEN,    /* the thread used CPU time, but slept at each look */
    CP_LOSS_FLEETING,  /* the thread's wait for a lock ended as it was being read */
    CP_LOSS_COUNT,
};

struct cp_sampler {
    uint64_t lost[CP_LOSS_COUNT];
    uint64_t owed[CP_LOSS_COUNT]; /* lost too, if sampling ends now */
    int32_t rival;
    bool may_have_lost_more; /* as things stand; an old kernel tells of a loss only later */
    bool forget_memos;       /* set by the visitor's owner */
    uint64_t hurry_until_ns; /* the same; until then, no sample waits for others */
    uint64_t brisk_until_ns; /* the same; until then, none waits for long */

    /* Set by the visitor's owner too, and given the visitor's context. A sampler that keeps the
     * thread still calls it before the thread moves on, so it must be quick. */
    void (*witness)(void *context, const struct cp_sample *sample);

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

/* Looks at one thread at a time, and stops it if need be: by its CPU time, or with `wall` by the
 * time that passes. */
CP_CHECKED cp_status cp_stop_sampler_open(struct cp_source *source, uint64_t period_ns, bool wall,
                                          struct cp_sampler **sampler, struct clrpeek_error *error);
