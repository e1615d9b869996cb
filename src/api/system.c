#include "target/system/system.h"

#include "api/options.h"
#include "api/parts.h"
#include "api/question.h"

static cp_status read_live(struct cp_runtime *runtime, struct clrpeek_system *system,
                           struct clrpeek_error *error)
{
    CP_CLEANUP(cp_cpu_sample_deinit) struct cp_cpu_sample sample = {0};
    cp_status status = cp_system_read_process(runtime->source, runtime->snapshot->stopped_ns,
                                              runtime->arena, runtime->notes, system, error);
    if (!status && !cp_cpu_sample_take(runtime->source, &sample))
        status = cp_fail(error, CLRPEEK_GONE, "cannot list the threads of process %d",
                         runtime->source->pid);
    if (!status &&
        !cp_system_set_threads(system, &(struct cp_cpu_sample){0}, &sample, runtime->arena))
        status = cp_fail_no_memory(error);
    return status;
}

cp_status cp_ask_for_system(struct clrpeek_snapshot *snapshot, const struct clrpeek_system **system,
                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct cp_runtime *runtime = snapshot->runtime;
    struct clrpeek_system found = {0};
    cp_status status;
    if (runtime->source->live)
        status = read_live(runtime, &found, error);
    else if (runtime->source->system_note.size)
        status = cp_system_decode(runtime->source->system_note, runtime->arena, &found, error);
    else
        status = cp_fail(error, CLRPEEK_NOT_DUMPED,
                         "only the cores of `clrpeek dump` have descriptors and limits");
    return cp_question_answer(&question, status, &found, system, error);
}

enum clrpeek_status clrpeek_system_read(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_system_options *options,
                                        const struct clrpeek_system **system,
                                        struct clrpeek_error *error)
{
    struct clrpeek_system_options ours;
    *system = NULL;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    clrpeek_snapshot_resume(snapshot);
    return cp_ask_for_system(snapshot, system, error);
}
