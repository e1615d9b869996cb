/* What `record` and `top` share: their options, and a profiler that a signal ends cleanly. */
#pragma once

#include <signal.h>

#include "common/inspection.h"

/* clang-format off */
#define SAMPLING_OPTIONS \
    {"rate", "HZ", "samples for each second of a thread's time (default 99)", 0}, \
    {"wall", NULL, "count the time that threads wait too, and not only CPU time", 0}, \
    {"stop-threads", NULL, "sample by stopping one thread at a time, as --wall does", 0}, \
    {"native-lines", NULL, "also read the system's debug files for native code", 0}
/* clang-format on */

struct sampling {
    struct inspection inspection;
    struct clrpeek_profiler_options options;
    enum clrpeek_profile_kind kind; /* that they ask for */
    double seconds;                 /* that --duration allows; infinite without it */
    struct clrpeek_profiler *profiler;
    double began;
    bool expects_exit; /* so samples should not wait long, as they are read from the process */
    bool target_ended, failed; /* after a failure, `inspection.error` says why */
};

/* False, with a message, for a wrong value. */
bool sampling_read_options(struct sampling *sampling, const struct arguments *arguments);

/* From now on SIGINT, SIGTERM and SIGHUP end the sampling and not us, once. */
void sampling_catch_signals(void);

/* The one that came, or NULL. */
const siginfo_t *sampling_caught_signal(void);

/* The inspection is open. After a failure, call inspection_fail(). */
bool sampling_start(struct sampling *sampling);

/* Samples for a moment. False once it is time to stop. */
bool sampling_continue(struct sampling *sampling);

double sampling_elapsed(const struct sampling *sampling);

/* Such as "CPU time". */
const char *sampling_subject(const struct sampling *sampling);

/* Opens the JSON answer, with the members that both commands have. */
void sampling_begin_answer(const struct sampling *sampling, const struct clrpeek_profile *profile);

/* Prints the warnings, and frees the profiler and the target. */
enum exit_code sampling_finish(struct sampling *sampling);
