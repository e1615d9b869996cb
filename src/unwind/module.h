/* One loaded ELF image, and the best source that there is for each of its tables. */
#pragma once

#include "target/elf_image.h"
#include "unwind/debug_info.h"
#include "unwind/dwarf_parts.h"
#include "unwind/native.h"
#include "unwind/symbol_table.h"

struct cp_native_module {
    struct cp_elf_image image;
    const char *problem;
    enum cp_code problem_code;
    uint64_t hole; /* in a core, where some of its tables lie; see base/holes.h */
    bool is_musl;
    struct cp_elf_file *file, *debug_file;
    struct cp_frame_parts frame_parts;
    Elf *loaded_tables;
    Dwarf_CFI *eh_frame;
    struct cp_symbol_table symbols;
    struct cp_debug_info debug_info;
};

/* Fills a zeroed module. Whatever cannot be had is left empty. */
void cp_native_module_init(struct cp_native_module *module, struct cp_source *source,
                           const struct cp_native_options *options,
                           const struct cp_elf_image *image, struct cp_arena *arena);
void cp_native_module_deinit(struct cp_native_module *module);
