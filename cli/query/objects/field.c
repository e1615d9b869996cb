/* The function field(address, 'path').
 *
 * It is NULL for an object whose type lacks the field, so that one query can cover many types. If
 * no object gave a value, the name is more likely misspelt, and a warning says so at the end. */
#include <string.h>

#include "query/address.h"
#include "query/objects/parts.h"
#include "query/result.h"
#include "query/suggestion.h"

enum {
    OBJECT,
    PATH,
    TYPES_CONSIDERED = 4096,
};

struct miss {
    const char *missing;
    const struct clrpeek_field_names *present;
    uint64_t steps_before;
};

/* One call in a statement. SQLite keeps it for as long as the path stays the same. */
struct call {
    struct query_session *session;
    struct clrpeek_field_reader *reader;
    bool has_given_value, has_warned;

    /* The furthest step that was missing, once for each type that lacked it. */
    struct miss *misses;
    size_t miss_count;
};

static void add_miss(struct call *call, const struct clrpeek_field *field)
{
    if (call->miss_count && field->steps_before < call->misses->steps_before)
        return;
    if (call->miss_count && field->steps_before > call->misses->steps_before)
        call->miss_count = 0;
    if (call->has_given_value || call->miss_count == TYPES_CONSIDERED)
        return;
    for (size_t i = call->miss_count; i-- > 0;) {
        if (call->misses[i].present == field->present)
            return;
    }
    call->misses = reallocate(call->misses, call->miss_count + 1, sizeof(*call->misses));
    call->misses[call->miss_count++] =
        (struct miss){field->missing, field->present, field->steps_before};
}

static char *list_names(const struct clrpeek_field_names *present)
{
    enum {
        LISTED = 20
    };
    struct cp_sink list = cp_sink_to_memory(CP_MEDIUM_RAW);
    for (size_t i = 0; i < present->name_count && i < LISTED; i++)
        cp_sink_printf(&list, "%s%s", i ? ", " : "; it has ", present->names[i]);
    cp_sink_put(&list, present->name_count > LISTED ? " and more" : "");
    return required(cp_sink_take(&list));
}

/* It speaks of the type that has the nearest name. */
static void warn_of_misses(const struct call *call)
{
    const struct miss *chosen = call->misses;
    struct suggestion nearest = {0};
    for (const struct miss *miss = call->misses; miss < call->misses + call->miss_count; miss++) {
        struct suggestion suggestion = {.wanted = miss->missing};
        for (size_t i = 0; i < miss->present->name_count; i++)
            suggestion_consider(&suggestion, miss->present->names[i]);
        if (!suggestion.best || (nearest.best && nearest.distance <= suggestion.distance)) {
            free(suggestion.best);
            continue;
        }
        free(nearest.best);
        nearest = suggestion;
        chosen = miss;
    }
    char *advice = nearest.best ? format_text("; did you mean '%s'?", nearest.best)
                                : list_names(chosen->present);
    query_warn(call->session, "remark",
               format_text("%s has no field '%s'%s", chosen->present->type ?: "a type",
                           chosen->missing, advice));
    free(advice);
    free(nearest.best);
}

static void end_call(void *data)
{
    struct call *call = data;
    if (call->miss_count && !call->has_given_value)
        warn_of_misses(call);
    clrpeek_field_reader_free(call->reader);
    free(call->misses);
    free(call);
}

static void give_value(struct call *call, const char *path, const struct clrpeek_value *value,
                       sqlite3_context *result)
{
    call->has_given_value |= value->kind != CLRPEEK_VALUE_NULL;
    bool is_given = query_result_value(result, value);
    if (value->kind == CLRPEEK_VALUE_STRING && value->flags & CLRPEEK_VALUE_CUT)
        query_note_gap(call->session, "limit_reached",
                       format_text("field() gives only the first %d characters of a string",
                                   CLRPEEK_SHOW_CHARACTERS_MAX));
    if (is_given || call->has_warned)
        return;
    call->has_warned = true;
    bool has_field = value->field_count && value->fields[0]->name;
    query_warn(
        call->session, "remark",
        format_text("'%s' is a struct, which gives NULL; name a part of it, such as '%s%s%s'", path,
                    path, has_field ? "." : "", has_field ? value->fields[0]->name : "[0]"));
}

static void warn_of_stranger(struct call *call, sqlite3_value *object)
{
    if (!call->has_warned)
        query_warn(
            call->session, "remark",
            format_text("field() gives NULL for '%.100s', which is not the address of an object",
                        (const char *)sqlite3_value_text(object) ?: ""));
    call->has_warned = true;
}

static void read_field(struct call *call, const char *path, sqlite3_value *object,
                       sqlite3_context *result)
{
    struct query_session *session = call->session;
    const struct clrpeek_field *field = NULL;
    uint64_t address;
    enum clrpeek_status status = CLRPEEK_NOT_FOUND;
    if (query_value_address(object, &address))
        status = clrpeek_field_read(call->reader, address, &field, &session->error);
    if (status == CLRPEEK_NOT_FOUND)
        warn_of_stranger(call, object);
    else if (status)
        query_result_error(result, session);
    else if (field->value)
        give_value(call, path, field->value, result);
    else
        add_miss(call, field);
}

static void call_field(sqlite3_context *result, int count, sqlite3_value **values)
{
    (void)count;
    const char *path = (const char *)sqlite3_value_text(values[PATH]);
    if (!path || sqlite3_value_type(values[OBJECT]) == SQLITE_NULL)
        return;
    struct call *call = sqlite3_get_auxdata(result, PATH);
    if (call) {
        read_field(call, path, values[OBJECT], result);
        return;
    }
    struct query_session *session = sqlite3_user_data(result);
    call = allocate(1, sizeof(*call));
    call->session = session;
    if (clrpeek_field_reader_open(session->snapshot, path, &call->reader, &session->error))
        query_result_error(result, session);
    else
        read_field(call, path, values[OBJECT], result);
    sqlite3_set_auxdata(result, PATH, call, end_call);
}

int query_field_register(struct query_session *session)
{
    return sqlite3_create_function(session->database, "field", 2,
                                   SQLITE_UTF8 | SQLITE_DETERMINISTIC, session, call_field, NULL,
                                   NULL);
}
