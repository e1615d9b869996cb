#include "runtime/class_library.h"

#include "format/metadata.h"
#include "runtime/cache.h"
#include "runtime/modules.h"

struct cp_class_library {
    struct cp_runtime *runtime;
    struct cp_once choosing;
    const struct cp_metadata *core; /* NULL if there are no rows */
    struct cp_classlib table;
};

static void forget(void *state)
{
    const struct cp_class_library *library = state;
    library->runtime->class_library = NULL;
}

static cp_status choose_by_first(void *context, const struct cp_loaded_module *module)
{
    struct cp_class_library *library = context;
    struct cp_runtime *runtime = library->runtime;
    if (!module->image)
        return CLRPEEK_CANCELLED;
    const struct cp_metadata *core = cp_assembly_metadata(module->image->assembly);
    const char *name = cp_metadata_assembly_name(core) ?: "";
    unsigned major = cp_metadata_cell(core, CP_COLUMN_ASSEMBLY_MAJOR, 1);
    cp_status status = cp_classlib_for(name, major, runtime->arena, &library->table);
    if (status == CLRPEEK_UNSUPPORTED)
        cp_note_gap(runtime->notes, CP_FIELD_MISSING,
                    "the class library %s %u is unknown, so its private fields are not read", name,
                    major);
    library->core = status ? NULL : core;
    return CLRPEEK_CANCELLED;
}

static const struct cp_class_library *class_library_of(struct cp_runtime *runtime)
{
    static const struct cp_class_library none;
    if (runtime->class_library && cp_cache_is_done(runtime, &runtime->class_library->choosing))
        return runtime->class_library;
    struct cp_class_library *library = cp_runtime_new_state(runtime, sizeof(*library), forget);
    if (!library)
        return &none;
    library->runtime = runtime;
    runtime->class_library = library;
    CP_CACHE_ONCE(runtime, &library->choosing);
    struct clrpeek_error error;
    cp_status status =
        runtime->backend->modules->list_modules(runtime, choose_by_first, library, &error);
    if (status && status != CLRPEEK_CANCELLED)
        cp_note_failure(runtime->notes, CP_FIELD_MISSING, &error);
    return library;
}

const struct cp_classlib *cp_classlib_of(struct cp_runtime *runtime)
{
    return &class_library_of(runtime)->table;
}

static void note_missing(void *context, const struct cp_classlib_row *row)
{
    cp_note_gap(context, CP_FIELD_MISSING, "the %s %.*s was not found in the class library",
                row->kind == CP_ROW_TYPE ? "type" : "method", (int)strcspn(row->names, "(*"),
                row->names);
}

void cp_class_library_check(struct cp_runtime *runtime)
{
    const struct cp_class_library *library = class_library_of(runtime);
    if (library->core &&
        !cp_classlib_find_missing(&library->table, library->core, note_missing, runtime->notes))
        cp_note_gap(runtime->notes, CP_FIELD_MISSING, "memory ran out to check the class library");
}

void cp_class_library_keep_if_sound(struct cp_runtime *runtime)
{
    const struct cp_class_library *library = runtime->class_library;
    if (library && (library->choosing.notes || !library->core))
        runtime->class_library = NULL;
}
