#include "analysis/values/variables.h"

#include "symbols/generated_name.h"

enum {
    ITEMS_MAX = 16,
    CHARACTERS_MAX = 1000,
    HOLDERS_MAX = 16, /* closures and state machines in one frame */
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
    unsigned holders;
};

static cp_status add_variable(void *context, const struct cp_variable *found);

/* What the variable refers to, if the compiler made that to hold the user's variables. */
static const struct cp_shape *holder_in(struct cp_runtime *runtime,
                                        const struct cp_variable *variable, uint64_t *address)
{
    const struct cp_slot *slot = &variable->slot;
    struct cp_place place = variable->place;
    if (place.kind != CP_PLACE_MEMORY && place.kind != CP_PLACE_REGISTER)
        return NULL;
    *address = place.kind == CP_PLACE_MEMORY ? place.address : 0;
    if (slot->kind == CP_SLOT_REFERENCE || slot->target) {
        *address = place.kind == CP_PLACE_REGISTER
                       ? place.bits
                       : cp_datum_bits((struct cp_datum){runtime, place.address, NULL, slot});
        if (place.references_are_stale && !cp_range_contains(place.stack, *address))
            return NULL;
    }

    const struct cp_shape *shape = NULL;
    const struct cp_slot *inner = slot->target ? slot->target : slot;
    if (slot->kind == CP_SLOT_REFERENCE)
        shape = cp_object_at(runtime, *address).shape;
    else if (inner->kind != CP_SLOT_STRUCT || !*address ||
             runtime->backend->values->shape(runtime, inner->type, &shape, NULL))
        return NULL;
    if (!shape || (slot->kind == CP_SLOT_REFERENCE && shape->kind != CP_SHAPE_CLASS))
        return NULL;

    /* A state machine that is merely passed around, such as an enumerator, is an ordinary value. */
    enum cp_generated_kind kind = cp_generated_name_parse(cp_name_whole(shape->definition)).kind;
    bool is_own = variable->role == CLRPEEK_VARIABLE_THIS && !variable->name;
    bool is_compilers = is_own || !variable->name || strpbrk(variable->name, "<$");
    return (kind == CP_GENERATED_CLOSURE && is_compilers) ||
                   (kind == CP_GENERATED_STATE_MACHINE && is_own)
               ? shape
               : NULL;
}

/* An async method, an iterator or a lambda keeps variables in the fields of such a holder. */
static cp_status add_held(struct listing *listing, const struct cp_shape *shape,
                          struct cp_place place)
{
    struct cp_runtime *runtime = listing->reader->runtime;
    bool holds_arguments = cp_generated_name_parse(cp_name_whole(shape->definition)).kind ==
                           CP_GENERATED_STATE_MACHINE;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < shape->field_count && !status; i++) {
        const struct cp_field *field = &shape->fields[i];
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_append_field_name(&name, field->name);
        struct cp_variable held = {cp_text_keep(&name, runtime->arena), CLRPEEK_VARIABLE_LOCAL,
                                   CLRPEEK_NO_INDEX, field->slot, place};
        if (!held.name)
            return CLRPEEK_NO_MEMORY;
        held.place.address += field->offset;
        uint64_t unused;
        if (strcmp(held.name, "<>4__this") == 0 || strcmp(held.name, "$this") == 0)
            held.role = CLRPEEK_VARIABLE_THIS;
        else if (strpbrk(held.name, "<$") && !holder_in(runtime, &held, &unused))
            continue;
        else if (holds_arguments && field->name[0] != '<')
            held.role = CLRPEEK_VARIABLE_ARGUMENT;
        status = add_variable(listing, &held);
    }
    return status;
}

/* Once a lambda has captured an argument, the code uses the captured one alone. */
static bool replace_argument(struct listing *listing, struct clrpeek_variable *held)
{
    CP_FOR_EACH(each, &listing->variables) {
        if ((*each)->role != CLRPEEK_VARIABLE_LOCAL && (*each)->name &&
            strcmp((*each)->name, held->name) == 0) {
            held->role = (*each)->role;
            held->index = (*each)->index;
            *each = held;
            return true;
        }
    }
    return false;
}

static cp_status add_variable(void *context, const struct cp_variable *found)
{
    struct listing *listing = context;
    struct cp_runtime *runtime = listing->reader->runtime;
    struct cp_place inner = {.kind = CP_PLACE_MEMORY};
    const struct cp_shape *holder =
        listing->holders < HOLDERS_MAX ? holder_in(runtime, found, &inner.address) : NULL;
    if (holder) {
        listing->holders++;
        return add_held(listing, holder, found->slot.kind == CP_SLOT_STRUCT ? found->place : inner);
    }

    struct clrpeek_variable variable = {
        .role = found->role,
        .index = found->index,
        .name = found->role == CLRPEEK_VARIABLE_THIS ? "this" : found->name,
        .type = found->slot.type_name,
        .address = found->place.kind == CP_PLACE_MEMORY ? found->place.address : 0,
        .register_name = found->place.kind == CP_PLACE_REGISTER ? found->place.register_name : NULL,
        .value = cp_value_at(listing->reader, &found->slot, found->place),
    };
    struct clrpeek_variable *kept = cp_arena_copy(runtime->arena, &variable, sizeof(variable));
    if (kept && kept->index == CLRPEEK_NO_INDEX && replace_argument(listing, kept))
        return CLRPEEK_OK;
    return kept && cp_vector_push(&listing->variables, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

cp_status cp_variables_read(struct cp_value_reader *reader, const struct cp_frame *frame,
                            struct clrpeek_frame *record)
{
    struct cp_runtime *runtime = reader->runtime;
    const struct cp_value_ops *ops = runtime->backend->values;
    if (cp_value_reader_is_spent(reader))
        return reader->status;

    struct listing listing = {.reader = reader};
    struct clrpeek_error error;
    cp_status status = ops->frame_variables(runtime, frame, record, add_variable, &listing, &error);
    if (status && status != CLRPEEK_NO_MEMORY)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "some variables are missing: %s",
                    error.message);

    struct clrpeek_variables all = {.variable_count = listing.variables.count};
    if (status)
        all.problem = cp_arena_strdup(runtime->arena, error.message);
    all.variables = cp_arena_copy(runtime->arena, listing.variables.items,
                                  all.variable_count * sizeof(*all.variables));
    cp_vector_deinit(&listing.variables);
    record->variables = cp_arena_copy(runtime->arena, &all, sizeof(all));
    if (!reader->status && (status == CLRPEEK_NO_MEMORY || !all.variables || !record->variables))
        reader->status = cp_fail_no_memory(&reader->error);
    return reader->status;
}
