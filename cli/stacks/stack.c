#include "common/inspection.h"
#include "stacks/stack_json.h"
#include "stacks/stack_text.h"

static uint64_t walk_flags(const struct arguments *arguments)
{
    uint64_t flags = 0;
    if (option_given(arguments, "args"))
        flags |= CLRPEEK_STACKS_VARIABLES | CLRPEEK_STACKS_ACTUAL_METHODS;
    if (option_given(arguments, "actual-methods"))
        flags |= CLRPEEK_STACKS_ACTUAL_METHODS;
    if (option_given(arguments, "registers"))
        flags |= CLRPEEK_STACKS_REGISTERS;
    if (option_given(arguments, "no-lines"))
        flags |= CLRPEEK_STACKS_NO_IL_OFFSETS;
    if (option_given(arguments, "group"))
        flags |= CLRPEEK_STACKS_GROUPS;
    return flags;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct inspection inspection;
    const struct clrpeek_stacks *stacks;
    struct clrpeek_stacks_options options = {sizeof(options), walk_flags(arguments)};
    uint64_t hold = options.flags & CLRPEEK_STACKS_ACTUAL_METHODS ? CLRPEEK_SNAPSHOT_AWAIT_HEAP : 0;
    uint64_t wake = options.flags & CLRPEEK_STACKS_REGISTERS ? CLRPEEK_SNAPSHOT_REGISTERS : 0;
    uint64_t batches = option_given(arguments, "exact") ? 0 : CLRPEEK_SNAPSHOT_BATCHES;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold_with(&inspection, arguments, hold | wake | batches) ||
        clrpeek_stacks_walk(inspection.snapshot, &options, &stacks, &inspection.error) !=
            CLRPEEK_OK)
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        stacks_write_json(out, stacks, true);
    else
        stacks_print(out, stacks, option_given(arguments, "all-frames") ? STACKS_ALL_FRAMES : 0,
                     inspection.info->crash);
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
            {"args", NULL, "show arguments and locals (a longer pause)", 0},
            {"actual-methods", NULL, "show what shared generic code runs for (likewise)", 0},
            {"registers", NULL, "show each frame's registers, and where they were saved", 0},
            {"no-lines", NULL, "leave out IL offsets and managed lines (faster)", 0},
            {"group", NULL, "merge threads whose stacks are equal", 0},
            {"all-frames", NULL, "show every frame, with its addresses", 0},
            {"native-lines", NULL, "read the system's separate debug files (slower)", 0},
            {"exact", NULL, "stop all threads at once, however many there are", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
