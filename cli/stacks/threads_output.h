/* The answer of `threads`, in parts that other commands can show too. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <jansson.h>
#include <stdbool.h>

/* ---- threads_words.c ---- */

/* Whether there is a deadlock, or a hazard that is a hang. */
bool threads_are_hung(const struct clrpeek_threads *threads);

/* Such as "blocked". */
const char *state_name(const struct clrpeek_activity *activity);

/* The same, to follow "is". */
const char *state_words(const struct clrpeek_activity *activity);

/* The caller frees these. They hold text from the target, unescaped. */

/* Such as `thread 12 "worker"`. */
char *thread_words(const struct clrpeek_activity *activity);

/* Such as `the lock on Shop.Stock.gate (object 0x7f00a0), held by thread 12 "worker"`. */
char *wait_words(const struct clrpeek_wait *wait);

/* Such as "4 workers (1 running, 3 blocked, 0 idle), 12 work items queued". */
char *pool_words(const struct clrpeek_thread_pool *pool);

/* ---- threads_text.c ---- */

/* Each paragraph starts with an empty line. The first prints deadlocks and hazards, if any. */
void threads_print_findings(const struct clrpeek_threads *threads);
void threads_print_pool(const struct clrpeek_threads *threads);

/* Those that are in no deadlock, merged where they do the same. */
void threads_print_activities(const struct clrpeek_threads *threads);

/* ---- threads_json.c ---- */

/* An object with `deadlocks`, `problems`, `thread_pool` and `threads`. */
json_t *threads_value(const struct clrpeek_threads *threads);
