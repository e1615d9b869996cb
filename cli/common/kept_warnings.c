#include "common/kept_warnings.h"

#include <stdlib.h>

#include "common/support.h"
#include "common/terminal.h"

static void keep(struct kept_warnings *warnings, const char *code, const char *text,
                 uint64_t address)
{
    struct clrpeek_diagnostic *kept = allocate(1, sizeof(*kept));
    kept->code = format_text("%s", code);
    kept->text = text;
    kept->address = address;
    warnings->items = reallocate(warnings->items, warnings->count + 1, sizeof(void *));
    warnings->items[warnings->count++] = kept;
}

void keep_warning(struct kept_warnings *warnings, const char *code, char *text)
{
    keep(warnings, code, text, 0);
}

void warn_and_keep(struct kept_warnings *warnings, const char *code, char *text)
{
    report_warning("%s", text);
    keep(warnings, code, text, 0);
}

void keep_diagnostics(struct kept_warnings *warnings,
                      const struct clrpeek_diagnostic *const *diagnostics, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct clrpeek_diagnostic *each = diagnostics[i];
        keep(warnings, each->code, format_text("%s", each->text), each->address);
    }
}

void kept_warnings_free(struct kept_warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        free((char *)warnings->items[i]->code);
        free((char *)warnings->items[i]->text);
        free((void *)warnings->items[i]);
    }
    free(warnings->items);
}
