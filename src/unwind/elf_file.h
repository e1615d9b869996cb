/* ELF files, through libelf. Every function accepts NULL for a file.
 *
 * libelf and libdw are given our copy of the file as plain memory, and no descriptor, so they map
 * and open nothing. They cannot ask for a part of it either: whatever they are about to read has to
 * be loaded first. Headers, section names, notes and the debug link are loaded from the start. */
#pragma once

#include <libelf.h>

#include "base/file_copy.h"
#include "unwind/symbol_table.h"

struct cp_elf_file {
    Elf *elf;
    struct cp_file_copy *copy;
};

struct cp_elf_section {
    struct cp_span bytes; /* not yet loaded; `data` is NULL if there is no such section */
    uint64_t address;
};

/* Holds `copy` until it closes. NULL unless that is a 64-bit little-endian ELF file. */
struct cp_elf_file *cp_elf_file_open(struct cp_file_copy *copy);
void cp_elf_file_close(struct cp_elf_file *file);

/* A section that is there with its contents, which it is not in every debug file. */
struct cp_elf_section cp_elf_file_section(const struct cp_elf_file *file, const char *name);
bool cp_elf_file_has_section(const struct cp_elf_file *file, const char *name);

/* Whether libdw would have to unpack any section. */
bool cp_elf_file_is_compressed(const struct cp_elf_file *file);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if the file has no such table. */
bool cp_elf_file_symbols(const struct cp_elf_file *file, uint32_t type,
                         struct cp_symbol_table *table);

/* The header of a file that we make up for libdw, so far without segments or sections. */
Elf64_Ehdr cp_elf_file_header(uint16_t machine);
