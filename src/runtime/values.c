#include "runtime/values.h"

#include <inttypes.h>

#include "format/metadata.h"
#include "format/signature.h"

struct cp_slot cp_slot_of_element(unsigned element)
{
    static const struct {
        uint8_t kind, size;
    } slots[] = {
        [CP_ELEMENT_BOOLEAN] = {CP_SLOT_BOOLEAN, 1},
        [CP_ELEMENT_CHAR] = {CP_SLOT_CHARACTER, 2},
        [CP_ELEMENT_I1] = {CP_SLOT_SIGNED, 1},
        [CP_ELEMENT_U1] = {CP_SLOT_UNSIGNED, 1},
        [CP_ELEMENT_I2] = {CP_SLOT_SIGNED, 2},
        [CP_ELEMENT_U2] = {CP_SLOT_UNSIGNED, 2},
        [CP_ELEMENT_I4] = {CP_SLOT_SIGNED, 4},
        [CP_ELEMENT_U4] = {CP_SLOT_UNSIGNED, 4},
        [CP_ELEMENT_I8] = {CP_SLOT_SIGNED, 8},
        [CP_ELEMENT_U8] = {CP_SLOT_UNSIGNED, 8},
        [CP_ELEMENT_R4] = {CP_SLOT_FLOAT, 4},
        [CP_ELEMENT_R8] = {CP_SLOT_FLOAT, 8},
        [CP_ELEMENT_I] = {CP_SLOT_POINTER, CP_POINTER_SIZE},
        [CP_ELEMENT_U] = {CP_SLOT_POINTER, CP_POINTER_SIZE},
        [CP_ELEMENT_PTR] = {CP_SLOT_POINTER, CP_POINTER_SIZE},
        [CP_ELEMENT_FNPTR] = {CP_SLOT_POINTER, CP_POINTER_SIZE},
        [CP_ELEMENT_BYREF] = {CP_SLOT_BYREF, CP_POINTER_SIZE},
        [CP_ELEMENT_STRING] = {CP_SLOT_REFERENCE, CP_POINTER_SIZE},
        [CP_ELEMENT_CLASS] = {CP_SLOT_REFERENCE, CP_POINTER_SIZE},
        [CP_ELEMENT_OBJECT] = {CP_SLOT_REFERENCE, CP_POINTER_SIZE},
        [CP_ELEMENT_ARRAY] = {CP_SLOT_REFERENCE, CP_POINTER_SIZE},
        [CP_ELEMENT_SZARRAY] = {CP_SLOT_REFERENCE, CP_POINTER_SIZE},
    };
    if (element >= CP_COUNT_OF(slots))
        return (struct cp_slot){0};
    return (struct cp_slot){.kind = slots[element].kind, .size = slots[element].size};
}

bool cp_shape_add_enumerators(struct cp_shape *shape, const struct cp_metadata *metadata,
                              uint32_t token, struct cp_arena *arena)
{
    struct cp_rows fields = cp_metadata_type_fields(metadata, token);
    struct cp_enumerator *found = cp_arena_new(arena, struct cp_enumerator, fields.count);
    if (!found)
        return false;
    shape->is_enum = true;
    shape->is_flags = cp_metadata_find_attribute(metadata, token, "System", "FlagsAttribute").data;
    shape->enumerators = found;
    shape->enumerator_count = 0;
    for (uint32_t i = 0; i < fields.count; i++) {
        uint32_t field = cp_rows_token(&fields, i);
        struct cp_rows constants = cp_metadata_find(metadata, CP_COLUMN_CONSTANT_PARENT, field);
        if (!constants.count)
            continue;
        struct cp_span bytes = cp_metadata_cell_blob(metadata, CP_COLUMN_CONSTANT_VALUE,
                                                     cp_token_row(cp_rows_token(&constants, 0)));
        struct cp_cursor cursor = cp_cursor_at(bytes, 0);
        uint64_t value = cp_cursor_uint(&cursor, cp_min(bytes.size, sizeof(value)));
        if (!cursor.failed)
            found[shape->enumerator_count++] =
                (struct cp_enumerator){cp_metadata_field_name(metadata, field), value};
    }
    return true;
}

struct cp_field *cp_shape_inherit_fields(const struct cp_shape *base, size_t declared,
                                         struct cp_arena *arena)
{
    size_t inherited = base ? base->field_count : 0;
    struct cp_field *fields = cp_arena_new(arena, struct cp_field, inherited + declared);
    for (size_t i = 0; fields && i < inherited; i++) {
        fields[i] = base->fields[i];
        if (!fields[i].declared_by)
            fields[i].declared_by = base->name;
    }
    return fields;
}

static void add_id(uint64_t *set, unsigned id)
{
    set[id / 64] |= UINT64_C(1) << id % 64;
}

/* A class's own field hides one of the same name that it inherits. */
static struct cp_field *field_for(const struct cp_classlib_row *row, struct cp_field *fields,
                                  size_t count)
{
    while (count-- > 0) {
        if (cp_classlib_row_matches(row, fields[count].name))
            return &fields[count];
    }
    return NULL;
}

static void find_fields(const struct cp_classlib *library, enum cp_type_id type,
                        struct cp_shape *shape, struct cp_field *fields)
{
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind != CP_ROW_FIELD || row->owner != type)
            continue;
        struct cp_field *field = field_for(row, fields, shape->field_count);
        if (field)
            field->id = row->id;
        else if (!row->is_optional)
            add_id(shape->missing_fields, row->id);
    }
}

