/* Generations in SQL: the collector's own names, under a collation that knows their order. */
#include <string.h>

#include "query/objects/parts.h"

static void warn_of_stranger(struct query_session *session, const char *text, size_t length)
{
    /* Only the first remark is kept, and a comparison may be made for millions of rows. */
    for (size_t i = 0; i < session->warnings.count; i++) {
        if (strcmp(session->warnings.items[i]->code, "remark") == 0)
            return;
    }
    struct cp_sink names = cp_sink_to_memory(CP_MEDIUM_RAW);
    const char *name;
    for (uint32_t rank = 0; (name = clrpeek_generation_name(session->snapshot, rank)); rank++)
        cp_sink_printf(&names, "%s%s", rank ? ", " : "", name);
    char *list = required(cp_sink_take(&names));
    query_warn(
        session, "remark",
        format_text("there is no generation '%.*s'; this runtime has %s", (int)length, text, list));
    free(list);
}

uint32_t query_generation_rank(struct query_session *session, const char *text, size_t length)
{
    const char *name;
    uint32_t rank = 0;
    for (; (name = clrpeek_generation_name(session->snapshot, rank)); rank++) {
        bool is_number = length == 1 && text[0] == (char)('0' + rank);
        if (is_number || (strlen(name) == length && memcmp(name, text, length) == 0))
            return rank;
    }
    warn_of_stranger(session, text, length);
    return rank;
}

static int collate(void *context, int a_length, const void *a, int b_length, const void *b)
{
    struct query_session *session = context;
    /* A statement that reads no table runs without a snapshot. */
    if (session->snapshot) {
        uint32_t first = query_generation_rank(session, a, (size_t)a_length);
        uint32_t second = query_generation_rank(session, b, (size_t)b_length);
        if (first != second || clrpeek_generation_name(session->snapshot, first))
            return compare_numbers(first, second);
    }
    int shared = a_length < b_length ? a_length : b_length;
    return (shared ? memcmp(a, b, (size_t)shared) : 0) ?: a_length - b_length;
}

int query_generations_register(struct query_session *session)
{
    return sqlite3_create_collation(session->database, "generation", SQLITE_UTF8, session, collate);
}
