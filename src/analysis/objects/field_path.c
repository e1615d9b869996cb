#include "analysis/objects/field_path.h"

#include <inttypes.h>

#include "analysis/values/reader.h"
#include "runtime/heap_later.h"

static const char LENGTH[] = "Length";
/* The one field of any enum, by ECMA-335 I.8.5.2. Mono's shapes do not list it. */
static const char ENUM_NUMBER[] = "value__";

/* What a step means in one type. */
struct meaning {
    enum {
        MEANS_NOTHING,
        MEANS_FIELD,
        MEANS_LENGTH,
        MEANS_ELEMENT,
    } kind;
    struct cp_field field;
    struct clrpeek_field_names present; /* if it means nothing */
};

cp_status cp_field_path_init(struct cp_field_path *path, struct cp_runtime *runtime,
                             const char *text, struct clrpeek_error *error)
{
    bool has_window = cp_window_open(&path->window, runtime);
    cp_window_put_aside(&path->window);
    if (!has_window)
        return cp_fail_no_memory(error);
    return cp_path_parse(text, &path->arena, &path->steps, error);
}

void cp_field_path_deinit(struct cp_field_path *path)
{
    CP_FOR_EACH(step, &path->steps)
        cp_map_deinit(&step->meanings);
    cp_vector_deinit(&path->steps);
    cp_arena_deinit(&path->arena);
    cp_window_use(&path->window);
    cp_window_close(&path->window);
}

/* ---- Names ---- */

static bool has_elements(const struct cp_shape *shape)
{
    return shape->kind == CP_SHAPE_ARRAY || shape->kind == CP_SHAPE_STRING || shape->repeats;
}

static bool list_names(const struct cp_shape *shape, struct cp_arena *arena,
                       struct clrpeek_field_names *list)
{
    const char **names = cp_arena_new(arena, const char *, shape->field_count + 1);
    if (!names)
        return false;
    *list = (struct clrpeek_field_names){.type = shape->name, .names = names};
    if (has_elements(shape) || shape->is_enum) {
        names[list->name_count++] = shape->is_enum ? ENUM_NUMBER : LENGTH;
        return true;
    }
    for (size_t i = 0; i < shape->field_count; i++) {
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_append_field_name(&name, shape->fields[i].name);
        if (!(names[list->name_count++] = cp_text_keep(&name, arena)))
            return false;
    }
    return true;
}

cp_status cp_fields_list(struct cp_runtime *runtime, uint64_t type,
                         struct clrpeek_field_names *names, struct clrpeek_error *error)
{
    const struct cp_shape *shape;
    cp_status status = runtime->backend->values->shape(runtime, type, &shape, error);
    return status || list_names(shape, runtime->arena, names) ? status : cp_fail_no_memory(error);
}

static struct meaning find_meaning(const struct cp_path_step *step, const struct cp_shape *shape)
{
    if (has_elements(shape) && step->is_index)
        return (struct meaning){.kind = MEANS_ELEMENT};
    if (has_elements(shape))
        return (struct meaning){.kind =
                                    strcmp(step->name, LENGTH) == 0 ? MEANS_LENGTH : MEANS_NOTHING};
    if (shape->is_enum && strcmp(step->name, ENUM_NUMBER) == 0) {
        struct cp_slot number = {.kind = shape->element.kind, .size = shape->element.size};
        return (struct meaning){MEANS_FIELD, .field.slot = number};
    }
    const struct cp_field *field = cp_shape_field_written(shape, step->name);
    return field ? (struct meaning){MEANS_FIELD, .field = *field} : (struct meaning){0};
}

/* NULL when memory runs out. */
static const struct meaning *meaning_of(struct cp_field_path *path, struct cp_path_step *step,
                                        const struct cp_shape *shape)
{
    struct meaning *meaning = cp_map_get(&step->meanings, (uintptr_t)shape);
    if (meaning || !(meaning = cp_arena_new(&path->arena, struct meaning, 1)))
        return meaning;
    *meaning = find_meaning(step, shape);
    if (meaning->kind == MEANS_NOTHING && !list_names(shape, &path->arena, &meaning->present))
        return NULL;
    return cp_map_put(&step->meanings, (uintptr_t)shape, meaning) ? meaning : NULL;
}

