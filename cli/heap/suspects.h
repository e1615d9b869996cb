/* Leak suspects in plain words. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdio.h>

#include "common/json_output.h"

/* What it is and how much it retains, in one sentence. The caller frees it. */
char *suspect_headline(const struct clrpeek_retained *retained,
                       const struct clrpeek_suspect *suspect);

json_t *suspects_value(const struct clrpeek_retained *retained);

/* Each also says so if there are none. */
void suspects_print(const struct clrpeek_retained *retained);
void suspects_write_html(FILE *file, const struct clrpeek_retained *retained);
