/* The answer of `threads`, in parts that other commands can show too. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/phrases.h"
#include "print/print.h"

/* ---- threads_text.c ---- */

/* Each paragraph starts with an empty line. The first prints deadlocks and hazards, if any. */
void threads_print_findings(struct cp_sink *out, const struct clrpeek_threads *threads);
void threads_print_pool(struct cp_sink *out, const struct clrpeek_threads *threads);

/* Those that are in no deadlock, merged where they do the same. */
void threads_print_activities(struct cp_sink *out, const struct clrpeek_threads *threads);

/* ---- threads_json.c ---- */

json_t *activity_value(const struct clrpeek_activity *activity);

/* The members `deadlocks`, `possible_deadlocks`, `problems`, `thread_pool` and `threads`. */
void threads_write_json(struct cp_sink *out, const struct clrpeek_threads *threads);
