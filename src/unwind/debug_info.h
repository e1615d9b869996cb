/* A file's DWARF: source lines and .debug_frame. A zeroed one has neither. */
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"
#include "base/vector.h"
#include "unwind/elf_file.h"

struct cp_unit_range {
    struct cp_range range;
    Dwarf_Die unit;
};

struct cp_debug_info {
    /* Borrowed. It is read on first use, since that may decompress all of it. */
    const struct cp_elf_file *file;
    bool opened, indexed, out_of_memory;
    Dwarf *dwarf;
    Elf *empty_elf;
    Dwarf *empty_dwarf;
    CP_VECTOR(struct cp_unit_range) units;
    struct cp_arena arena;
};

/* NULL if there is none. */
Dwarf_CFI *cp_debug_info_frames(struct cp_debug_info *info);

/* The source file of an address in the ELF file, or NULL. */
const char *cp_debug_info_line(struct cp_debug_info *info, uint64_t address, uint32_t *line);

void cp_debug_info_deinit(struct cp_debug_info *info);
