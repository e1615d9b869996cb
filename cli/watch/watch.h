/* What the files of `watch` share.
 *
 * The watching process only ever reads counters. Each check and each action is a child of its own,
 * so that the memory which it takes, a page that never comes, or a crash, goes with that child. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <sys/types.h>

#include "watch/rhythm.h"

enum action {
    ACTION_REPORT,
    ACTION_DUMP,
    ACTION_PROFILE,
    ACTION_COUNT
};

struct watch {
    const struct arguments *arguments;
    const char *folder;
    enum action actions[ACTION_COUNT];
    size_t action_count;
    uint64_t interval_us;

    struct clrpeek_watcher *watcher;
    struct clrpeek_archive *archive;
    struct clrpeek_target *target; /* NULL between two processes */
    struct clrpeek_error error;

    uint64_t capture_count, check_count, check_pause_us;
    bool has_failed_action;
};

/* ---- children.c ---- */

/* As fork(), but the child has the usual signals, and is ended when we are. */
pid_t child_fork(void);

/* Waits for the child, and calls `is_welcome`, which may be NULL, every few milliseconds. The child
 * is asked to end if that is false or if we are asked to, and is killed if it does not. Gives its
 * status as wait() does. */
int child_await(pid_t child, bool (*is_welcome)(void *context, pid_t child), void *context);

/* ---- capture.c ---- */

extern const char *const ACTION_NAMES[ACTION_COUNT];

/* Takes each action, and prints the capture's line. False if the standard output has failed. */
bool capture(struct watch *watch, const struct clrpeek_alarm *alarm);

/* ---- following.c ---- */

/* Opens the process with this id, or waits for a program with this name and opens that. False, with
 * `error` set unless an end was asked for. */
bool follow(struct watch *watch, const char *name);
