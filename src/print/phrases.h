/* The library's public records in words, for the sentences of verdicts and of the command.
 *
 * The caller frees each `char *`, which is NULL if memory runs out. It holds text from the target,
 * unescaped. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/print.h"

/* "user", "package" or "framework". NULL if it is unknown. */
const char *cp_origin_name(enum clrpeek_origin origin);

/* Such as "blocked". */
const char *cp_state_name(const struct clrpeek_activity *activity);

/* The same, to follow "is". */
const char *cp_state_words(const struct clrpeek_activity *activity);

/* What its waiters are: "request", "thread" or "call". */
const char *cp_stall_noun(const struct clrpeek_stall *stall);

/* Such as `thread 12 "worker"`. */
char *cp_thread_words(const struct clrpeek_thread *thread);

/* Such as `the lock on Shop.Stock.gate (object 0x7f00a0), held by thread 12 "worker"`. */
char *cp_wait_words(const struct clrpeek_wait *wait);

/* A wait's lock without its address, such as "the lock on Shop.Stock.gate". */
char *cp_lock_words(const struct clrpeek_wait *wait);

/* What its system call waits for, such as "a write to descriptor 7, a full pipe". `system` may be
 * NULL here and below. */
char *cp_io_words(const struct clrpeek_activity *thread, const struct clrpeek_system *system);

/* NULL if it has no such one. */
const struct clrpeek_descriptor *cp_descriptor_numbered(const struct clrpeek_system *system,
                                                        int64_t number);

/* Short enough for a sentence, such as "Shop.Cart.Add (Cart.cs:12)". */
char *cp_place_words(const struct clrpeek_frame *frame);

/* Such as "4 workers (1 running, 3 blocked, 0 idle), 12 work items queued". */
char *cp_pool_words(const struct clrpeek_thread_pool *pool);

/* What a chain waits for, such as "Task.Delay". */
char *cp_awaited_words(const struct clrpeek_chain *chain);

/* Such as "the static Shop.Cache.entries". */
char *cp_root_words(const struct clrpeek_root *root);

/* Such as "CPU time". */
const char *cp_profile_subject(const struct clrpeek_profile *profile);

/* Such as "1.5 MB" or "250 ms", as the profile's weights are bytes or time. */
struct cp_short_text cp_weight_text(const struct clrpeek_profile *profile, uint64_t weight);

/* Such as ".NET". */
const char *cp_runtime_title(const struct clrpeek_process *process);