/* ---- Reading ---- */

/* One reading. It is over once `result` has a value or a missing step, or `status` is set. */
struct walk {
    struct cp_field_path *path;
    struct cp_runtime *runtime;
    struct clrpeek_field *result;
    cp_status status;
    struct clrpeek_error *error;
};

static bool is_over(const struct walk *walk)
{
    return walk->status || walk->result->value || walk->result->missing;
}

static void end_with(struct walk *walk, struct clrpeek_value value)
{
    walk->path->plain = value;
    walk->result->value = &walk->path->plain;
}

static void end_null(struct walk *walk)
{
    end_with(walk, (struct clrpeek_value){.kind = CLRPEEK_VALUE_NULL});
}

static void end_unreadable(struct walk *walk)
{
    cp_note_gap(walk->runtime->notes, CP_VALUES_MISSING, "some values cannot be read");
    end_with(walk, (struct clrpeek_value){.kind = CLRPEEK_VALUE_UNREADABLE,
                                          .text = "it, or an object on the way, cannot be read"});
}

static bool read_number(struct walk *walk, uint64_t address, size_t size, uint64_t *bits)
{
    struct cp_reader reader = cp_reader_over(cp_object_memory(walk->runtime));
    *bits = cp_read_uint(&reader, address, size);
    if (reader.status)
        end_unreadable(walk);
    return !reader.status;
}

/* Where the fields or elements of a value are, and its shape. */
struct holder {
    const struct cp_shape *shape; /* NULL for a number, and once the walk is over */
    uint64_t address;             /* of the object; of a struct, even in a box, its contents */
};

static struct holder enter_object(struct walk *walk, uint64_t address)
{
    const struct cp_shape *shape = cp_object_at(walk->runtime, address).shape;
    if (!address)
        end_null(walk);
    else if (!shape)
        end_unreadable(walk);
    bool is_box = shape && shape->kind == CP_SHAPE_STRUCT;
    return (struct holder){shape, address + (is_box ? shape->data_offset : 0)};
}

static struct holder enter(struct walk *walk, struct cp_datum datum)
{
    const struct cp_slot *slot = datum.slot;
    uint64_t object = datum.address;
    if (!slot || slot->kind == CP_SLOT_REFERENCE) {
        bool is_read = !slot || read_number(walk, datum.address, CP_POINTER_SIZE, &object);
        return is_read ? enter_object(walk, object) : (struct holder){0};
    }
    /* An enum has a type too, whose one field is its number. */
    struct holder holder = {.address = datum.address};
    bool may_have_fields = slot->kind == CP_SLOT_STRUCT || slot->kind == CP_SLOT_UNKNOWN;
    if (!slot->type ||
        walk->runtime->backend->values->shape(walk->runtime, slot->type, &holder.shape, NULL))
        holder.shape = NULL;
    if (!holder.shape && may_have_fields)
        end_unreadable(walk);
    return holder;
}

static struct cp_datum member(struct walk *walk, uint64_t address, const struct cp_slot *slot)
{
    return (struct cp_datum){walk->runtime, address, NULL, slot};
}

/* A Nullable stands for its value, as it does in a box. */
static struct holder enter_nullable(struct walk *walk, struct holder nullable)
{
    const struct cp_field *fields = nullable.shape->fields;
    bool flag_is_first = fields[0].offset < fields[1].offset;
    const struct cp_field *flag = &fields[!flag_is_first], *value = &fields[flag_is_first];
    uint64_t has_value;
    if (read_number(walk, nullable.address + flag->offset, 1, &has_value) && !has_value)
        end_null(walk);
    if (is_over(walk))
        return (struct holder){0};
    return enter(walk, member(walk, nullable.address + value->offset, &value->slot));
}

