#include "analysis/values/variables.h"

enum {
    ITEMS_MAX = 16,
    CHARACTERS_MAX = 1000,
};

struct cp_value_reader cp_variable_reader(struct cp_runtime *runtime)
{
    return (struct cp_value_reader){
        .runtime = runtime,
        .limits = {.max_items = ITEMS_MAX,
                   .max_nested_items = ITEMS_MAX,
                   .max_characters = CHARACTERS_MAX},
    };
}

struct listing {
    struct cp_value_reader *reader;
    CP_VECTOR(const struct clrpeek_variable *) variables;
};

static cp_status add_variable(void *context, const struct cp_variable *found)
{
    struct listing *listing = context;
    struct clrpeek_variable variable = {
        .role = found->role,
        .index = found->index,
        .name = found->role == CLRPEEK_VARIABLE_THIS ? "this" : found->name,
        .type = found->slot.type_name,
        .address = found->place.kind == CP_PLACE_MEMORY ? found->place.address : 0,
        .register_name = found->place.kind == CP_PLACE_REGISTER ? found->place.register_name : NULL,
        .value = cp_value_at(listing->reader, &found->slot, found->place),
    };
    const struct clrpeek_variable *kept =
        cp_arena_copy(listing->reader->runtime->arena, &variable, sizeof(variable));
    return kept && cp_vector_push(&listing->variables, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

cp_status cp_variables_read(struct cp_value_reader *reader, const struct cp_frame *frame,
                            struct clrpeek_frame *record)
{
    struct cp_runtime *runtime = reader->runtime;
    const struct cp_value_ops *ops = runtime->backend->values;
    if (!ops || !ops->frame_variables || cp_value_reader_is_spent(reader))
        return reader->status;

    struct listing listing = {.reader = reader};
    struct clrpeek_error error;
    cp_status status = ops->frame_variables(runtime, frame, record, add_variable, &listing, &error);
    if (status && status != CLRPEEK_NO_MEMORY)
        cp_note_gap(runtime->notes, "some variables are missing: %s", error.message);

    struct clrpeek_variables all = {.variable_count = listing.variables.count};
    all.variables = cp_arena_copy(runtime->arena, listing.variables.items,
                                  all.variable_count * sizeof(*all.variables));
    cp_vector_deinit(&listing.variables);
    record->variables = cp_arena_copy(runtime->arena, &all, sizeof(all));
    if (!reader->status && (status == CLRPEEK_NO_MEMORY || !all.variables || !record->variables))
        reader->status = cp_fail_no_memory(&reader->error);
    return reader->status;
}
