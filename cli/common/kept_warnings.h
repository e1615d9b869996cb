/* Warnings that are printed at once, and kept for the JSON answer. Zeroed, there are none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct kept_warnings {
    char **texts;
    size_t count;
};

/* Takes over `text`, which comes from format_text. */
void warn_and_keep(struct kept_warnings *warnings, char *text);

/* As answer_begin. */
void answer_begin_with_kept(bool complete, const struct kept_warnings *warnings);

void kept_warnings_free(struct kept_warnings *warnings);
