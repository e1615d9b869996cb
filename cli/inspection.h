/* The steps that every command on a target shares: open it, take a snapshot, head the answer, and
 * end with the warnings and the exit code. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "command.h"
#include "json_output.h"

struct inspection {
    struct clrpeek_target *target;
    struct clrpeek_snapshot *snapshot;
    const struct clrpeek_target_info *info;
    struct clrpeek_error error;
    bool json;
};

/* `name` is a process id or a path. After a failure, call inspection_fail(). */
bool inspection_open(struct inspection *inspection, const struct arguments *arguments,
                     const char *name);
bool inspection_take_snapshot(struct inspection *inspection, uint64_t flags);

/* Resumes the target, since printing can block. Then prints a heading, or opens the JSON object.
 * Call it once all questions have been put. */
void inspection_begin_answer(struct inspection *inspection);

/* Each closes the target. The first prints `error`. */
enum exit_code inspection_fail(struct inspection *inspection);
enum exit_code inspection_finish(struct inspection *inspection);

json_t *process_value(const struct clrpeek_process *process);

/* Such as ".NET". */
const char *runtime_title(const struct clrpeek_process *process);
