#include "coreclr/stack_roots/structs.h"

#include "coreclr/types.h"
#include "coreclr/values/shapes.h"

/* A struct of 8 MB would fill a thread's stack. */
enum {
    FIELD_MAX = 1024 * 1024
};

struct flattener {
    struct cp_clr *clr;
    bool references_only;
    size_t visited;
    CP_VECTOR(struct cp_sysv_field) leaves;
    struct clrpeek_error *error;
};

enum cp_sysv_class cp_clr_scalar_class(enum cp_slot_kind kind)
{
    switch (kind) {
    case CP_SLOT_REFERENCE:
        return CP_SYSV_OBJECT;
    case CP_SLOT_BYREF:
        return CP_SYSV_INTERIOR;
    case CP_SLOT_FLOAT:
        return CP_SYSV_SSE;
    case CP_SLOT_STRUCT:
    case CP_SLOT_UNKNOWN:
        return CP_SYSV_PADDING;
    default:
        return CP_SYSV_INTEGER;
    }
}

static cp_status add_leaf(struct flattener *flattener, struct cp_sysv_field leaf)
{
    return cp_vector_push(&flattener->leaves, leaf) ? CLRPEEK_OK
                                                    : cp_fail_no_memory(flattener->error);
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
    enum cp_sysv_class class_ = cp_clr_scalar_class(field->slot.kind);
    bool is_buffer = shape->field_count == 1 && !field->offset && field->slot.size &&
                     (class_ == CP_SYSV_INTEGER || class_ == CP_SYSV_SSE) &&
                     shape->element.size % field->slot.size == 0;
    return is_buffer ? shape->element.size / field->slot.size : 1;
}

static bool may_hold_references(struct cp_clr *clr, uint64_t handle)
{
    struct cp_clr_type *type;
    return cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK ||
           (type->flags & (CLR_TYPE_HAS_REFERENCES | CLR_TYPE_IS_BYREF_LIKE));
}

static cp_status flatten(struct flattener *flattener, struct cp_slot slot, uint32_t offset,
                         unsigned depth)
{
    if (depth > CP_NESTING_MAX || ++flattener->visited > FIELD_MAX)
        return cp_fail(flattener->error, CLRPEEK_LIMIT, "a struct has too many fields");
    enum cp_sysv_class class_ = cp_clr_scalar_class(slot.kind);
    if (class_ != CP_SYSV_PADDING)
        return add_leaf(flattener,
                        (struct cp_sysv_field){CP_SYSV_FIELD_SCALAR, offset, slot.size, class_});
    if (!slot.type)
        return cp_fail(flattener->error, CLRPEEK_NOT_FOUND, "a struct's type is not loaded");
    if (flattener->references_only && !may_hold_references(flattener->clr, slot.type))
        return CLRPEEK_OK;

    const struct cp_shape *shape;
    cp_status status = cp_clr_shape(&flattener->clr->runtime, slot.type, &shape, flattener->error);
    if (status)
        return status;
    if (is_vector(shape) || !shape->field_count)
        return add_leaf(flattener, (struct cp_sysv_field){
                                       .kind = shape->field_count ? CP_SYSV_FIELD_VECTOR
                                                                  : CP_SYSV_FIELD_EMPTY_STRUCT,
                                       .offset = offset,
                                   });
    uint32_t repeats = repeats_of(shape), stride = shape->element.size / repeats;
    for (uint32_t element = 0; element < repeats && !status; element++) {
        for (size_t i = 0; i < shape->field_count && !status; i++)
            status = flatten(flattener, shape->fields[i].slot,
                             offset + element * stride + shape->fields[i].offset, depth + 1);
    }
    return status;
}

cp_status cp_clr_struct_passing(struct cp_clr *clr, struct cp_slot slot,
                                struct cp_sysv_shape *shape, struct clrpeek_error *error)
{
    struct flattener flattener = {.clr = clr, .error = error};
    bool is_small = slot.size <= CP_SYSV_EIGHTBYTES_MAX * CP_SYSV_EIGHTBYTE;
    cp_status status = is_small ? flatten(&flattener, slot, 0, 0) : CLRPEEK_OK;
    if (!status)
        *shape = cp_sysv_classify_struct(slot.size, flattener.leaves.items, flattener.leaves.count,
                                         clr->layout.value[CLR_EmptyStructIsPadding]);
    cp_vector_deinit(&flattener.leaves);
    return status;
}

void cp_clr_report_word(struct cp_clr_scan *scan, uint64_t address, enum cp_sysv_class class_)
{
    if (class_ == CP_SYSV_OBJECT || class_ == CP_SYSV_INTERIOR)
        cp_clr_report_slot(scan, address, class_ == CP_SYSV_INTERIOR ? CLRPEEK_ROOT_INTERIOR : 0);
}

static int by_offset(const void *left, const void *right)
{
    const struct cp_sysv_field *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void cp_clr_report_struct(struct cp_clr_scan *scan, uint64_t type, uint64_t address)
{
    struct clrpeek_error error;
    struct flattener flattener = {.clr = scan->clr, .references_only = true, .error = &error};
    if (flatten(&flattener, (struct cp_slot){.kind = CP_SLOT_STRUCT, .type = type}, 0, 0))
        cp_clr_scan_gap(scan, &error);

    /* In an explicit layout, several references may share a word. */
    cp_vector_sort(&flattener.leaves, by_offset);
    CP_FOR_EACH(leaf, &flattener.leaves) {
        if (leaf == flattener.leaves.items || leaf[-1].offset != leaf->offset)
            cp_clr_report_word(scan, address + leaf->offset, leaf->class_);
    }
    cp_vector_deinit(&flattener.leaves);
}
