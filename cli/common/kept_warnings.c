#include "common/kept_warnings.h"

#include <stdlib.h>

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"

void warn_and_keep(struct kept_warnings *warnings, char *text)
{
    report_warning("%s", text);
    warnings->texts = reallocate(warnings->texts, warnings->count + 1, sizeof(*warnings->texts));
    warnings->texts[warnings->count++] = text;
}

void answer_begin_with_kept(bool complete, const struct kept_warnings *warnings)
{
    answer_begin(complete, (const char *const *)warnings->texts, warnings->count);
}

void kept_warnings_free(struct kept_warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->texts[i]);
    free(warnings->texts);
}
