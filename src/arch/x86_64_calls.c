/* CoreCLR's managed calls on System V x86-64. They depart from the C convention in places: stack
 * arguments are aligned to 8 bytes only, and vectors go on the stack. The classes of a struct's
 * eightbytes mirror MethodTable::ClassifyEightBytes. */
#include "arch/x86_64_calls.h"

enum {
    REGISTER_STRUCT_MAX = 2 * CP_CALL_WORD
};

struct classifier {
    struct cp_call_shape shape;
    bool empty_struct_is_padding;
    uint32_t last_offset;
    enum cp_word_class last_class; /* of the scalars at that offset */
};

static enum cp_word_class merge(enum cp_word_class a, enum cp_word_class b)
{
    return a > b ? a : b;
}

/* False if the leaf sends the struct to memory. */
static bool add_leaf(void *context, const struct cp_passed_type *leaf, uint32_t offset)
{
    struct classifier *classifier = context;
    if (offset > classifier->last_offset) {
        classifier->last_offset = offset;
        classifier->last_class = CP_WORD_PADDING;
    }
    if (leaf->kind != CP_PASSED_SCALAR)
        return leaf->kind == CP_PASSED_STRUCT && classifier->empty_struct_is_padding;
    if (!leaf->size || offset % leaf->size)
        return false;
    enum cp_word_class *class_ = &classifier->shape.classes[offset / CP_CALL_WORD];
    *class_ = merge(*class_, leaf->class_);
    if (offset == classifier->last_offset)
        classifier->last_class = merge(classifier->last_class, leaf->class_);
    return true;
}

static struct cp_call_shape classify_struct(const struct cp_passed_type *type,
                                            bool empty_struct_is_padding)
{
    struct classifier classifier = {.empty_struct_is_padding = empty_struct_is_padding};
    if (!type->size || type->size > REGISTER_STRUCT_MAX ||
        !cp_visit_leaves(type, add_leaf, &classifier))
        return (struct cp_call_shape){.size = type->size};

    struct cp_call_shape shape = classifier.shape;
    shape.size = type->size;
    shape.part_count = (type->size + CP_CALL_WORD - 1) / CP_CALL_WORD;
    shape.part_size = CP_CALL_WORD;
    /* Whatever follows the last field is of that field's class. */
    enum cp_word_class *tail = &shape.classes[shape.part_count - 1];
    *tail = merge(*tail, classifier.last_class);
    for (uint32_t i = 0; i < shape.part_count; i++) {
        if (shape.classes[i] == CP_WORD_PADDING)
            shape.classes[i] = CP_WORD_INTEGER;
    }
    return shape;
}

static const char *argument_register(enum cp_word_class class_, uint32_t index,
                                     CP_UNUSED uint32_t size)
{
    static const char *const integer[] = {"rdi", "rsi", "rdx", "rcx", "r8", "r9"};
    static const char *const sse[] = {"xmm0", "xmm1", "xmm2", "xmm3",
                                      "xmm4", "xmm5", "xmm6", "xmm7"};
    return class_ == CP_WORD_FLOAT ? sse[index] : integer[index];
}

static const char *result_register(enum cp_word_class class_, uint32_t index, uint32_t size)
{
    if (class_ == CP_WORD_FLOAT)
        return argument_register(class_, index, size);
    return index ? "rdx" : "rax";
}

const struct cp_call_convention cp_calls_x86_64 = {
    .integer_registers = 6,
    .float_registers = 8,
    .returns_result_buffer = true,
    .register_struct_max = REGISTER_STRUCT_MAX,
    .minds_empty_structs = true,
    .alignment_max = 64,
    .classify_struct = classify_struct,
    .argument_register = argument_register,
    .result_register = result_register,
    .mono = &cp_mono_calls_x86_64,
};
