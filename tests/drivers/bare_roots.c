/* bare_roots PID: for each line on stdin, takes a snapshot of a .NET process and prints on one line
 * the roots that its collector would list, as `clrpeek roots --json` spells them. It keeps the
 * target open, and looks for no statics, names, types or lines. Under emulation that costs a
 * fraction of the command. */
#include <stdio.h>

#include "api/question.h"
#include "common/json_output.h"
#include "coreclr/globals/handles.h"
#include "coreclr/globals/storage.h"
#include "coreclr/stack_roots/thread.h"
#include "heap/root_output.h"

int __wrap_main(int argc, char **argv);

static cp_status add_root(void *records, const struct cp_root *root)
{
    struct clrpeek_frame frame = {.pc = root->frame ? root->frame->pc : 0};
    struct clrpeek_root record = {
        .kind = root->kind,
        .flags = root->flags,
        .value = root->value,
        .slot = root->slot,
        .register_name = root->register_name,
        .handle_kind = root->handle_kind,
        .dependent = root->dependent,
        .tid = root->thread ? root->thread->tid : 0,
        .frame_kinds = root->frame_kinds,
        .frame = root->frame ? &frame : NULL,
        .transition = root->transition,
    };
    json_array_append_new(records, root_value(&record));
    return CLRPEEK_OK;
}

static cp_status add_thread(struct cp_clr *clr, const struct cp_os_thread *thread, json_t *records,
                            struct clrpeek_error *error)
{
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_root statics = {.kind = CLRPEEK_ROOT_RUNTIME, .thread = thread};
    statics.slot = managed ? cp_clr_thread_storage_slot(&reader, managed) : 0;
    statics.value = statics.slot ? layout_pointer(&reader, statics.slot) : 0;
    return add_root(records, &statics)
               ?: cp_clr_thread_roots(&clr->runtime, thread, add_root, records, error);
}

static cp_status find_roots(struct clrpeek_snapshot *snapshot, json_t *records,
                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct cp_clr *clr = clr_of(snapshot->runtime);
    cp_status status = cp_clr_handles_visit(clr, add_root, records)
                           ?: cp_clr_finalizer_queue_visit(clr, add_root, records);
    CP_FOR_EACH(thread, &clr->runtime.snapshot->threads)
        status = status ?: add_thread(clr, thread, records, error);
    return cp_question_end(&question, status, error);
}

static void print_answer(json_t *records, const struct clrpeek_snapshot_info *outcome)
{
    json_t *warnings = json_array();
    for (size_t i = 0; i < outcome->warning_count; i++)
        json_array_append_new(warnings, text_value(outcome->warnings[i]));
    json_t *answer = json_pack("{sOsosb}", "roots", records, "warnings", warnings, "complete",
                               outcome->complete);
    char *line = json_dumps(answer, JSON_COMPACT);
    puts(line);
    fflush(stdout);
    free(line);
    json_decref(answer);
}

static cp_status answer(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_snapshot_options options = {.size = sizeof(options),
                                               .flags = CLRPEEK_SNAPSHOT_AWAIT_HEAP};
    struct clrpeek_snapshot *snapshot = NULL;
    json_t *records = json_array();
    cp_status status = clrpeek_snapshot_take(target, &options, &snapshot, error)
                           ?: find_roots(snapshot, records, error);
    if (!status) {
        clrpeek_snapshot_resume(snapshot);
        print_answer(records, clrpeek_snapshot_describe(snapshot));
    }
    json_decref(records);
    clrpeek_snapshot_free(snapshot);
    return status;
}

int __wrap_main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct clrpeek_target *target = NULL;
    struct clrpeek_error error;
    cp_status status =
        clrpeek_target_open_process((int32_t)strtol(argv[1], NULL, 10), NULL, &target, &error);
    for (char line[32]; !status && fgets(line, sizeof(line), stdin);)
        status = answer(target, &error);
    clrpeek_target_close(target);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    return status != CLRPEEK_OK;
}
