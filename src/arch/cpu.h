/* What differs between CPUs. The table is chosen at run time, from the target's ELF header. */
#pragma once

#include <clrpeek/threads.h>

#include "arch/effects.h"
#include "base/memory.h"

/* For a module that keeps a table of its own for each CPU. */
enum cp_cpu_id {
    CP_CPU_X86_64,
    CP_CPU_ARM64,
    CP_CPU_COUNT,
};

/* Registers are numbered as in DWARF. */
enum {
    CP_REGISTER_MAX = 33,
    CP_NO_REGISTER = CP_REGISTER_MAX, /* never known */
    CP_GETTER_ARGUMENTS = 3,
    CP_SYSTEM_CALL_ARGUMENTS = 6,
};

#define CP_REGISTER_BIT(number) (UINT64_C(1) << (number))

struct cp_registers {
    uint64_t value[CP_REGISTER_MAX];
    uint64_t saved_at[CP_REGISTER_MAX]; /* where a callee stored it; 0 while it is in the CPU */
    uint64_t known;                     /* a bit for each register that has a value */
    /* Of a thread's innermost registers: one more than the number of the call that it is in, if
     * `is_in_system_call` says that it is in one. */
    uint64_t system_call;
};

enum {
    CP_VECTOR_REGISTER_MAX = 32,
    CP_VECTOR_REGISTER_WORDS = 2,
    CP_VECTOR_SET_MAX = 528,
};

/* As much of each vector register as a collector scans. */
struct cp_vector_registers {
    uint64_t words[CP_VECTOR_REGISTER_MAX][CP_VECTOR_REGISTER_WORDS];
    bool known;
};

static inline bool cp_register_known(const struct cp_registers *registers, unsigned number)
{
    return number < CP_REGISTER_MAX && (registers->known >> number & 1);
}

static inline void cp_register_set(struct cp_registers *registers, unsigned number, uint64_t value,
                                   uint64_t saved_at)
{
    registers->value[number] = value;
    registers->saved_at[number] = saved_at;
    registers->known |= CP_REGISTER_BIT(number);
}

static inline void cp_register_load(struct cp_registers *registers, unsigned number,
                                    struct cp_reader *reader, uint64_t address)
{
    cp_register_set(registers, number, cp_read_pointer(reader, address), address);
}

/* A function or funclet that is described by Windows-style unwind codes, as CoreCLR's code is. */
struct cp_unwind_function {
    struct cp_range code;
    uint64_t unwind_info;
    uint64_t base; /* what its table's addresses are relative to; chained information needs it */
};

struct cp_io {
    enum clrpeek_io kind;
    int32_t subject; /* a descriptor or a child, or -1 */
};

#define CP_NO_IO ((struct cp_io){CLRPEEK_IO_NONE, -1})

/* What the kernel recorded of a fault when it called a handler. */
struct cp_fault {
    int signal; /* 0 if there was no fault */
    bool has_address;
    uint64_t address;
};

struct cp_cpu {
    enum cp_cpu_id id;
    const char *name;
    const char *runtime_id; /* its name in .NET's runtime identifiers, after "linux-" */
    uint16_t elf_machine;
    unsigned instruction_alignment;

    unsigned register_count;
    const char *const *register_names;
    unsigned pc, sp, fp;
    unsigned lr;           /* where a call leaves its return address, or CP_NO_REGISTER */
    unsigned call_pushes;  /* the bytes by which a call moves sp */
    uint64_t callee_saved; /* a bit for each register that survives a call */
    unsigned red_zone;     /* bytes below sp that a leaf function may use */
    uint8_t system_call_arguments[CP_SYSTEM_CALL_ARGUMENTS]; /* their registers, in order */

    /* The bits of a saved return address that are never part of it, since pointer authentication
     * may keep a signature there. See cp_cpu_strip(). */
    uint64_t signature_bits;
    uint32_t signature_note; /* the type of the "LINUX" note that tells a debugger of them, or 0 */

    /* The type of the register set, and of the "LINUX" note, that starts with the thread pointer.
     * 0 if NT_PRSTATUS has it. */
    uint32_t thread_pointer_note;
    /* A thread's pthread_t is at most this far below its thread pointer; the C library decides. */
    unsigned pthread_reach;
    unsigned glibc_mutex_size;

    /* What perf_event_open is asked for, and our numbers in the order of the mask's bits. */
    uint64_t perf_register_mask;
    const uint8_t *perf_registers;
    unsigned perf_register_count;

    /* Instructions number the general registers differently; so do unwind codes, GC information
     * and CoreCLR's CONTEXT. This maps those numbers to ours. */
    const uint8_t *from_encoding;
    unsigned encoding_count;

    /* Decodes the kernel's NT_PRSTATUS register set, from ptrace or a core. False if too short. */
    bool (*decode_register_set)(struct cp_span bytes, struct cp_registers *registers,
                                uint64_t *thread_pointer);

    /* The reverse, into `register_set_size` bytes. What `registers` lacks is written as zero. */
    void (*encode_register_set)(const struct cp_registers *registers, uint64_t thread_pointer,
                                void *bytes);
    size_t register_set_size;

    /* Likewise for the vector registers and NT_FPREGSET. A set that is too short is ignored. */
    void (*decode_vector_set)(struct cp_span bytes, struct cp_vector_registers *registers);
    void (*encode_vector_set)(const struct cp_vector_registers *registers, void *bytes);
    size_t vector_set_size;
    unsigned vector_count;
    const char *const *vector_names;

