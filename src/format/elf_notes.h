/* ELF headers and notes, 64-bit and little-endian. */
#pragma once

#include <elf.h>

#include "base/cursor.h"

/* Whether this heads a program or a shared library. */
bool cp_elf_is_program(const Elf64_Ehdr *header);

struct cp_elf_note {
    struct cp_span owner;
    uint32_t type;
    struct cp_span body;
};

/* Takes the next note of a segment whose p_align is `alignment`. False at the end; if the last
 * note is not whole, the cursor has failed. */
bool cp_elf_next_note(struct cp_cursor *cursor, uint64_t alignment, struct cp_elf_note *note);

bool cp_elf_note_is_from(const struct cp_elf_note *note, const char *owner);

/* The result's `data` is NULL if the notes hold none. */
struct cp_span cp_elf_find_build_id(struct cp_span notes, uint64_t alignment);
