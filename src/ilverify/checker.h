/* Checking one method's body (ECMA-335 III), shared by the files that do it.
 *
 * One pass checks the code's shape and finds its blocks (shape.c, regions.c). Then the types on the
 * stack flow through the blocks until nothing changes (flow.c), by each instruction's rule
 * (instructions.c, storage.c, calls.c). The buffers are reused from method to method. */
#pragma once

#include "format/il.h"
#include "format/opcodes.h"
#include "ilverify/members.h"

enum cp_il_slot_flag {
    CP_SLOT_THIS = 1 << 0,
    CP_SLOT_IN_FRAME = 1 << 1,   /* the address of an argument or local, or of part of one */
    CP_SLOT_CONTROLLED = 1 << 2, /* an address from `readonly.` */
    CP_SLOT_INIT_ONLY = 1 << 3,  /* the address of a read-only field */
};

/* A value on the stack. An object whose type is a value type or variable is boxed, and one with no
 * type is null. */
struct cp_il_slot {
    struct cp_il_type *type;
    uint8_t kind; /* enum cp_il_kind */
    uint8_t flags;
};

/* What is known of each offset in the code. */
enum cp_il_mark {
    CP_MARK_START = 1 << 0, /* of an instruction, with its prefixes */
    CP_MARK_BLOCK = 1 << 1,
    CP_MARK_FORWARD = 1 << 2, /* reached from earlier code, or by an exception */
    CP_MARK_INVALID = 1 << 3, /* these two: has such a finding already */
    CP_MARK_UNSAFE = 1 << 4,
};

struct cp_il_place {
    uint32_t block;  /* from 1, once control has reached it */
    uint32_t region; /* the innermost; 0 is the method itself */
};

enum cp_il_region_kind {
    CP_REGION_OF_METHOD,
    CP_REGION_OF_TRY,
    CP_REGION_OF_CATCH,
    CP_REGION_OF_FILTER,
    CP_REGION_OF_FINALLY, /* or fault */
};

struct cp_il_region {
    uint32_t start, end;
    enum cp_il_region_kind kind;
    uint32_t clause, parent;
    uint32_t guarded;          /* for a handler, its try */
    struct cp_il_type *caught; /* what is on the stack at its start, or NULL */
};

struct cp_il_block {
    uint32_t offset, first_slot, depth;
    bool this_is_raw, queued;
};

struct cp_il_prefixes {
    bool is_tail, is_readonly;
    struct cp_il_type *constrained;
};

struct cp_il_checker {
    struct cp_il_worker *worker;
    uint32_t token;
    struct cp_il_member *method;
    struct cp_il_body body;
    struct cp_il_type *this_type; /* NULL in a static method */
    struct cp_il_types parameters, locals;
    bool is_async;     /* runtime-async, that is; see async.c */
    bool this_changes; /* the code stores to it, or takes its address */
    bool is_broken;    /* its shape is invalid, so types cannot flow */

    CP_VECTOR(uint8_t) marks;
    CP_VECTOR(struct cp_il_place) places;
    CP_VECTOR(struct cp_il_region) regions;
    CP_VECTOR(struct cp_il_block) blocks;
    CP_VECTOR(uint32_t) queue;
    CP_VECTOR(struct cp_il_slot) saved, stack;
    CP_VECTOR(uint8_t) local_flags;

    /* At the current instruction. */
    struct cp_instruction at, previous;
    enum cp_opcode before_previous;
    struct cp_il_prefixes prefixes;
    bool this_is_raw; /* no base constructor has run */
    bool path_ends;
};

/* flow.c */

/* `type` is the own type of the method's TypeDef. False if the method has no IL. */
bool cp_il_check_body(struct cp_il_checker *checker, struct cp_il_type *type, uint32_t method);
void cp_il_checker_deinit(struct cp_il_checker *checker);

/* Control may go on at `target`, with the current stack. */
void cp_il_flow_to(struct cp_il_checker *checker, uint32_t target);

/* shape.c and regions.c */

void cp_il_check_shape(struct cp_il_checker *checker);
void cp_il_read_regions(struct cp_il_checker *checker);

/* A branch, a leave, or falling to the next instruction. */
void cp_il_check_transfer(struct cp_il_checker *checker, uint32_t target, bool is_leave);

/* The innermost region around the instruction that is no try. It may be the method's own. */
const struct cp_il_region *cp_il_current_handler(struct cp_il_checker *checker);

/* For ret, endfinally and the others that belong in one kind of region. */
void cp_il_check_placement(struct cp_il_checker *checker);

/* slots.c. Findings are about the current instruction, which gets one of each severity. */

void cp_il_flag(struct cp_il_checker *checker, enum cp_il_rule rule);
void cp_il_flag_fault(struct cp_il_checker *checker, struct cp_il_fault fault);
void cp_il_flag_slot(struct cp_il_checker *checker, enum cp_il_rule rule, const char *expected,
                     struct cp_il_slot found);
void cp_il_flag_types(struct cp_il_checker *checker, enum cp_il_rule rule,
                      struct cp_il_type *expected, struct cp_il_type *found);
const char *cp_il_slot_name(struct cp_il_checker *checker, struct cp_il_slot slot);

/* Checks that the value may be stored in, or passed as, a `target`. */
void cp_il_expect(struct cp_il_checker *checker, struct cp_il_slot slot, struct cp_il_type *target);