    /* Whether a stop or a signal took the thread out of a sleep in a system call. */
    bool (*is_in_system_call)(struct cp_memory *memory, const struct cp_registers *registers);

    /* Whether a thread that ptrace has stopped was on its way out of any system call. */
    bool (*is_leaving_system_call)(struct cp_memory *memory, const struct cp_registers *registers);

    /* Whether a thread has only just been made, and so is on a new stack in code whose unwind
     * information is its creator's. NULL where the C library leaves that code undescribed. */
    bool (*is_new_thread)(struct cp_memory *memory, const struct cp_registers *registers);

    /* What a system call waits for. `memory`, which may be NULL, has what its arguments point to.
     */
    struct cp_io (*decode_io)(uint64_t number, const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                              struct cp_memory *memory);

    /* From the sp with which a signal handler returns to the ucontext_t that it was given. */
    unsigned signal_context_offset;

    /* Looks for a ucontext_t at `address` that was made for a fault of the instruction at `pc`, or
     * of any if that is 0. */
    struct cp_fault (*read_fault)(struct cp_memory *memory, uint64_t address, uint64_t pc);

    /* The steps below leave known only pc, sp and the registers that survive a call. A failure
     * latches in `reader`, and the registers are then meaningless. */

    /* Steps to the caller of code that has no frame of its own yet. Needs `lr`, if any. */
    void (*unwind_leaf)(struct cp_reader *reader, struct cp_registers *registers);

    /* Steps to the caller by unwind codes. `interrupted` says that pc is not a return address, and
     * so may lie in an epilogue. */
    void (*unwind_by_codes)(struct cp_reader *reader, const struct cp_unwind_function *function,
                            bool interrupted, struct cp_registers *registers);

    /* The address that follows the unwind codes and their handler. */
    uint64_t (*unwind_info_end)(struct cp_reader *reader, uint64_t unwind_info);

    /* Whether they are for a further piece of a function that is too long for one. May be NULL. */
    bool (*continues_function)(struct cp_reader *reader, uint64_t unwind_info);

    /* Whether the instruction that ends at `address` could be a call. False if unreadable. */
    bool (*follows_call)(struct cp_memory *memory, uint64_t address);

    /* Whether `pc` is in an entry of a linkage table, which has no frame but for `pushed` bytes. */
    bool (*is_in_linkage_table)(struct cp_memory *memory, uint64_t pc, unsigned *pushed);

    /* Where the entry that starts at `pc` leads, or 0 if none does. NULL on a CPU without `lr`. */
    uint64_t (*find_linkage_target)(struct cp_memory *memory, uint64_t pc);

    /* Whether `pc` is in the code that a signal handler returns to. */
    bool (*is_signal_return)(struct cp_memory *memory, uint64_t pc);

    /* Steps from there to the interrupted code, all of whose registers the kernel saved. */
    void (*unwind_signal_return)(struct cp_reader *reader, struct cp_registers *registers);

    /* Of the instruction that `code` starts with. */
    struct cp_effect (*effect_of)(struct cp_span code);

    /* Whether the code at `pc` was reached by a call through a pointer, and passes the result
     * straight to another function. In a function that never returns, that is how a thread starts
     * and ends. */
    bool (*runs_thread)(struct cp_memory *memory, uint64_t pc);

    /* The address of the variable whose value the function at `pc` would return for these
     * arguments, or 0 if it does more than to choose one. Nothing is run. */
    uint64_t (*find_getter_source)(struct cp_memory *memory, uint64_t pc,
                                   const uint64_t arguments[CP_GETTER_ARGUMENTS]);

    /* What it would return, if it does no more than to add variables up. */
    bool (*evaluate_getter)(struct cp_memory *memory, uint64_t pc,
                            const uint64_t arguments[CP_GETTER_ARGUMENTS], uint64_t *result);

    /* The address of the first variable that it would read for its result, or 0. */
    uint64_t (*find_first_load)(struct cp_memory *memory, uint64_t pc,
                                const uint64_t arguments[CP_GETTER_ARGUMENTS]);

    /* For a function that soon calls `f(number, &variable)`, the variable's address; else 0. */
    uint64_t (*find_passed_variable)(struct cp_memory *memory, uint64_t pc, uint64_t *number);

    /* For a method that soon does `*second_parameter = a ? a : b`, the address of `a`; else 0. */
    uint64_t (*find_preferred_source)(struct cp_memory *memory, uint64_t pc);

    /* Why no watchpoint may be set, or NULL. Only then are there the two functions that follow. */
    const char *watchpoint_hazard;

    /* For a thread that has just hit a watchpoint on `address`: what it added to that word, which
     * may be negative. False if it wrote in any other way. */
    bool (*find_addition)(struct cp_memory *memory, const struct cp_registers *registers,
                          uint64_t address, int64_t *amount);

    /* Whether one of the next few instructions from `pc` refers to a global variable. */
    bool (*soon_uses)(struct cp_memory *memory, uint64_t pc, uint64_t variable);
};

/* A return address without its signature. A kernel with a small address space signs in lower bits
 * too, so whoever has a source uses cp_source_strip(). */
static inline uint64_t cp_cpu_strip(const struct cp_cpu *cpu, uint64_t return_address)
{
    return return_address & ~cpu->signature_bits;
}

/* Refuses an unsupported CPU by name. */
CP_CHECKED cp_status cp_cpu_for_elf(uint16_t machine, uint8_t elf_class, const struct cp_cpu **cpu,
                                    struct clrpeek_error *error);
