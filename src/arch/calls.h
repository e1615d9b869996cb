/* Where the arguments and the result of a managed call travel.
 *
 * A caller describes each value as a tree of fields, from metadata or from a loaded type. A CPU's
 * convention turns that into a shape, which says what kinds of register the value would like, and
 * then hands out registers and stack in order. This mirrors ArgIterator, of CoreCLR's
 * vm/callingconvention.h. Mono's calls are in mono_calls.h. */
#pragma once

#include "base/common.h"

enum {
    CP_CALL_WORD = 8,
    CP_CALL_PARTS_MAX = 4, /* registers for one value */
};

/* Of two classes that share a word, the later one here wins. */
enum cp_word_class {
    CP_WORD_PADDING,
    CP_WORD_FLOAT,
    CP_WORD_INTERIOR, /* a managed pointer */
    CP_WORD_OBJECT,
    CP_WORD_INTEGER,
};

/* A value's type, or one of its fields. Fields may overlap. A TypedReference, an Int128 and Vector2
 * to Vector4 are structs like any other. */
struct cp_passed_type {
    enum {
        CP_PASSED_SCALAR, /* a primitive, enum, pointer or reference */
        CP_PASSED_STRUCT,
        CP_PASSED_VECTOR, /* Vector<T>, or Vector64<T> to Vector512<T> */
    } kind;
    enum cp_word_class class_; /* of a scalar; CP_WORD_FLOAT for a vector of any kind of number */
    uint32_t offset;           /* in the struct that it is a field of */
    uint32_t size;

    /* Instance fields. The one field of an inline array or a fixed buffer repeats. */
    const struct cp_passed_type *fields;
    uint32_t field_count, repeat_count;
};

/* Whether it is one of the CPU's own vectors, whose fields then do not matter. */
static inline bool cp_is_short_vector(const struct cp_passed_type *type)
{
    return type->kind == CP_PASSED_VECTOR && type->class_ == CP_WORD_FLOAT &&
           (type->size == CP_CALL_WORD || type->size == 2 * CP_CALL_WORD);
}

/* Returning false ends the visit. */
typedef bool cp_leaf_visitor(void *context, const struct cp_passed_type *leaf, uint32_t offset);

/* Visits the scalars, vectors and empty structs in a value, with their offsets from its start.
 * False if the visitor ended it, or a field lies outside its struct. */
bool cp_visit_leaves(const struct cp_passed_type *type, cp_leaf_visitor *visit, void *context);

/* How a value would like to travel. */
struct cp_call_shape {
    uint32_t size;       /* of what travels */
    bool by_reference;   /* that is a pointer to a copy */
    uint32_t part_count; /* a register for each; 0 if it always goes in memory */
    uint32_t part_size;
    enum cp_word_class classes[CP_CALL_PARTS_MAX];
};

static inline struct cp_call_shape cp_scalar_shape(enum cp_word_class class_, uint32_t size)
{
    return (struct cp_call_shape){
        .size = size, .part_count = 1, .part_size = size, .classes = {class_}};
}

/* For a method that returns a value of this shape. */
static inline bool cp_needs_result_buffer(struct cp_call_shape result)
{
    return !result.part_count || result.by_reference;
}

/* Those that a method has take the first integer registers, in this order. */
enum cp_hidden_argument {
    CP_HIDDEN_THIS,
    CP_HIDDEN_RESULT_BUFFER, /* unless it has a register of its own */
    CP_HIDDEN_INSTANTIATION,
    CP_HIDDEN_CONTINUATION,
    CP_HIDDEN_COUNT,
};

/* What the arguments so far have taken. */
struct cp_call_state {
    uint32_t integer_registers, float_registers;
    uint64_t stack_size;
    int hidden_register[CP_HIDDEN_COUNT]; /* an integer register's index, or -1 */
};

struct cp_call_location {
    bool on_stack;
    uint64_t stack_offset; /* from the caller's sp */
    /* For each part, an index into the float or the integer registers, as its class says. */
    uint32_t registers[CP_CALL_PARTS_MAX];
};

struct cp_call_convention {
    uint32_t integer_registers, float_registers; /* that carry arguments */
    bool preserves_floats;                       /* some float registers survive a call */
    /* The result buffer's address is in the integer register with the next index. */
    bool has_result_buffer_register;
    bool returns_result_buffer; /* CoreCLR's methods hand that address back */

    /* An argument that does not fit in the registers that are left ends their use. */
    bool overflow_is_final;
    uint32_t register_struct_max; /* a larger struct's fields do not matter */
    bool minds_empty_structs;     /* so `empty_struct_is_padding` matters */
    uint32_t alignment_max;       /* of a vector */

    /* An empty struct counts as padding from .NET 9. */
    struct cp_call_shape (*classify_struct)(const struct cp_passed_type *type,
                                            bool empty_struct_is_padding);

    /* By the index among those of its class. `size` is that of the part in it. */
    const char *(*argument_register)(enum cp_word_class class_, uint32_t index, uint32_t size);
    const char *(*result_register)(enum cp_word_class class_, uint32_t index, uint32_t size);

    const struct cp_mono_convention *mono;
};

struct cp_call_shape cp_call_classify(const struct cp_call_convention *convention,
                                      const struct cp_passed_type *type,
                                      bool empty_struct_is_padding);

struct cp_call_state cp_call_begin(const struct cp_call_convention *convention,
                                   const bool has_hidden[CP_HIDDEN_COUNT]);

/* Call it for each declared parameter in order. A result that needs no buffer is placed like the
 * first argument of a call, and its indices are those of `result_register`. */
struct cp_call_location cp_call_place(const struct cp_call_convention *convention,
                                      struct cp_call_state *call, struct cp_call_shape shape);
