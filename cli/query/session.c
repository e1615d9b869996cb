#include "query/session.h"

#include <string.h>

#include "common/progress.h"

bool query_fail(struct query_session *session, const char *format, ...)
{
    session->error = (struct clrpeek_error){.status = CLRPEEK_INVALID};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->error.message, sizeof(session->error.message), format, arguments);
    va_end(arguments);
    return false;
}

void query_result_error(sqlite3_context *result, const struct query_session *session)
{
    sqlite3_result_error(result, session->error.message, -1);
}

void query_warn(struct query_session *session, const char *code, char *text)
{
    for (size_t i = 0; i < session->warnings.count; i++) {
        if (strcmp(session->warnings.items[i]->code, code) == 0) {
            free(text);
            return;
        }
    }
    keep_warning(&session->warnings, code, text);
}

void query_note_gap(struct query_session *session, const char *code, char *text)
{
    session->has_gap = true;
    query_warn(session, code, text);
}

bool query_is_interrupted(struct query_session *session)
{
    return progress_was_interrupted() && !query_fail(session, "interrupted");
}

bool query_read_graph(struct query_session *session)
{
    const struct clrpeek_graph_options options = {.size = sizeof(options),
                                                  .memory_limit = session->memory_limit};
    return clrpeek_graph_read(session->snapshot, &options, &session->error) == CLRPEEK_OK;
}

void query_limit_memory(struct query_session *session)
{
    session->memory_mark = sqlite3_memory_used();
    uint64_t limit = session->memory_limit
                         ?: (uint64_t)session->memory_mark / 2 + clrpeek_memory_available() / 2;
    sqlite3_hard_heap_limit64((sqlite3_int64)(limit ?: 1));
}
