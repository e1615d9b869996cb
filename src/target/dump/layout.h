/* The shape of a core: its header, its table of segments and its notes, and then the memory. */
#pragma once

#include <elf.h>

#include "target/dump/output.h"
#include "target/dump/plan.h"
#include "target/snapshot.h"

/* ClrMD, and so dotnet-dump, refuses a core with more. */
enum {
    CP_CORE_SEGMENTS_MAX = 10000
};

struct cp_core_layout {
    CP_VECTOR(Elf64_Phdr) segments; /* the notes come first */
    CP_VECTOR(uint8_t) notes;
    uint64_t file_size;
    uint64_t stored_size; /* at most; pages of zeros become holes */
};

/* Also gives each piece its place. The segments pass CP_CORE_SEGMENTS_MAX only if no packing
 * would keep them within it. False when memory runs out. */
CP_CHECKED bool cp_core_lay_out(const struct cp_snapshot *snapshot, cp_pieces *pieces,
                                struct cp_core_layout *layout);

/* Once, before the head is written: adds the note of target/system/system.h at the file's end. */
CP_CHECKED cp_status cp_core_append_note(struct cp_core_layout *layout,
                                         const struct cp_output *output, const char *text,
                                         struct clrpeek_error *error);

/* Marks the rest of a piece's segment, from `address` on, as not in the core. */
void cp_core_layout_drop(struct cp_core_layout *layout, const struct cp_piece *piece,
                         uint64_t address);

CP_CHECKED cp_status cp_core_write_head(const struct cp_core_layout *layout,
                                        const struct cp_cpu *cpu, const struct cp_output *output,
                                        struct clrpeek_error *error);

void cp_core_layout_deinit(struct cp_core_layout *layout);
