/* Where Mono passes the arguments of a managed call, and how its trampoline carries a call into or
 * out of gsharedvt code, which serves every instance of a generic method.
 *
 * Registers and stack are handed out as in CoreCLR; only the shapes differ. Each CPU's file mirrors
 * get_call_info and mono_arch_get_gsharedvt_call_info of Mono's back end for it. */
#pragma once

#include "arch/calls.h"

enum {
    CP_MONO_FRAME_ALIGNMENT = 16
};

struct cp_mono_value {
    struct cp_passed_type type; /* of size 0 for void */
    bool is_signed;
    /* These two are for gsharedvt code. A value whose size is not known there goes by address. */
    bool is_variable;
    bool mentions_parameter; /* it is a struct with a generic parameter anywhere in its name */

    /* Set by `place_call`. */
    struct cp_call_shape shape;
    struct cp_call_location location;
};

struct cp_mono_call {
    struct cp_mono_value *arguments; /* `this` first */
    uint32_t argument_count;
    struct cp_mono_value result;

    /* Set by `place_call`. */
    int result_buffer_register; /* an integer register's index, or -1 */
    uint64_t stack_size;
};

/* A register, or a word of the stack. */
struct cp_mono_slot {
    bool on_stack;
    enum cp_word_class class_;
    uint32_t size;  /* of what is in a register */
    uint64_t index; /* among the registers of its class, or the words from the caller's sp */
};

/* What a placed value takes. */
uint32_t cp_mono_slot_count(const struct cp_mono_value *value);
struct cp_mono_slot cp_mono_slot_of(const struct cp_mono_value *value, uint32_t part);

/* "i1" to "u4". NULL unless it is an integer of less than a slot. */
const char *cp_mono_small_integer_name(const struct cp_mono_value *value);

enum cp_mono_move_kind {
    CP_MONO_COPY,
    CP_MONO_TAKE_ADDRESS,
    CP_MONO_LOAD,
};

struct cp_mono_move {
    enum cp_mono_move_kind kind;
    struct cp_mono_slot from, to;
    uint32_t slot_count; /* that a load fills, or that are packed before their address is taken */
    const char *widens;  /* of a load that is smaller than a slot */
};

struct cp_mono_convention {
    const char *context_register;
    void (*place_call)(struct cp_mono_call *call);

    /* Completes the move of a placed argument, which starts as a copy from its first slot.
     * Returns why the trampoline cannot make it, or NULL. */
    const char *(*plan_move)(const struct cp_mono_value *from, const struct cp_mono_value *to,
                             struct cp_mono_move *move);

    /* How a result moves between its registers and the buffer of the gsharedvt side. */
    const char *(*result_marshal)(const struct cp_mono_value *result, bool inward);

    /* The trampoline makes that buffer after the arguments, at a multiple of this. */
    unsigned result_slot_alignment;
};

struct cp_mono_transition {
    const char *problem;        /* why Mono cannot make it; the rest is then void */
    const char *result_marshal; /* NULL for none */
    bool has_result_slot;
    struct cp_mono_slot result_slot;
    uint64_t stack_size;
};

typedef void cp_mono_move_visitor(void *context, const struct cp_mono_move *move);

/* Both calls are placed, and have equally many arguments. `inward` is into the gsharedvt code. */
struct cp_mono_transition cp_mono_plan_transition(const struct cp_mono_convention *convention,
                                                  const struct cp_mono_call *ordinary,
                                                  const struct cp_mono_call *gsharedvt, bool inward,
                                                  cp_mono_move_visitor *visit, void *context);
