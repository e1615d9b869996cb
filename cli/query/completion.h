/* What may follow the start of a name at the prompt: a command, keyword, table, column or function;
 * and in quotes or after a command, a type or field of the target. */
#pragma once

#include "query/session.h"

struct completion {
    char *typed;       /* the start of the name, up to the cursor */
    char *replacement; /* for that, or NULL if the choices have no more in common */
    char **choices;    /* in order */
    size_t count;
};

/* `cursor` is an offset in `text`. */
struct completion completion_find(struct query_session *session, const char *text, size_t cursor);

void completion_free(struct completion *completion);
