/* Whether a thread is at work this instant, from the kernel's records of its context switches
 * (PERF_RECORD_SWITCH). Asking takes no system call, and does not disturb the thread. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* A zeroed one is closed. */
struct cp_switch_log {
    struct perf_event_mmap_page *ring;
};

CP_CHECKED cp_status cp_switch_log_open(struct cp_switch_log *log, int32_t tid,
                                        struct clrpeek_error *error);

/* Whether it is on a CPU, or has only just been pushed off one, as by our own waking. A thread that
 * has not switched since the log was opened may be either, and counts as at work. */
bool cp_switch_log_is_at_work(const struct cp_switch_log *log);

/* How often it has been given a CPU since the log was opened. */
uint64_t cp_switch_log_count_turns(const struct cp_switch_log *log);

void cp_switch_log_close(struct cp_switch_log *log);
