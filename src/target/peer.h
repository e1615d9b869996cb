/* Taking turns with another clrpeek.
 *
 * A thread can have only one tracer. A debugger may stay for hours, but a clrpeek soon lets go, and
 * is worth waiting for. It is known by the name of its tracing thread, which is the same in any
 * program that uses this library. */
#pragma once

#include "target/watch.h"

/* Gives the calling thread that name. */
void cp_peer_announce(void);

bool cp_peer_holds(int32_t tid);

/* Returns once no clrpeek holds that thread of `pid`. Hold nothing meanwhile. The time limit counts
 * from `began_ns`, and the watch may cancel the wait. */
CP_CHECKED cp_status cp_peer_await(const struct cp_watch *watch, int32_t pid, int32_t tid,
                                   uint64_t began_ns, struct clrpeek_error *error);
