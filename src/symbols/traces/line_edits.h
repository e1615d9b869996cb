/* The changes that symbolicate one line of a log. A frame inside a JSON string is read through the
 * string's escapes, and only its location is rewritten, so all other bytes stay as they were. */
#pragma once

#include "base/vector.h"
#include "symbols/traces/frame_text.h"

typedef CP_VECTOR(char) cp_chars;

struct cp_line_edit {
    size_t start, end;           /* in the line */
    size_t text_start, text_end; /* its replacement, in `texts` */
};

enum {
    CP_JSON_NESTING_MAX = 4 /* JSON in a string of JSON, as when a container's log wraps a line */
};

/* Zero it, and set `resolve`. Its memory serves one line after another. */
struct cp_line_edits {
    /* Gives valid UTF-8 for a frame's location, or nothing to leave it. */
    struct cp_name_part (*resolve)(void *context, const struct cp_frame_text *frame);
    void *context;
    CP_VECTOR(struct cp_line_edit) edits; /* in order */
    cp_chars texts;
    cp_chars unescaped[CP_JSON_NESTING_MAX];
};

/* False if memory runs out. */
CP_CHECKED bool cp_line_edits_find(struct cp_line_edits *edits, struct cp_name_part line);
void cp_line_edits_deinit(struct cp_line_edits *edits);

/* False if memory runs out. */
CP_CHECKED bool cp_chars_append(cp_chars *chars, const char *bytes, size_t length);
