/* Finding the function at an address, or a variable, in an ELF symbol table. A zeroed table is
 * empty. */
#pragma once

#include <elf.h>

#include "base/arena.h"
#include "base/file_copy.h"
#include "base/vector.h"

struct cp_symbol_table {
    struct cp_span symbols, strings; /* borrowed */
    struct cp_file_copy *file;       /* from which names are loaded; may be NULL */
    size_t scans;
    CP_VECTOR(Elf64_Sym) sorted; /* the functions, once lookups have been many enough to pay */
};

/* The demangled name of the function that holds `address`, or NULL. */
const char *cp_symbol_table_find(struct cp_symbol_table *table, uint64_t address,
                                 struct cp_arena *arena, uint64_t *offset);

/* Finds the first variable of that name from `*position` on, and moves past it. */
bool cp_symbol_table_next_variable(const struct cp_symbol_table *table, const char *name,
                                   size_t *position, uint64_t *address);

void cp_symbol_table_deinit(struct cp_symbol_table *table);
