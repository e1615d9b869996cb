#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    NOTE_SIZE = 1024
};

static void add(struct cp_notes *notes, const char *text)
{
    uint64_t key = cp_hash_bytes(text, strlen(text));
    const char *earlier = cp_map_get(&notes->seen, key);
    if ((earlier && strcmp(earlier, text) == 0) || notes->texts.count > CP_NOTES_MAX)
        return;
    if (notes->texts.count == CP_NOTES_MAX)
        text = "more warnings were left out";

    char *copy = cp_arena_strdup(&notes->arena, text);
    if (!copy || !cp_vector_push(&notes->texts, copy) || !cp_map_put(&notes->seen, key, copy))
        notes->incomplete = true;
}

CP_PRINTF(2, 0)
static void add_formatted(struct cp_notes *notes, const char *format, va_list arguments)
{
    char text[NOTE_SIZE];
    vsnprintf(text, sizeof(text), format, arguments);
    add(notes, text);
}

void cp_note_warning(struct cp_notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(notes, format, arguments);
    va_end(arguments);
}

void cp_note_gap(struct cp_notes *notes, const char *format, ...)
{
    notes->incomplete = true;
    va_list arguments;
    va_start(arguments, format);
    add_formatted(notes, format, arguments);
    va_end(arguments);
}

void cp_notes_merge(struct cp_notes *notes, const struct cp_notes *more)
{
    notes->incomplete |= more->incomplete;
    CP_FOR_EACH(text, &more->texts)
        add(notes, *text);
}

void cp_notes_deinit(struct cp_notes *notes)
{
    cp_vector_deinit(&notes->texts);
    cp_map_deinit(&notes->seen);
    cp_arena_deinit(&notes->arena);
    notes->incomplete = false;
}
