/* CoreCLR's managed calls on arm64. A homogeneous aggregate, which is a struct of up to four floats
 * or vectors of one type, takes a float register for each. Other structs take up to two general
 * registers, and larger ones go by a pointer to a copy. Unlike in C, nothing is aligned to an even
 * register or to more than 8 bytes of stack. */
#include "arch/arm64_calls.h"

enum {
    GENERAL_STRUCT_MAX = 2 * CP_CALL_WORD,
    VECTOR_SIZE = 16,
};

/* What a homogeneous aggregate is made of. The size is 0 for any other value. */
struct member {
    uint32_t size;
    bool is_vector;
};

/* As EEClass::CheckForHFA in vm/class.cpp, which counts the members by the struct's size. */
static struct member member_of(const struct cp_passed_type *type)
{
    const struct member none = {0};
    if (cp_is_short_vector(type))
        return (struct member){type->size, true};
    if (type->kind == CP_PASSED_SCALAR)
        return (struct member){type->class_ == CP_WORD_FLOAT ? type->size : 0, false};

    struct member member = none;
    bool starts_with_field = false;
    for (uint32_t i = 0; i < type->field_count; i++) {
        const struct cp_passed_type *field = &type->fields[i];
        struct member next = member_of(field);
        if (!next.size || (i && (next.size != member.size || next.is_vector != member.is_vector)))
            return none;
        if (field->kind == CP_PASSED_SCALAR && field->offset % next.size)
            return none;
        member = next;
        starts_with_field |= field->offset == 0;
    }
    if (!starts_with_field || type->size % member.size)
        return none;
    return type->size / member.size <= CP_CALL_PARTS_MAX ? member : none;
}

static bool note_reference(void *context, const struct cp_passed_type *leaf, uint32_t offset)
{
    struct cp_call_shape *shape = context;
    if (leaf->size && (leaf->class_ == CP_WORD_OBJECT || leaf->class_ == CP_WORD_INTERIOR))
        shape->classes[offset / CP_CALL_WORD] = leaf->class_;
    return true;
}

static struct cp_call_shape classify_struct(const struct cp_passed_type *type,
                                            CP_UNUSED bool empty_struct_is_padding)
{
    struct member member = member_of(type);
    if (!member.size && type->size > GENERAL_STRUCT_MAX) {
        struct cp_call_shape pointer = cp_scalar_shape(CP_WORD_INTERIOR, CP_CALL_WORD);
        pointer.by_reference = true;
        return pointer;
    }
    struct cp_call_shape shape = {.size = type->size, .part_size = member.size ?: CP_CALL_WORD};
    shape.part_count = (type->size + shape.part_size - 1) / shape.part_size;
    for (uint32_t i = 0; i < shape.part_count; i++)
        shape.classes[i] = member.size ? CP_WORD_FLOAT : CP_WORD_INTEGER;
    if (!member.size)
        cp_visit_leaves(type, note_reference, &shape);
    return shape;
}

/* A float register is named for its width, as in instructions. */
static const char *register_name(enum cp_word_class class_, uint32_t index, uint32_t size)
{
    static const char *const general[] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8"};
    static const char *const singles[] = {"s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"};
    static const char *const doubles[] = {"d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7"};
    static const char *const vectors[] = {"q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7"};
    if (class_ != CP_WORD_FLOAT)
        return general[index];
    if (size == VECTOR_SIZE)
        return vectors[index];
    return size == sizeof(float) ? singles[index] : doubles[index];
}

const struct cp_call_convention cp_calls_arm64 = {
    .integer_registers = 8,
    .float_registers = 8,
    .preserves_floats = true, /* d8 to d15 */
    .has_result_buffer_register = true,
    .overflow_is_final = true,
    .register_struct_max = CP_CALL_PARTS_MAX * VECTOR_SIZE,
    .alignment_max = VECTOR_SIZE,
    .classify_struct = classify_struct,
    .argument_register = register_name,
    .result_register = register_name,
    .mono = &cp_mono_calls_arm64,
};
