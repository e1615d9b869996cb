/* A line on stderr that follows long work, and Ctrl-C as a request to end it cleanly. */
#pragma once

#include <clrpeek/target.h>
#include <stdbool.h>

#include "print/print.h"

/* Until progress_end(), the first SIGINT, SIGTERM or SIGHUP cancels the work, and a second kills.
 */
void progress_begin(void);

clrpeek_progress progress_report;

/* Whether such a signal has come. */
bool progress_was_interrupted(void);

/* Erases the line. If a signal was caught, the process now dies of it. */
void progress_end(void);

/* For a prompt: from now on SIGINT only cancels the work, and silences `out`. NULL ends that. */
void progress_outlive_interrupts(struct cp_sink *out);

/* Whether one has come. The work that follows is not cancelled, and `out` writes again. */
bool progress_forget_interrupt(void);
