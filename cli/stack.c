#include "inspection.h"
#include "stack_groups.h"
#include "stack_json.h"
#include "stack_text.h"

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    const struct clrpeek_stacks *stacks;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_take_snapshot(&inspection, 0) ||
        clrpeek_stacks_walk(inspection.snapshot, NULL, &stacks, &inspection.error) != CLRPEEK_OK)
        return inspection_fail(&inspection);

    const struct clrpeek_crash *crash = inspection.info->crash;
    int32_t crashed_tid = crash ? crash->tid : 0;
    bool merged = option_given(arguments, "group");
    struct stack_groups groups = stack_groups_make(stacks, merged, crashed_tid);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        stacks_write_json(stacks, merged ? &groups : NULL);
    else
        stacks_print(&groups, option_given(arguments, "all-frames"), crashed_tid);
    stack_groups_free(&groups);
    return inspection_finish(&inspection);
}

const struct command stack_command = {
    .name = "stack",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows what every thread is doing.",
    .options =
        (const struct option_spec[]){
            {"group", NULL, "merge threads whose stacks are equal", 0},
            {"all-frames", NULL, "show every frame, with its addresses", 0},
            {"native-lines", NULL, "read the system's separate debug files (slower)", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
