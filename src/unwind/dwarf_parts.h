/* Loading just the parts of an ELF file that libdw is about to read: one entry of .eh_frame for a
 * frame (LSB 10.6, and libdw/fde.c), and one unit's line table for a line (DWARF 5, 7.5 and 6.2).
 * Debug files run to hundreds of megabytes, of which a stack needs a few pages. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/elf_file.h"

/* A zeroed one has nothing left to load. */
struct cp_frame_parts {
    struct cp_file_copy *copy;
    struct cp_elf_section index, entries; /* .eh_frame_hdr and .eh_frame */
    size_t count;
};

/* Comes before dwarf_getcfi_elf(). False if the file has changed. */
CP_CHECKED bool cp_frame_parts_init(struct cp_frame_parts *parts, const struct cp_elf_file *file);

/* Comes before dwarf_cfi_addrframe(), for an address in the file. */
CP_CHECKED cp_status cp_frame_parts_load(const struct cp_frame_parts *parts, uint64_t address);

/* Where the code of the last entry at or before an address starts; 0 if that is unknown. */
uint64_t cp_frame_parts_function_start(const struct cp_frame_parts *parts, uint64_t address);

/* The rest give false if the file has changed. */

/* Comes before dwarf_begin_elf(), which unpacks every compressed section at once. */
CP_CHECKED bool cp_dwarf_load_compressed(const struct cp_elf_file *file);

/* Gives the entry of the unit at `*offset`, ready for dwarf_ranges(), and moves past the unit.
 * Start at 0. Also false at the end. */
CP_CHECKED bool cp_dwarf_next_unit(const struct cp_elf_file *file, Dwarf *dwarf, Dwarf_Off *offset,
                                   Dwarf_Die *unit);

/* Comes before dwarf_getsrc_die(), and loads the name of the unit's folder too. */
CP_CHECKED bool cp_dwarf_load_lines(const struct cp_elf_file *file, Dwarf_Die *unit);
