#include "analysis/profile/namer.h"

#include "analysis/frames.h"
#include "diagnosis/diagnosis.h"

cp_status cp_namer_open(struct cp_namer *namer, const struct cp_runtime *model,
                        const struct cp_runtime *common, struct cp_places *places,
                        struct cp_notes *warnings, struct clrpeek_error *error)
{
    namer->places = places;
    namer->warnings = warnings;
    cp_status status = model->backend->copy(model, common, &namer->runtime, error);
    if (status)
        return status;
    namer->runtime->notes = &namer->notes;
    namer->runtime->arena = namer->runtime->cache_arena = &namer->arena;
    return CLRPEEK_OK;
}

cp_roles cp_namer_roles(struct cp_namer *namer, const struct clrpeek_function *function)
{
    return function->kind == CLRPEEK_FUNCTION_MANAGED && function->origin != CLRPEEK_ORIGIN_USER
               ? cp_classlib_method_roles(cp_classlib_of(namer->runtime), function->name)
               : 0;
}

static struct clrpeek_function function_of(struct cp_namer *namer, const struct cp_frame *frame,
                                           const struct clrpeek_frame *record)
{
    struct clrpeek_function function = {.name = record->method, .module = record->module};
    if (frame->kind == CLRPEEK_FRAME_TRAMPOLINE) {
        function.kind = CLRPEEK_FUNCTION_RUNTIME;
        return function;
    }
    /* A wrapper has the module of what it wraps, but nobody wrote it. */
    if (cp_frame_is_plumbing(record) || !record->module ||
        (frame->may_be_freed && record->origin == CLRPEEK_ORIGIN_UNKNOWN))
        function.flags = CLRPEEK_FUNCTION_IS_GENERATED;
    else
        function.origin = record->origin;
    if (!record->module || (strcmp(record->module, "System.Private.CoreLib.dll") != 0 &&
                            strcmp(record->module, "mscorlib.dll") != 0))
        return function;
    function.flags |= CLRPEEK_FUNCTION_IN_CORE_LIBRARY;
    cp_roles roles = frame->may_be_freed ? 0 : cp_namer_roles(namer, &function);
    if (cp_has_role(roles, CP_METHOD_RESUMES_ASYNC) ||
        cp_has_role(roles, CP_METHOD_RUNS_CONTINUATION))
        function.flags |= CLRPEEK_FUNCTION_RESUMES;
    return function;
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
    if (!frame->may_be_freed || !namer->notes.gaps)
        cp_notes_merge_as_warnings(namer->warnings, &namer->notes);
    struct clrpeek_function function = function_of(namer, frame, &record);
    /* A profile's formats cannot mark a line as uncertain, so it has none. */
    if (record.line_problem && !namer->places->omits_lines) {
        cp_note_gap(namer->warnings, CP_LINES_MISSING, "lines of %s are left out: %s",
                    record.method, record.line_problem);
        return cp_places_find(namer->places, function, NULL, 0);
    }
    return cp_places_find(namer->places, function, record.file, record.line);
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
