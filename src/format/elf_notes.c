#include "format/elf_notes.h"

bool cp_elf_is_program(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr);
}

static void skip_padding(struct cp_cursor *cursor, uint64_t alignment)
{
    uint64_t unit = alignment == sizeof(uint64_t) ? sizeof(uint64_t) : sizeof(uint32_t);
    uint64_t padding = cp_align_up(cursor->position, unit) - cursor->position;
    cp_cursor_skip(cursor, cp_min(padding, cp_cursor_remaining(cursor)));
}

bool cp_elf_next_note(struct cp_cursor *cursor, uint64_t alignment, struct cp_elf_note *note)
{
    if (!cp_cursor_remaining(cursor))
        return false;
    uint32_t owner_size = cp_cursor_u32(cursor);
    uint32_t body_size = cp_cursor_u32(cursor);
    note->type = cp_cursor_u32(cursor);
    note->owner = cp_cursor_take(cursor, owner_size);
    skip_padding(cursor, alignment);
    note->body = cp_cursor_take(cursor, body_size);
    skip_padding(cursor, alignment);
    return !cursor->failed;
}

bool cp_elf_note_is_from(const struct cp_elf_note *note, const char *owner)
{
    return note->owner.size == strlen(owner) + 1 &&
           memcmp(note->owner.data, owner, note->owner.size) == 0;
}

struct cp_span cp_elf_find_build_id(struct cp_span notes, uint64_t alignment)
{
    struct cp_cursor cursor = cp_cursor_at(notes, 0);
    struct cp_elf_note note;
    while (cp_elf_next_note(&cursor, alignment, &note)) {
        if (note.type == NT_GNU_BUILD_ID && note.body.size &&
            cp_elf_note_is_from(&note, ELF_NOTE_GNU))
            return note.body;
    }
    return (struct cp_span){0};
}
