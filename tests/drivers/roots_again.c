/* roots_again PID: for each line on stdin, takes a snapshot and prints its roots on one line, as
 * `clrpeek roots --json` spells them. The target stays open in between, which under emulation costs
 * a fraction of a new process. Statics are left out, as the collector knows only their holders. */
#include <stdio.h>
#include <stdlib.h>

#include "common/json_output.h"
#include "heap/root_output.h"

int __wrap_main(int argc, char **argv);

static void print_answer(const struct clrpeek_roots *roots,
                         const struct clrpeek_snapshot_info *outcome)
{
    json_t *records = json_array(), *warnings = json_array();
    for (size_t i = 0; i < roots->root_count; i++) {
        if (roots->roots[i]->kind != CLRPEEK_ROOT_STATIC)
            json_array_append_new(records, root_value(roots->roots[i]));
    }
    for (size_t i = 0; i < outcome->warning_count; i++)
        json_array_append_new(warnings, text_value(outcome->warnings[i]));
    json_t *answer = json_pack("{sososb}", "roots", records, "warnings", warnings, "complete",
                               outcome->complete);
    char *line = json_dumps(answer, JSON_COMPACT);
    puts(line);
    fflush(stdout);
    free(line);
    json_decref(answer);
}

static enum clrpeek_status answer(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_snapshot_options options = {.size = sizeof(options),
                                               .flags = CLRPEEK_SNAPSHOT_AWAIT_HEAP};
    struct clrpeek_snapshot *snapshot = NULL;
    const struct clrpeek_roots *roots;
    enum clrpeek_status status = clrpeek_snapshot_take(target, &options, &snapshot, error);
    if (!status)
        status = clrpeek_roots_find(snapshot, NULL, &roots, error);
    if (!status) {
        clrpeek_snapshot_resume(snapshot);
        print_answer(roots, clrpeek_snapshot_describe(snapshot));
    }
    clrpeek_snapshot_free(snapshot);
    return status;
}

int __wrap_main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct clrpeek_target *target = NULL;
    struct clrpeek_error error;
    enum clrpeek_status status =
        clrpeek_target_open_process((int32_t)strtol(argv[1], NULL, 10), NULL, &target, &error);
    for (char line[32]; !status && fgets(line, sizeof(line), stdin);)
        status = answer(target, &error);
    clrpeek_target_close(target);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    return status != CLRPEEK_OK;
}