/* These names are the compilers', for C#, of mcs, and for Visual Basic, and no library's. */
static void find_machine_fields(struct cp_shape *shape, const struct cp_field *fields)
{
    const struct cp_field *state = NULL, *builder = NULL;
    for (size_t i = 0; i < shape->field_count; i++) {
        const char *name = fields[i].name;
        if (strcmp(name, "<>1__state") == 0 || strcmp(name, "$PC") == 0 ||
            strcmp(name, "$State") == 0)
            state = &fields[i];
        else if (strcmp(name, "<>t__builder") == 0 || strcmp(name, "$builder") == 0 ||
                 strcmp(name, "$Builder") == 0)
            builder = &fields[i];
    }
    shape->async_state = builder ? state : NULL;
    shape->async_builder = state ? builder : NULL;
}

void cp_shape_classify(struct cp_runtime *runtime, struct cp_shape *shape,
                       const struct cp_shape *base, struct cp_field *fields)
{
    if (base) {
        memcpy(shape->known_types, base->known_types, sizeof(shape->known_types));
        memcpy(shape->missing_fields, base->missing_fields, sizeof(shape->missing_fields));
    }
    find_machine_fields(shape, fields);
    const struct cp_classlib *library = cp_classlib_of(runtime);
    uint64_t stem = cp_classlib_stem(shape->name);
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind != CP_ROW_TYPE || (row->stem && row->stem != stem) ||
            cp_id_set_has(shape->known_types, row->id) ||
            !cp_classlib_row_matches(row, shape->name))
            continue;
        add_id(shape->known_types, row->id);
        find_fields(library, row->id, shape, fields);
    }
}

void cp_shape_find_repeats(struct cp_shape *shape, const struct cp_metadata *metadata,
                           uint32_t token)
{
    if (shape->kind != CP_SHAPE_STRUCT || shape->field_count != 1 || !shape->fields[0].slot.size)
        return;
    const char *space = CP_COMPILER_SERVICES;
    if (cp_metadata_find_attribute(metadata, token, space, "InlineArrayAttribute").data ||
        strcmp(shape->fields[0].name, "FixedElementField") == 0)
        shape->repeats = shape->element.size / shape->fields[0].slot.size;
}

void cp_append_field_name(struct cp_text *text, const char *name)
{
    /* A property, a member of an anonymous type, a primary constructor's parameter, and a local
     * that Roslyn or mcs moved into a state machine. */
    static const char *const endings[] = {">k__BackingField", ">i__Field", ">P", ">5__", ">__"};
    const char *end = name[0] == '<' && !strchr(">0123456789", name[1]) ? strrchr(name, '>') : NULL;
    for (size_t i = 0; end && i < CP_COUNT_OF(endings); i++) {
        if (cp_starts_with(end, endings[i])) {
            cp_text_append_bytes(text, name + 1, (size_t)(end - name - 1));
            return;
        }
    }
    /* F# ends a property's field with an at sign. */
    size_t length = strlen(name);
    cp_text_append_bytes(text, name, length - (length > 1 && name[length - 1] == '@'));
}

/* Where an explicit layout overlaps fields, a reference is the one that a path goes through. */
static const struct cp_field *field_at(const struct cp_shape *shape, uint64_t offset)
{
    const struct cp_field *best = NULL;
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct cp_field *field = &shape->fields[i];
        if (field->offset == offset && field->slot.kind == CP_SLOT_REFERENCE)
            return field;
        bool may_hold = field->offset <= offset &&
                        (!field->slot.size || offset - field->offset < field->slot.size);
        if (may_hold && (!best || field->offset > best->offset))
            best = field;
    }
    return best;
}

/* Appends one step of a path, and makes `*offset` count from the slot that it gives. */
static const struct cp_slot *step_into(struct cp_text *text, bool is_first,
                                       const struct cp_shape *shape, uint64_t *offset)
{
    if (shape->kind == CP_SHAPE_ARRAY || (shape->repeats && shape->field_count)) {
        const struct cp_slot *item = shape->repeats ? &shape->fields[0].slot : &shape->element;
        if (!item->size)
            return NULL;
        cp_text_printf(text, "[%" PRIu64 "]", *offset / item->size);
        *offset %= item->size;
        return item;
    }
    const struct cp_field *field = field_at(shape, *offset);
    if (!field)
        return NULL;
    cp_text_append(text, is_first ? "" : ".");
    cp_append_field_name(text, field->name);
    *offset -= field->offset;
    return &field->slot;
}

bool cp_append_slot_name(struct cp_text *text, struct cp_runtime *runtime, uint64_t type,
                         uint64_t offset)
{
    const struct cp_value_ops *ops = runtime->backend->values;
    const struct cp_shape *shape;
    if (ops->shape(runtime, type, &shape, NULL) != CLRPEEK_OK)
        return false;
    if (shape->kind != CP_SHAPE_CLASS) {
        if (offset < shape->data_offset)
            return false;
        offset -= shape->data_offset;
    }
    for (unsigned depth = 0; depth < CP_NESTING_MAX; depth++) {
        const struct cp_slot *slot = step_into(text, depth == 0, shape, &offset);
        if (!slot)
            return depth > 0;
        if (slot->kind != CP_SLOT_STRUCT || ops->shape(runtime, slot->type, &shape, NULL))
            break;
    }
    return true;
}
