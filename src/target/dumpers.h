/* Seeing that a crash dump is on its way, so as to keep out of it.
 *
 * A thread can have only one tracer, and createdump gives up at the first thread that it is refused
 * (EnumerateAndSuspendThreads). Nothing tells of it beforehand but its process. A crashing runtime
 * forks, and the child either starts createdump or, in a single-file program, does that work itself
 * (PROCCreateCrashDump in the PAL). Mono's child starts gdb or lldb (mini-posix.c). So each new
 * process is watched until it is clear what it is. */
#pragma once

#include "target/procfs.h"
#include "target/source.h"

/* Zero all but `source`, which is a live one, and `is_brief`. */
struct cp_dumpers {
    const struct cp_source *source;
    bool is_brief; /* for one pause, which cannot afford to look at any but the newest processes */

    /* Private. */
    cp_ids known, listed; /* processes, in rising order */
    CP_VECTOR(struct cp_newcomer) newcomers;
    uint64_t process_count, last_id; /* at the last listing */
};

/* Gives a process that dumps the target or may be about to, or 0. Ask before taking a thread, and
 * again while waiting for one. The first call looks at every process; later ones take microseconds
 * unless processes have started. A process is missed if it has the id of one from the last call. */
CP_CHECKED cp_status cp_dumpers_find(struct cp_dumpers *dumpers, int32_t *pid,
                                     struct clrpeek_error *error);

void cp_dumpers_deinit(struct cp_dumpers *dumpers);

/* Whether a thread has taken a fatal signal, and so may be writing the kernel's core. That ends at
 * PTRACE_INTERRUPT as it does at a signal (dump_interrupted in fs/coredump.c, or a write to a full
 * pipe). Ask between seizing and interrupting: a seized thread stops before it takes a signal. */
bool cp_thread_may_dump_core(int32_t tid);
