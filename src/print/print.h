/* Writing answers down: as text for a terminal, as markup, or as JSON.
 *
 * Whatever prints is handed a sink, which knows where its bytes go and what reads them. Text from a
 * target goes through cp_print(), which escapes it for that reader, so the same code can fill a
 * terminal or a page. This folder knows nothing of targets. The library's writers and the command
 * both use it. */
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/unicode.h"

/* ---- sink.c ---- */

enum cp_medium {
    CP_MEDIUM_RAW,          /* nothing is escaped; for text that becomes part of a record */
    CP_MEDIUM_TEXT,         /* controls and invalid bytes become escapes, such as \x1b */
    CP_MEDIUM_COLOURED,     /* the same, on a terminal that shows colours */
    CP_MEDIUM_MARKUP,       /* HTML or SVG, in an element or a quoted attribute */
    CP_MEDIUM_PREFORMATTED, /* what a terminal would show, inside HTML's <pre> */
};

/* Failure latches: after the first, writing does nothing. */
struct cp_sink {
    enum cp_medium medium;
    int failure; /* an errno. A stream keeps the failures of its writes in its own error flag. */

    FILE *stream; /* or NULL, and then the bytes gather in `buffer` */
    int fd;       /* where a full buffer goes, or -1 if it is to grow */
    char *buffer;
    size_t length, capacity;

    unsigned json_depth;
    bool json_needs_comma;
};

static inline struct cp_sink cp_sink_to_stream(FILE *stream, enum cp_medium medium)
{
    return (struct cp_sink){.medium = medium, .stream = stream, .fd = -1};
}

/* End it with cp_sink_finish(). */
static inline struct cp_sink cp_sink_to_fd(int fd, enum cp_medium medium)
{
    return (struct cp_sink){.medium = medium, .fd = fd};
}

/* End it with cp_sink_take(). */
static inline struct cp_sink cp_sink_to_memory(enum cp_medium medium)
{
    return cp_sink_to_fd(-1, medium);
}

/* Writes what is left and frees the buffer. Gives the errno of the first failure, or 0. */
int cp_sink_finish(struct cp_sink *sink);

/* All that was written, which the caller frees; NULL if memory ran out. */
char *cp_sink_take(struct cp_sink *sink);

/* Latches ENOMEM if `memory` is NULL, and passes it on. */
void *cp_sink_require(struct cp_sink *sink, void *memory);

/* Bytes of our own, such as tags, which are written as they are. */
void cp_sink_write(struct cp_sink *sink, const void *bytes, size_t size);
void cp_sink_put(struct cp_sink *sink, const char *text);
void cp_sink_printf(struct cp_sink *sink, const char *format, ...) CP_PRINTF(2, 3);

/* Text, escaped for the medium. Newlines at either end of the format itself end lines; any other
 * newline is escaped. */
void cp_print(struct cp_sink *out, const char *format, ...) CP_PRINTF(2, 3);
void cp_vprint(struct cp_sink *out, const char *format, va_list arguments) CP_PRINTF(2, 0);

/* An element that holds text. `tag` and `attributes` are our own. */
void cp_print_element(struct cp_sink *out, const char *tag, const char *attributes,
                      const char *format, ...) CP_PRINTF(4, 5);

/* ---- json.c ----
 *
 * jansson encodes every name and value. Only the objects and lists that are begun here stay open,
 * so that a long list is written a record at a time. Each function takes over the reference to its
 * value, and leaves a NULL value out. `name` is NULL in a list and for the outermost object. */

void cp_json_add(struct cp_sink *out, const char *name, json_t *value);
void cp_json_add_item(struct cp_sink *out, json_t *value);

/* An item that is a list of results of json_dumps(), for values that recur too often to encode
 * each time. */
void cp_json_add_row(struct cp_sink *out, const char *const *items, size_t count);

/* It starts with the members of `first`, on one line, if that is not NULL. */
void cp_json_begin_object(struct cp_sink *out, const char *name, json_t *first);
void cp_json_end_object(struct cp_sink *out);
void cp_json_begin_list(struct cp_sink *out, const char *name);
void cp_json_end_list(struct cp_sink *out);

/* Invalid bytes become U+FFFD. NULL for NULL, and if memory runs out. */
json_t *cp_json_text(const char *text);

/* ---- amounts.c ---- */

struct cp_short_text {
    char text[32];
};

/* Such as "1,234,567". */
struct cp_short_text cp_count_text(uint64_t count);

/* Such as "1.2 MB", in powers of 1024. */
struct cp_short_text cp_size_text(uint64_t bytes);

/* Such as "250 ms", "40 s" or "3 min". */
struct cp_short_text cp_duration_text(uint64_t milliseconds);

static inline double cp_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline const char *cp_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
