/* Copying an image's tables out of the target's memory, for when there is no file to read. */
#pragma once

#include "target/elf_image.h"
#include "unwind/elf_file.h"

/* A made-up file that holds the image's .eh_frame, or NULL. Its bytes live in `arena`. */
Elf *cp_loaded_unwind_tables(struct cp_source *source, const struct cp_elf_image *image,
                             struct cp_arena *arena);

/* Fills `table` if all of the dynamic symbols can be read. */
void cp_loaded_symbols(struct cp_source *source, const struct cp_elf_image *image,
                       struct cp_arena *arena, struct cp_symbol_table *table);