/* An int32 or a native int. */
void cp_il_expect_index(struct cp_il_checker *checker, struct cp_il_slot slot);

/* Whether it is an object reference of any type. */
bool cp_il_expect_object(struct cp_il_checker *checker, struct cp_il_slot slot);

/* What a managed address points at; NULL for any other value. */
struct cp_il_type *cp_il_expect_address(struct cp_il_checker *checker, struct cp_il_slot slot);

void cp_il_expect_empty_stack(struct cp_il_checker *checker);

static inline struct cp_il_slot cp_il_slot_of(struct cp_il_type *type)
{
    return (struct cp_il_slot){.type = type, .kind = type->kind};
}

static inline struct cp_il_type *cp_il_primitive(struct cp_il_checker *checker,
                                                 enum cp_element_type element)
{
    return checker->worker->primitives[element];
}

static inline struct cp_il_slot cp_il_pop(struct cp_il_checker *checker)
{
    if (checker->stack.count)
        return checker->stack.items[--checker->stack.count];
    cp_il_flag(checker, CP_RULE_STACK_UNDERFLOW);
    checker->path_ends = true;
    return cp_il_slot_of(checker->worker->unknown);
}

static inline void cp_il_push_slot(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    if (checker->stack.count < checker->body.max_stack) {
        checker->stack.items[checker->stack.count++] = slot;
    } else {
        cp_il_flag(checker, CP_RULE_STACK_OVERFLOW);
        checker->path_ends = true;
    }
}

static inline void cp_il_push(struct cp_il_checker *checker, struct cp_il_type *type)
{
    cp_il_push_slot(checker, cp_il_slot_of(type));
}

static inline void cp_il_push_address(struct cp_il_checker *checker, struct cp_il_type *type,
                                      uint8_t flags)
{
    cp_il_push_slot(checker, (struct cp_il_slot){cp_il_address_of(checker->worker, type),
                                                 CP_KIND_ADDRESS, flags});
}

/* The type that the instruction's token or name gives. */
static inline struct cp_il_type *cp_il_operand_type(struct cp_il_checker *checker)
{
    const struct cp_opcode_info *info = &cp_opcodes[checker->at.opcode];
    return info->operand == CP_OPERAND_TYPE
               ? cp_il_type_of(checker->worker, checker->worker->metadata, checker->at.operand)
               : cp_il_primitive(checker, info->element);
}

/* instructions.c */

void cp_il_step(struct cp_il_checker *checker);

/* storage.c */

/* Which argument or local an instruction uses, and how. */
struct cp_il_variable_use {
    enum {
        CP_USE_NONE,
        CP_USE_LOAD,
        CP_USE_ADDRESS,
        CP_USE_STORE
    } use;
    bool is_local;
    uint32_t index;
};

static inline struct cp_il_variable_use cp_il_variable_use(const struct cp_instruction *at)
{
    enum {
        USES =
            3 /* each run of opcodes has them in the order above, for arguments and then locals */
    };
    unsigned opcode = at->opcode;
    switch (opcode) {
    case CP_OP_LDARG_0 ... CP_OP_LDARG_3:
        return (struct cp_il_variable_use){CP_USE_LOAD, false, opcode - CP_OP_LDARG_0};
    case CP_OP_LDLOC_0 ... CP_OP_LDLOC_3:
        return (struct cp_il_variable_use){CP_USE_LOAD, true, opcode - CP_OP_LDLOC_0};
    case CP_OP_STLOC_0 ... CP_OP_STLOC_3:
        return (struct cp_il_variable_use){CP_USE_STORE, true, opcode - CP_OP_STLOC_0};
    case CP_OP_LDARG_S ... CP_OP_STLOC_S:
    case CP_OP_LDARG ... CP_OP_STLOC:
        opcode -= opcode >= CP_OP_LDARG ? CP_OP_LDARG : CP_OP_LDARG_S;
        return (struct cp_il_variable_use){CP_USE_LOAD + opcode % USES, opcode >= USES,
                                           at->operand};
    default:
        return (struct cp_il_variable_use){.use = CP_USE_NONE};
    }
}

void cp_il_step_variable(struct cp_il_checker *checker);
void cp_il_step_load_indirect(struct cp_il_checker *checker);
void cp_il_step_store_indirect(struct cp_il_checker *checker);
void cp_il_step_field(struct cp_il_checker *checker);
void cp_il_step_element(struct cp_il_checker *checker);

/* async.c */

/* What `ret` takes from the current stack. */
struct cp_il_type *cp_il_returned_type(struct cp_il_checker *checker);

/* Whether a call of it is a suspension point, and whether the current instruction may be one. */
bool cp_il_is_await(const struct cp_il_member *method);
void cp_il_check_await(struct cp_il_checker *checker);

/* For the instructions that give up the frame: tail calls and jmp. The specification also names
 * localloc, but .NET 11 runs that, and its own class library has it. */
void cp_il_refuse_in_async(struct cp_il_checker *checker);

/* calls.c */

void cp_il_step_call(struct cp_il_checker *checker);
void cp_il_step_call_indirect(struct cp_il_checker *checker);
void cp_il_step_new_object(struct cp_il_checker *checker);
void cp_il_step_function_pointer(struct cp_il_checker *checker);
void cp_il_step_jump(struct cp_il_checker *checker);
void cp_il_step_return(struct cp_il_checker *checker);
