/* What differs between CPUs. The table is chosen at run time, from the target's ELF header. */
#pragma once

#include "base/memory.h"

/* Enough for arm64. Registers are numbered as in DWARF. */
enum {
    CP_REGISTER_MAX = 33
};

#define CP_REGISTER_BIT(number) (UINT64_C(1) << (number))

struct cp_registers {
    uint64_t value[CP_REGISTER_MAX];
    uint64_t saved_at[CP_REGISTER_MAX]; /* where a callee stored it; 0 while it is in the CPU */
    uint64_t known;                     /* a bit for each register that has a value */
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

struct cp_cpu {
    const char *name;
    uint16_t elf_machine;

    unsigned register_count;
    const char *const *register_names;
    unsigned pc, sp, fp;
    uint64_t callee_saved; /* a bit for each register that survives a call */
    unsigned red_zone;     /* bytes below sp that a leaf function may use */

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

    /* Whether a stop or a signal took the thread out of a sleep in a system call. */
    bool (*is_in_system_call)(const struct cp_registers *registers);

    /* The steps below leave known only pc, sp and the registers that survive a call. A failure
     * latches in `reader`, and the registers are then meaningless. */

    /* Steps to the caller of code that has no frame of its own yet. */
    void (*unwind_leaf)(struct cp_reader *reader, struct cp_registers *registers);

    /* Steps to the caller by unwind codes. `interrupted` says that pc is not a return address, and
     * so may lie in an epilogue. */
    void (*unwind_by_codes)(struct cp_reader *reader, const struct cp_unwind_function *function,
                            bool interrupted, struct cp_registers *registers);

    /* The address that follows the unwind codes and their handler. */
    uint64_t (*unwind_info_end)(struct cp_reader *reader, uint64_t unwind_info);

    /* Whether the instruction that ends at `address` could be a call. False if unreadable. */
    bool (*follows_call)(struct cp_memory *memory, uint64_t address);

    /* Whether `pc` is at the jump of an entry in a linkage table, which has no frame. */
    bool (*is_linkage_jump)(struct cp_memory *memory, uint64_t pc);

    /* Whether `pc` is in the code that a signal handler returns to. */
    bool (*is_signal_return)(struct cp_memory *memory, uint64_t pc);

    /* Steps from there to the interrupted code, all of whose registers the kernel saved. */
    void (*unwind_signal_return)(struct cp_reader *reader, struct cp_registers *registers);
};

/* Refuses an unsupported CPU by name. */
CP_CHECKED cp_status cp_cpu_for_elf(uint16_t machine, uint8_t elf_class, const struct cp_cpu **cpu,
                                    struct clrpeek_error *error);
