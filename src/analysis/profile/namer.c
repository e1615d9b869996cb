#include "analysis/profile/namer.h"

#include "analysis/frames.h"

enum {
    OPENINGS_MAX = 4
};

/* A running program, above all one that is starting, moves its tables into memory that is new since
 * its mappings were read. */
static cp_status open_running(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_CHANGED;
    for (int i = 0; i < OPENINGS_MAX && status == CLRPEEK_CHANGED; i++) {
        status = cp_source_refresh(common->source, error);
        if (!status)
            status = common->backend->open(common, runtime, error);
    }
    return status;
}

cp_status cp_namer_open(struct cp_namer *namer, const struct cp_runtime *common,
                        struct cp_places *places, struct cp_notes *warnings,
                        struct clrpeek_error *error)
{
    namer->places = places;
    namer->warnings = warnings;
    struct cp_runtime without_snapshot = *common;
    without_snapshot.snapshot = NULL;
    cp_status status = open_running(&without_snapshot, &namer->runtime, error);
    if (status)
        return status;
    namer->runtime->snapshot = common->snapshot;
    namer->runtime->notes = &namer->notes;
    namer->runtime->arena = &namer->arena;
    return CLRPEEK_OK;
}

const struct clrpeek_location *cp_namer_locate(struct cp_namer *namer, const struct cp_frame *frame)
{
    cp_notes_deinit(&namer->notes);
    struct clrpeek_frame record = cp_frame_describe(namer->runtime, frame, 0);
    if (!record.method)
        return frame->kind == CLRPEEK_FRAME_TRAMPOLINE
                   ? cp_places_label(namer->places, CLRPEEK_FUNCTION_RUNTIME, "[stub]")
                   : NULL;
    /* Code that was freed while it was being read is nothing to warn of. */
    if (!frame->may_be_freed || !namer->notes.incomplete) {
        CP_FOR_EACH(text, &namer->notes.texts)
            cp_note_warning(namer->warnings, "%s", *text);
    }
    enum clrpeek_function_kind kind = frame->kind == CLRPEEK_FRAME_TRAMPOLINE
                                          ? CLRPEEK_FUNCTION_RUNTIME
                                          : CLRPEEK_FUNCTION_MANAGED;
    return cp_places_get(namer->places, kind, record.method, record.module, record.file,
                         record.line);
}

void cp_namer_forget(struct cp_namer *namer)
{
    if (namer->runtime)
        namer->runtime->backend->release(namer->runtime);
    cp_arena_deinit(&namer->arena);
    cp_notes_deinit(&namer->notes);
}

void cp_namer_close(struct cp_namer *namer)
{
    cp_namer_forget(namer);
    if (namer->runtime)
        namer->runtime->backend->close(namer->runtime);
}
