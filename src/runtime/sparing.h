/* Choosing the threads that a snapshot leaves asleep.
 *
 * Leaving a thread asleep is a bet that it will not wake before the snapshot is taken, and that its
 * stack can be unwound from pc and sp alone. Both are checked afterwards. If either fails, the
 * snapshot is taken again and that thread is stopped, so the answer is always the one that stopping
 * every thread would have given. */
#pragma once

#include "runtime/backend.h"
#include "target/sleeper.h"

struct cp_sparing {
    struct cp_process *process;
    struct cp_sleepers sleepers; /* for the snapshot's watch */
    bool is_next_try_free;       /* as all threads sleep, and none is stopped */
    unsigned tries;
};

/* Finds the sleepers of a live process. `sparing` is zeroed. */
CP_CHECKED cp_status cp_sparing_begin(struct cp_sparing *sparing, struct cp_source *source,
                                      struct clrpeek_error *error);

/* Comes just before each try, and keeps those that are likely to sleep through it. After a few
 * tries it keeps none. */
void cp_sparing_choose(struct cp_sparing *sparing);

/* Whether the runtime's snapshot may be kept. Those that spoilt it are not chosen again. */
bool cp_sparing_confirm(struct cp_sparing *sparing, struct cp_runtime *runtime);

void cp_sparing_deinit(struct cp_sparing *sparing);
