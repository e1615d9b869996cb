/* Async chains, for people and as JSON. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>

struct chain_choice {
    const char *match; /* a part of some method's name, or NULL */
    size_t top;        /* 0 for all */
};

void chains_print(const struct clrpeek_chains *chains, struct chain_choice choice);

/* Adds `pending_methods` and `chains` to the answer. */
void chains_write_json(const struct clrpeek_chains *chains, struct chain_choice choice);

/* Such as "Task.Delay". The caller frees it. */
char *awaited_phrase(const struct clrpeek_chain *chain);

/* Whether it is a cycle with no way out, such as WhenAny or a timeout. */
bool chain_is_deadlocked(const struct clrpeek_chain *chain);