static struct cp_datum take_element(struct walk *walk, struct holder holder,
                                    const struct cp_path_step *step)
{
    const struct cp_shape *shape = holder.shape;
    uint64_t length = shape->repeats;
    if (!length &&
        !read_number(walk, holder.address + shape->length_offset, sizeof(uint32_t), &length))
        return (struct cp_datum){0};
    if (!step->is_index)
        end_with(walk, (struct clrpeek_value){
                           .kind = CLRPEEK_VALUE_SIGNED, .type = "int", .bits = length});
    else if (step->index >= length)
        end_null(walk);
    const struct cp_slot *slot = shape->repeats ? &shape->fields[0].slot : &shape->element;
    uint64_t first = holder.address + (shape->repeats ? 0 : shape->data_offset);
    return member(walk, first + step->index * slot->size, slot);
}

static struct cp_datum take_step(struct walk *walk, struct cp_datum from, struct cp_path_step *step)
{
    static const struct clrpeek_field_names NUMBER = {.type = "a number"};
    struct holder holder = enter(walk, from);
    if (holder.shape && cp_shape_is_nullable(holder.shape) &&
        !cp_shape_field_written(holder.shape, step->name))
        holder = enter_nullable(walk, holder);
    if (is_over(walk))
        return from;

    const struct meaning *meaning =
        holder.shape ? meaning_of(walk->path, step, holder.shape) : NULL;
    if (holder.shape && !meaning) {
        walk->status = cp_fail_no_memory(walk->error);
    } else if (meaning && meaning->kind == MEANS_FIELD) {
        return member(walk, holder.address + meaning->field.offset, &meaning->field.slot);
    } else if (meaning && meaning->kind != MEANS_NOTHING) {
        return take_element(walk, holder, step);
    } else {
        walk->result->missing = step->name;
        walk->result->steps_before = (uint64_t)(step - walk->path->steps.items);
        walk->result->present = meaning ? &meaning->present : &NUMBER;
    }
    return from;
}

static void read_value(struct walk *walk, struct cp_datum datum)
{
    CP_CLEANUP(cp_value_reader_deinit)
    struct cp_value_reader reader = {
        .runtime = walk->runtime,
        .limits = {.max_items = 1,
                   .max_nested_items = 1,
                   .max_characters = CLRPEEK_SHOW_CHARACTERS_MAX},
    };
    walk->result->value =
        datum.slot ? cp_value_of_datum(&reader, datum) : cp_value_of_object(&reader, datum.address);
    walk->status = reader.status;
    if (reader.status && walk->error)
        *walk->error = reader.error;
}

/* A plain integer is what a filter most often wants, and takes no reader of values. */
static void finish(struct walk *walk, struct cp_datum datum)
{
    const struct cp_slot *slot = datum.slot;
    uint64_t bits;
    if (!slot || !cp_slot_is_plain_integer(slot))
        read_value(walk, datum);
    else if (read_number(walk, datum.address, slot->size, &bits))
        end_with(walk, (struct clrpeek_value){
                           .kind = slot->kind == CP_SLOT_SIGNED ? CLRPEEK_VALUE_SIGNED
                                                                : CLRPEEK_VALUE_UNSIGNED,
                           .type = slot->type_name,
                           .bits = cp_slot_extend(slot, bits),
                       });
}

cp_status cp_field_path_read(struct cp_field_path *path, struct cp_heap *heap, uint64_t object,
                             struct clrpeek_field *field, struct clrpeek_error *error)
{
    cp_status status = cp_heap_require_readable(heap, error);
    if (status)
        return status;
    const struct cp_heap_range *range = cp_heap_range_at(heap, object);
    if (!range && !heap->lacks_ranges)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "0x%" PRIx64 " is not in the managed heap",
                       object);

    cp_window_use(&path->window);
    if (range)
        cp_window_follow(&path->window, object, range->range.end);
    *field = (struct clrpeek_field){0};
    struct walk walk = {path, heap->runtime, field, .error = error};
    /* With neither a shape nor a slot, it is the object at its address. */
    struct cp_datum datum = {.runtime = heap->runtime, .address = object};
    for (size_t i = 0; i < path->steps.count && !is_over(&walk); i++)
        datum = take_step(&walk, datum, &path->steps.items[i]);
    if (!is_over(&walk))
        finish(&walk, datum);
    cp_window_put_aside(&path->window);
    return walk.status;
}
