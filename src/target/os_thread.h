/* A thread as the kernel knows it, from ptrace, /proc or a core's NT_PRSTATUS note. */
#pragma once

#include "arch/cpu.h"
#include "base/vector.h"

struct cp_os_thread {
    int32_t tid;
    int32_t namespace_tid; /* the id that the process itself knows it by; often the same */
    unsigned batch;        /* in which it was read; see cp_snapshot_begin_batches() */
    struct cp_registers registers;
    uint64_t thread_pointer;  /* 0 if unknown */
    bool is_left_asleep;      /* and so only its pc and sp are known; see target/sleeper.h */
    bool is_top_unknown;      /* of its stack, so the copy may lack frames */
    bool is_held_in_call;     /* it could not be stopped; its registers have the call's arguments */
    const char *problem;      /* why `registers` is empty or the stack is not whole; else NULL */
    uint64_t blocked_signals; /* as a core records them; use cp_thread_blocked_signals() */
    struct cp_vector_registers vectors; /* of a process, only as `cp_watch` asks */
};

typedef CP_VECTOR(struct cp_os_thread) cp_os_threads;

/* Of which nothing else is known yet. */
static inline struct cp_os_thread cp_os_thread_of(int32_t tid)
{
    return (struct cp_os_thread){.tid = tid, .namespace_tid = tid};
}
