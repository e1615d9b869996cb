/* Where CoreCLR passes the arguments of a managed call on System V x86-64. It departs from the C
 * convention in places: stack arguments are aligned to 8 bytes only, and vectors go on the stack.
 */
#pragma once

#include "base/common.h"

enum {
    CP_SYSV_INTEGER_REGISTERS = 6, /* rdi, rsi, rdx, rcx, r8, r9 */
    CP_SYSV_SSE_REGISTERS = 8,
    CP_SYSV_EIGHTBYTE = 8,
    CP_SYSV_EIGHTBYTES_MAX = 2, /* a larger struct never travels in registers */
};

/* Of two classes that share an eightbyte, the later one here wins. */
enum cp_sysv_class {
    CP_SYSV_PADDING,
    CP_SYSV_SSE,
    CP_SYSV_INTERIOR, /* a managed pointer */
    CP_SYSV_OBJECT,
    CP_SYSV_INTEGER,
};

/* How a value would like to travel. A TypedReference is a struct like any other. */
struct cp_sysv_shape {
    uint32_t size;
    uint32_t eightbyte_count; /* 0 if it always goes in memory */
    enum cp_sysv_class classes[CP_SYSV_EIGHTBYTES_MAX];
};

/* A primitive, enum, pointer or reference. */
static inline struct cp_sysv_shape cp_sysv_scalar(enum cp_sysv_class class_)
{
    return (struct cp_sysv_shape){CP_SYSV_EIGHTBYTE, 1, {class_}};
}

/* A leaf of a struct. Nested structs are flattened, and the one field of an inline array or fixed
 * buffer is repeated. Fields may overlap. Int128 and Vector2 to Vector4 are ordinary structs. */
struct cp_sysv_field {
    enum {
        CP_SYSV_FIELD_SCALAR,
        CP_SYSV_FIELD_EMPTY_STRUCT, /* one without instance fields, even the outermost */
        CP_SYSV_FIELD_VECTOR,       /* Vector<T>, or Vector64<T> to Vector512<T>; likewise */
    } kind;
    uint32_t offset;
    uint32_t size;             /* of a scalar */
    enum cp_sysv_class class_; /* of a scalar */
};

/* A struct above 16 bytes needs no fields. An empty struct counts as padding from .NET 9; in .NET 8
 * it sends whatever holds it to memory. */
struct cp_sysv_shape cp_sysv_classify_struct(uint32_t size, const struct cp_sysv_field *fields,
                                             size_t field_count, bool empty_struct_is_padding);

/* For a method that returns a value of this shape. */
static inline bool cp_sysv_needs_return_buffer(struct cp_sysv_shape result)
{
    return !result.eightbyte_count;
}

/* Those that a method has take the first integer registers, in this order. */
enum cp_sysv_hidden {
    CP_SYSV_THIS,
    CP_SYSV_RETURN_BUFFER,
    CP_SYSV_INSTANTIATION,
    CP_SYSV_ASYNC_CONTINUATION,
    CP_SYSV_HIDDEN_COUNT,
};

/* What the arguments so far have taken. */
struct cp_sysv_call {
    uint32_t integer_registers, sse_registers;
    uint64_t stack_size;
    int hidden_register[CP_SYSV_HIDDEN_COUNT]; /* an integer register's index, or -1 */
};

struct cp_sysv_call cp_sysv_begin_call(const bool has_hidden[CP_SYSV_HIDDEN_COUNT]);

struct cp_sysv_location {
    bool on_stack;
    uint64_t stack_offset; /* from the caller's sp, just above the return address */
    /* For each eightbyte, an index into the SSE or the integer registers, as its class says. */
    uint32_t registers[CP_SYSV_EIGHTBYTES_MAX];
};

/* Call it for each declared parameter in order. */
struct cp_sysv_location cp_sysv_place_argument(struct cp_sysv_call *call,
                                               struct cp_sysv_shape shape);
