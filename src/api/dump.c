#include "analysis/dump.h"

#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_dump_write(struct clrpeek_snapshot *snapshot, const char *path,
                                       const struct clrpeek_dump_options *options,
                                       const struct clrpeek_dump **dump,
                                       struct clrpeek_error *error)
{
    struct clrpeek_dump_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_DUMP_NO_HEAP, error);
    if (status)
        return status;
    if (!snapshot->runtime->source->live)
        return cp_fail(error, CLRPEEK_INVALID, "that is a core already; give a process id");
    if ((status = cp_snapshot_require_frozen(snapshot->threads, error)))
        return status;
    struct clrpeek_dump *written = cp_arena_new(&snapshot->arena, struct clrpeek_dump, 1);
    if (!written)
        return cp_fail_no_memory(error);

    bool with_heap = !(ours.flags & CLRPEEK_DUMP_NO_HEAP);
    struct cp_dump_content content = {.whole_modules = with_heap};
    if (!with_heap)
        status = cp_dump_list_heap(snapshot->runtime, &content.left_out, error);
    if (!status)
        status = cp_dump_write(snapshot->threads, &content, path, written, error);
    cp_vector_deinit(&content.left_out);
    if (!status)
        *dump = written;
    return status;
}
