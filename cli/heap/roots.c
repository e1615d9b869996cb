#include "common/inspection.h"
#include "heap/root_output.h"
#include "heap/roots_text.h"

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct inspection inspection;
    const struct clrpeek_roots *roots;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold(&inspection, arguments) ||
        clrpeek_roots_find(inspection.snapshot, NULL, &roots, &inspection.error) != CLRPEEK_OK)
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json) {
        cp_json_begin_list(out, "roots");
        for (size_t i = 0; i < roots->root_count; i++)
            cp_json_add_item(out, root_value(roots->roots[i]));
        cp_json_end_list(out);
    } else {
        roots_print(out, roots, option_given(arguments, "all"));
    }
    return inspection_finish(&inspection);
}

const struct command roots_command = {
    .name = "roots",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows what keeps objects alive.",
    .options =
        (const struct option_spec[]){
            {"all", NULL, "list every handle, and the framework's and packages' statics", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
