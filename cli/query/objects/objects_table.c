/* The table objects: a row for each object, dead or alive, from the library's cursor. */
#include "print/phrases.h"
#include "query/address.h"
#include "query/objects/objects_plan.h"
#include "query/objects/parts.h"

struct cursor {
    struct query_cursor base;
    struct objects_search search;
    struct clrpeek_object_cursor *objects;
    const struct clrpeek_object_batch *batch;
    size_t index;
    bool has_noted_unknown, has_checked_stillness;
};

static struct cursor *cursor_of(struct query_cursor *base)
{
    return (struct cursor *)base;
}

static void take_batch(struct cursor *cursor)
{
    cursor->batch = clrpeek_object_cursor_next(cursor->objects);
    cursor->index = 0;
    cursor->base.at_end = !cursor->batch->object_count;
}

static bool start(struct query_cursor *base, int plan, const char *plan_text, int count,
                  sqlite3_value **values)
{
    (void)count;
    struct cursor *cursor = cursor_of(base);
    struct query_session *session = base->session;
    const struct clrpeek_cursor_options options = {sizeof(options),
                                                   .memory_limit = session->memory_limit};
    if (!objects_search_fill(&cursor->search, session, plan, plan_text, values))
        return false;
    if ((base->at_end = cursor->search.is_empty))
        return true;
    if (!cursor->objects &&
        clrpeek_object_cursor_open(session->snapshot, &options, &cursor->objects, &session->error))
        return false;
    if (clrpeek_object_cursor_select(cursor->objects, &cursor->search.selection, &session->error))
        return false;
    take_batch(cursor);
    return true;
}

static bool next(struct query_cursor *base)
{
    struct cursor *cursor = cursor_of(base);
    if (++cursor->index == cursor->batch->object_count)
        take_batch(cursor);
    return true;
}

/* A condition drops a NULL without a word, so the answer has to say that there was one. */
static void note_unknown(struct cursor *cursor)
{
    struct query_session *session = cursor->base.session;
    if (cursor->has_noted_unknown)
        return;
    cursor->has_noted_unknown = true;
    bool was_running = !clrpeek_snapshot_describe(session->snapshot)->consistent;
    const char *cause = was_running ? "the program was at work, and --exact would hold it"
                                    : "objects or roots are missing";
    query_note_gap(session, was_running ? "heap_changed" : "uncertain",
                   format_text("live, retained and dominator are NULL for objects that no root was "
                               "seen to reach, which may not all be garbage: %s",
                               cause));
}

/* Dominators are no surer than the references that they follow from. */
static void check_stillness(struct cursor *cursor)
{
    struct query_session *session = cursor->base.session;
    if (!cursor->has_checked_stillness && !clrpeek_snapshot_describe(session->snapshot)->consistent)
        query_note_gap(session, "heap_changed",
                       format_text("the program was at work, so retained and dominator may miss "
                                   "references that it moved meanwhile; --exact would hold it"));
    cursor->has_checked_stillness = true;
}

static void give_liveness(struct cursor *cursor, const struct clrpeek_object *object, int column,
                          sqlite3_context *result)
{
    bool is_rooted = object->liveness == CLRPEEK_LIVENESS_ROOTED;
    if (is_rooted && column != OBJECTS_LIVE)
        check_stillness(cursor);
    if (object->liveness == CLRPEEK_LIVENESS_UNKNOWN)
        note_unknown(cursor);
    else if (column == OBJECTS_LIVE)
        sqlite3_result_int(result, is_rooted);
    else if (column == OBJECTS_DOMINATOR)
        query_result_address(result, object->dominator);
    else if (is_rooted)
        sqlite3_result_int64(result, (sqlite3_int64)object->retained);
}

static bool give_column(struct query_cursor *base, int column, sqlite3_context *result)
{
    struct cursor *cursor = cursor_of(base);
    const struct clrpeek_object *object = cursor->batch->objects[cursor->index];
    switch (column) {
    case OBJECTS_ADDRESS:
        query_result_address(result, object->address);
        break;
    case OBJECTS_TYPE:
        sqlite3_result_text(result, object->type, -1, SQLITE_STATIC);
        break;
    case OBJECTS_SIZE:
        sqlite3_result_int64(result, (sqlite3_int64)object->size);
        break;
    case OBJECTS_GENERATION:
        sqlite3_result_text(result,
                            clrpeek_generation_name(base->session->snapshot, object->generation),
                            -1, SQLITE_STATIC);
        break;
    case OBJECTS_ORIGIN:
        sqlite3_result_text(result, cp_origin_name(object->origin), -1, SQLITE_STATIC);
        break;
    default:
        give_liveness(cursor, object, column, result);
    }
    return true;
}

static int64_t identify(struct query_cursor *base)
{
    struct cursor *cursor = cursor_of(base);
    return (int64_t)cursor->batch->objects[cursor->index]->address;
}

static void close_cursor(struct query_cursor *base)
{
    objects_search_deinit(&cursor_of(base)->search);
    clrpeek_object_cursor_free(cursor_of(base)->objects);
}

int query_objects_table_register(struct query_session *session)
{
    static const struct query_table table = {
        .name = "objects",
        .columns =
            "address " QUERY_ADDRESS ", type TEXT, size INTEGER, generation " QUERY_GENERATION
            ", live INTEGER, retained INTEGER, dominator " QUERY_ADDRESS ", origin TEXT HIDDEN",
        .cursor_size = sizeof(struct cursor),
        .plan = objects_plan,
        .start = start,
        .next = next,
        .column = give_column,
        .identity = identify,
        .close = close_cursor,
    };
    return query_table_register(session, &table, NULL, NULL);
}
