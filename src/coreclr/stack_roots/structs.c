#include "coreclr/stack_roots/structs.h"

#include "coreclr/types.h"
#include "coreclr/values/resolve.h"
#include "coreclr/values/shapes.h"

/* A struct of 8 MB would fill a thread's stack. */
enum {
    FIELD_MAX = 1024 * 1024
};

/* A descent through a struct's fields. */
struct descent {
    struct cp_clr *clr;
    size_t visited;
    struct clrpeek_error *error;
};

struct reference {
    uint32_t offset;
    enum cp_word_class class_;
};

typedef CP_VECTOR(struct reference) references;

enum cp_word_class cp_clr_scalar_class(enum cp_slot_kind kind)
{
    switch (kind) {
    case CP_SLOT_REFERENCE:
        return CP_WORD_OBJECT;
    case CP_SLOT_BYREF:
        return CP_WORD_INTERIOR;
    case CP_SLOT_FLOAT:
        return CP_WORD_FLOAT;
    case CP_SLOT_STRUCT:
    case CP_SLOT_UNKNOWN:
        return CP_WORD_PADDING;
    default:
        return CP_WORD_INTEGER;
    }
}

static bool is_vector(const struct cp_shape *shape)
{
    return strcmp(shape->name_space, "System.Runtime.Intrinsics") == 0
               ? cp_starts_with(shape->definition, "Vector")
               : strcmp(shape->name_space, "System.Numerics") == 0 &&
                     strcmp(shape->definition, "Vector`1") == 0;
}

/* A fixed buffer is a struct of a stated size whose one field stands for all its elements. */
static uint32_t repeats_of(const struct cp_shape *shape)
{
    if (shape->repeats)
        return shape->repeats;
    const struct cp_field *field = shape->fields;
    enum cp_word_class class_ = cp_clr_scalar_class(field->slot.kind);
    bool is_buffer = shape->field_count == 1 && !field->offset && field->slot.size &&
                     (class_ == CP_WORD_INTEGER || class_ == CP_WORD_FLOAT) &&
                     shape->element.size % field->slot.size == 0;
    return is_buffer ? shape->element.size / field->slot.size : 1;
}

static bool may_hold_references(struct cp_clr *clr, uint64_t handle)
{
    struct cp_clr_type *type;
    return cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK ||
           (type->flags & (CLR_TYPE_HAS_REFERENCES | CLR_TYPE_IS_BYREF_LIKE));
}

static cp_status enter(struct descent *descent, struct cp_slot slot, unsigned depth)
{
    if (depth > CP_NESTING_MAX || ++descent->visited > FIELD_MAX)
        return cp_fail(descent->error, CLRPEEK_LIMIT, "a struct has too many fields");
    if (cp_clr_scalar_class(slot.kind) == CP_WORD_PADDING && !slot.type)
        return cp_fail(descent->error, CLRPEEK_NOT_FOUND, "a struct's type is not loaded");
    return CLRPEEK_OK;
}

static bool is_vector_of_numbers(struct cp_clr *clr, const struct cp_shape *vector)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_type *type;
    if (cp_clr_type_get(clr, vector->type, &type, NULL) != CLRPEEK_OK || !type->argument_count)
        return false;
    struct cp_slot number =
        cp_clr_slot_of_handle(clr, layout_pointer_at(&reader, type->arguments, 0));
    return number.kind == CP_SLOT_SIGNED || number.kind == CP_SLOT_UNSIGNED ||
           number.kind == CP_SLOT_FLOAT || number.kind == CP_SLOT_POINTER;
}

static cp_status describe(struct descent *descent, struct cp_slot slot, unsigned depth,
                          struct cp_arena *arena, struct cp_passed_type *type)
{
    *type = (struct cp_passed_type){.class_ = cp_clr_scalar_class(slot.kind), .size = slot.size};
    cp_status status = enter(descent, slot, depth);
    if (status || type->class_ != CP_WORD_PADDING)
        return status;
    const struct cp_shape *shape;
    status = cp_clr_shape(&descent->clr->runtime, slot.type, &shape, descent->error);
    if (status)
        return status;
    type->kind = is_vector(shape) ? CP_PASSED_VECTOR : CP_PASSED_STRUCT;
    if (type->kind == CP_PASSED_VECTOR && is_vector_of_numbers(descent->clr, shape))
        type->class_ = CP_WORD_FLOAT;
    if (!shape->field_count || cp_is_short_vector(type))
        return CLRPEEK_OK;

