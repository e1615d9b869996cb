#include "query/values/cells.h"

#include "query/result.h"
#include "records/records.h"

const struct clrpeek_show_options QUERY_VALUE_OPTIONS = {
    .size = sizeof(QUERY_VALUE_OPTIONS),
    .flags = CLRPEEK_SHOW_SHALLOW,
    .max_characters = CLRPEEK_SHOW_CHARACTERS_MAX,
};

void query_result_spelling(struct query_session *session, sqlite3_context *result,
                           const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_UNREADABLE || value->kind == CLRPEEK_VALUE_NULL)
        return;
    if (value->text && (value->flags & CLRPEEK_VALUE_CUT))
        query_note_gap(session, "limit_reached",
                       format_text("a text is cut at %d characters", CLRPEEK_SHOW_CHARACTERS_MAX));
    if (value->kind == CLRPEEK_VALUE_STRING) {
        query_result_copy(result, value->text);
        return;
    }
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW);
    print_plain_value(&text, value);
    sqlite3_result_text(result, required(cp_sink_take(&text)), -1, free);
}

void query_result_cell(struct query_session *session, sqlite3_context *result,
                       const struct clrpeek_value *value)
{
    if (value && (value->kind == CLRPEEK_VALUE_STRING || !query_result_value(result, value)))
        query_result_spelling(session, result, value);
}
