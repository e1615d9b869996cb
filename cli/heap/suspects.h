/* Leak suspects as JSON, as text and as HTML. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdio.h>

#include "common/json_output.h"

json_t *suspects_value(const struct clrpeek_retained *retained);

/* Each also says so if there are none. */
void suspects_print(struct cp_sink *out, const struct clrpeek_retained *retained);
void suspects_write_html(struct cp_sink *out, const struct clrpeek_retained *retained);
