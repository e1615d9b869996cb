/* Async chains, for people and as JSON. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/print.h"

struct chain_choice {
    const char *match; /* a part of some method's name, or NULL */
    bool folds_libraries;
    size_t top; /* 0 for all */
};

void chains_print(struct cp_sink *out, const struct clrpeek_chains *chains,
                  struct chain_choice choice);

/* Adds `pending_methods` and `chains` to the answer. */
void chains_write_json(struct cp_sink *out, const struct clrpeek_chains *chains,
                       struct chain_choice choice);
