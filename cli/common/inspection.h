/* The steps that every command on a target shares: open it, take a snapshot, head the answer, and
 * end with the warnings and the exit code. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "common/command.h"
#include "common/json_output.h"
#include "common/result_file.h"
#include "print/phrases.h"

struct inspection {
    struct cp_sink *out;
    struct clrpeek_target *target;
    struct clrpeek_snapshot *snapshot;
    const struct clrpeek_target_info *info;
    struct clrpeek_error error;
    bool json;
    bool misused;                         /* `error` is about the command line */
    const struct clrpeek_diagnostic *gap; /* one that the command itself has found, or NULL */
    bool is_lent; /* the target and the snapshot are those of a prompt, and stay open */
    /* If the target is a private copy of a live one: that, and the stop that made the copy. */
    const struct original {
        const struct clrpeek_target_info *info;
        const struct clrpeek_snapshot_info *stop;
    } * original;
};

/* A core whose name is a number can be given as ./1234. */
bool is_process_id(const char *name);

/* False, with a message, for a number that is too large to be one. */
bool parse_process_id(const char *name, int32_t *pid, struct clrpeek_error *error);

/* `name` is a process id or a path. After a failure, call inspection_fail(). */
bool inspection_open(struct inspection *inspection, const struct arguments *arguments,
                     const char *name);

/* result_file_open() for a file about the target. Call it before the snapshot. */
bool inspection_open_file(struct inspection *inspection, struct result_file *file, const char *path,
                          uint64_t flags);

/* Finds out before the pause whether clrpeek_dump_write() would refuse `path`. */
bool inspection_check_core_file(struct inspection *inspection, const char *path);

/* Puts MAX_PAUSE_OPTION into `options`, for a command that takes its snapshot itself. */
bool inspection_read_budget(struct inspection *inspection, const struct arguments *arguments,
                            struct clrpeek_snapshot_options *options);

/* A snapshot that holds the target only while its stacks are copied. It obeys MAX_PAUSE_OPTION. */
bool inspection_take_snapshot(struct inspection *inspection, const struct arguments *arguments);

/* For commands that read the heap: a snapshot that holds the target once no collection is under
 * way. It obeys MAX_PAUSE_OPTION, and until the answer begins shows progress and catches Ctrl-C. */
bool inspection_hold(struct inspection *inspection, const struct arguments *arguments);

/* The same with the snapshot's flags spelt out. */
bool inspection_hold_with(struct inspection *inspection, const struct arguments *arguments,
                          uint64_t flags);

#define MAX_PAUSE_OPTION                                                                           \
    {                                                                                              \
        "max-pause", "MS", "give up rather than stop the process for longer than this", 0          \
    }

#define TOP_OPTION                                                                                 \
    {                                                                                              \
        "top", "N", "list only the first N; 0 lists all (default 20, and 0 for JSON)", 0           \
    }

/* If the value is no whole number, each says so and gives false. The first leaves `*number` alone
 * if the option is absent, and the second reads TOP_OPTION. */
bool option_number(const struct arguments *arguments, const char *name, uint64_t *number);
bool option_top(const struct arguments *arguments, size_t *top);

/* Resumes the target, since printing can block. Then prints a heading, or opens the JSON object.
 * Call it once all questions have been put. If the pause overran, it says so and exits. */
void inspection_begin_answer(struct inspection *inspection);

/* Each closes the target. The first prints `error`. */
enum exit_code inspection_fail(struct inspection *inspection);
enum exit_code inspection_finish(struct inspection *inspection);

/* Only closes the target, unless it is lent. */
void inspection_close(struct inspection *inspection);

/* The members `target` and `crash`, for an answer that has its outcome at its end. */
void inspection_add_target(const struct inspection *inspection,
                           const struct clrpeek_snapshot_info *outcome);

/* For an answer that survives an overrun: the heading alone. */
void inspection_head_answer(const struct inspection *inspection,
                            const struct clrpeek_snapshot_info *outcome);

/* Such as "paused for 0.52 ms". Only for a live target. */
void print_pause(struct cp_sink *out, const struct clrpeek_snapshot_info *snapshot);

/* As RFC 3339 has it, in UTC. NULL for 0. */
json_t *time_value(uint64_t microseconds);

json_t *process_value(const struct clrpeek_process *process);
json_t *target_value(const struct clrpeek_target_info *info,
                     const struct clrpeek_snapshot_info *snapshot);