    struct cp_passed_type *fields = cp_arena_new(arena, struct cp_passed_type, shape->field_count);
    if (!fields)
        return cp_fail_no_memory(descent->error);
    type->fields = fields;
    type->field_count = (uint32_t)shape->field_count;
    type->repeat_count = repeats_of(shape);
    for (size_t i = 0; i < shape->field_count && !status; i++) {
        status = describe(descent, shape->fields[i].slot, depth + 1, arena, &fields[i]);
        fields[i].offset = shape->fields[i].offset;
    }
    return status;
}

cp_status cp_clr_struct_passing(struct cp_clr *clr, struct cp_slot slot,
                                struct cp_call_shape *shape, struct clrpeek_error *error)
{
    const struct cp_call_convention *convention = cp_cpu_calls(clr->runtime.source->cpu);
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_passed_type type = {.kind = CP_PASSED_STRUCT, .size = slot.size};
    cp_status status = CLRPEEK_OK;
    if (slot.size <= convention->register_struct_max)
        status = describe(&(struct descent){.clr = clr, .error = error}, slot, 0, &arena, &type);
    if (!status)
        *shape = cp_call_classify(convention, &type, clr->layout.value[CLR_EmptyStructIsPadding]);
    return status;
}

static cp_status find_references(struct descent *descent, struct cp_slot slot, uint32_t offset,
                                 unsigned depth, references *found)
{
    cp_status status = enter(descent, slot, depth);
    if (status)
        return status;
    struct reference leaf = {offset, cp_clr_scalar_class(slot.kind)};
    if (leaf.class_ != CP_WORD_PADDING)
        return cp_vector_push(found, leaf) ? CLRPEEK_OK : cp_fail_no_memory(descent->error);
    if (!may_hold_references(descent->clr, slot.type))
        return CLRPEEK_OK;

    const struct cp_shape *shape;
    status = cp_clr_shape(&descent->clr->runtime, slot.type, &shape, descent->error);
    if (status || !shape->field_count)
        return status;
    uint32_t repeats = repeats_of(shape), stride = shape->element.size / repeats;
    for (uint32_t element = 0; element < repeats && !status; element++) {
        for (size_t i = 0; i < shape->field_count && !status; i++)
            status = find_references(descent, shape->fields[i].slot,
                                     offset + element * stride + shape->fields[i].offset, depth + 1,
                                     found);
    }
    return status;
}

void cp_clr_report_word(struct cp_clr_scan *scan, uint64_t address, enum cp_word_class class_)
{
    if (class_ == CP_WORD_OBJECT || class_ == CP_WORD_INTERIOR)
        cp_clr_report_slot(scan, address, class_ == CP_WORD_INTERIOR ? CLRPEEK_ROOT_INTERIOR : 0);
}

static int by_offset(const void *left, const void *right)
{
    const struct reference *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void cp_clr_report_struct(struct cp_clr_scan *scan, uint64_t type, uint64_t address)
{
    struct clrpeek_error error;
    references found = {0};
    if (find_references(&(struct descent){.clr = scan->clr, .error = &error},
                        (struct cp_slot){.kind = CP_SLOT_STRUCT, .type = type}, 0, 0, &found))
        cp_clr_scan_gap(scan, &error);

    /* In an explicit layout, several references may share a word. */
    cp_vector_sort(&found, by_offset);
    CP_FOR_EACH(leaf, &found) {
        if (leaf == found.items || leaf[-1].offset != leaf->offset)
            cp_clr_report_word(scan, address + leaf->offset, leaf->class_);
    }
    cp_vector_deinit(&found);
}
