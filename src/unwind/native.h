/* Unwinding and naming native code. ELF files are opened on first use, and stay open. */
#pragma once

#include "target/elf_image.h"

struct cp_native_options {
    const char *const *symbol_folders; /* searched for separate debug files; borrowed */
    size_t symbol_folder_count;
    bool system_debug_files; /* also look in the target's /usr/lib/debug, which is slow */
    uint64_t runtime_image;  /* where it starts; its back end unwinds its hand-written stubs */
};

struct cp_native;

CP_CHECKED cp_status cp_native_create(struct cp_source *source,
                                      const struct cp_native_options *options,
                                      struct cp_native **native, struct clrpeek_error *error);
void cp_native_destroy(struct cp_native *native);

/* Code that no unwind information covers is read to find its caller. Hand-written stubs would
 * mislead that, so until this is called it is done only in musl and the vDSO, and for a thread that
 * was stopped outside the runtime. */
void cp_native_read_all_code(struct cp_native *native);

enum cp_native_step {
    CP_NATIVE_CALLER,      /* the registers are now the caller's, and pc is a return address */
    CP_NATIVE_INTERRUPTED, /* this was a signal frame; they are now the interrupted code's */
    CP_NATIVE_OUTERMOST,   /* the frame says that it has no caller */
};

/* Steps out of one frame by its call frame information, reading the stack from `memory`.
 * `interrupted` says that pc is not a return address. CLRPEEK_NOT_FOUND means that no information
 * covers pc. On failure the registers are unchanged. */
CP_CHECKED cp_status cp_native_unwind(struct cp_native *native, struct cp_memory *memory,
                                      bool interrupted, struct cp_registers *registers,
                                      enum cp_native_step *step, struct clrpeek_error *error);

/* Finds each variable of that name in an image's symbols in turn. `*position` starts at 0. */
bool cp_native_next_variable(struct cp_native *native, const struct cp_elf_image *image,
                             const char *name, size_t *position, uint64_t *address);

/* Strings last as long as the unwinder. Any of them may be NULL. */
struct cp_native_location {
    const char *module_path;
    uint64_t module_offset; /* pc as an address in the file */
    const char *function;   /* demangled; never a neighbour's name */
    uint64_t function_offset;
    uint64_t function_start; /* by the unwind tables, which need no symbols; 0 if unknown */
    const char *file;
    uint32_t line;
    const char *problem; /* why the module's file could not be used, or not be trusted */
    enum cp_code problem_code;
};

void cp_native_describe(struct cp_native *native, uint64_t pc, bool interrupted,
                        struct cp_native_location *location);
