/* The command's own warnings, kept with their codes for the JSON answer. Zeroed, there are none. */
#pragma once

#include <clrpeek/clrpeek.h>

struct kept_warnings {
    const struct clrpeek_diagnostic **items;
    size_t count;
};

/* `code` is one of docs/diagnostics.md. Takes over `text`, which comes from format_text. */
void keep_warning(struct kept_warnings *warnings, const char *code, char *text);

/* The same, and prints it at once. */
void warn_and_keep(struct kept_warnings *warnings, const char *code, char *text);

/* Copies some of the library's. */
void keep_diagnostics(struct kept_warnings *warnings,
                      const struct clrpeek_diagnostic *const *diagnostics, size_t count);

void kept_warnings_free(struct kept_warnings *warnings);
