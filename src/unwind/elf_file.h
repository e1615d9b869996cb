/* ELF files, through libelf. Every function accepts NULL for a file. */
#pragma once

#include <libelf.h>

#include "unwind/symbol_table.h"

/* Maps a 64-bit little-endian file; NULL if it is not one. The result outlives `fd`. */
Elf *cp_elf_file_open(int fd);

/* Whether a section is there with its contents, which it is not in every debug file. */
bool cp_elf_file_has_section(Elf *elf, const char *name);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if the file has no such table. */
bool cp_elf_file_symbols(Elf *elf, uint32_t type, struct cp_symbol_table *table);

/* The header of a file that we make up for libdw, so far without segments or sections. */
Elf64_Ehdr cp_elf_file_header(uint16_t machine);
