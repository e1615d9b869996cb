/* The table-valued function items(), which holds one batch of a collection at a time. A delegate is
 * a collection too: each key is a method, and its value the target. */
#include "query/address.h"
#include "query/table.h"
#include "query/values/cells.h"
#include "query/values/values.h"

enum column {
    POSITION,
    KEY,
    VALUE,
    ADDRESS,
    TYPE,
    KEY_ADDRESS,
    COLLECTION
};

enum {
    BATCH_SIZE = 256
};

struct cursor {
    struct query_cursor base;
    uint64_t collection;
    const struct clrpeek_items *batch;
};

static int plan_scan(void *context CP_UNUSED, sqlite3_index_info *plan)
{
    enum {
        USUAL_ITEMS = 25
    };
    bool is_named = false;
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
        if (constraint->iColumn != COLLECTION || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        is_named = true;
        if (!constraint->usable)
            continue;
        plan->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){1, .omit = true};
        plan->estimatedRows = USUAL_ITEMS;
        plan->estimatedCost = USUAL_ITEMS;
        return SQLITE_OK;
    }
    /* SQLite then tries another order of the join. Without an argument, `start` says so. */
    return is_named ? SQLITE_CONSTRAINT : SQLITE_OK;
}

static void close_cursor(struct query_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    clrpeek_answer_free(cursor->batch);
    cursor->batch = NULL;
}

static enum clrpeek_status read_batch(struct cursor *cursor)
{
    struct clrpeek_show_options show = QUERY_VALUE_OPTIONS;
    show.max_items = BATCH_SIZE;
    struct clrpeek_items_options options = {sizeof(options), .address = cursor->collection,
                                            .from = cursor->batch ? cursor->batch->rest : NULL,
                                            .show = &show};
    const struct clrpeek_items *batch = NULL;
    struct query_session *session = cursor->base.session;
    enum clrpeek_status status =
        clrpeek_items_read(session->snapshot, &options, &batch, &session->error);
    close_cursor(&cursor->base);
    cursor->batch = batch;
    cursor->base.at_end = !batch || !batch->item_count;
    return status;
}

static bool may_have_items(struct query_cursor *base)
{
    const struct clrpeek_type_filter **enumerable = base->context;
    enum clrpeek_kinship kinship;
    if (!*enumerable &&
        clrpeek_type_filter_make(base->session->snapshot, "IEnumerable", enumerable, NULL))
        return true;
    return clrpeek_object_is_a(*enumerable, ((struct cursor *)base)->collection, &kinship, NULL) ||
           kinship != CLRPEEK_KINSHIP_NO;
}

static void release_filter(void *context)
{
    const struct clrpeek_type_filter **enumerable = context;
    clrpeek_answer_free(*enumerable);
    free(enumerable);
}

static bool start(struct query_cursor *base, int plan CP_UNUSED, const char *plan_text CP_UNUSED,
                  int count, sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    struct query_session *session = base->session;
    close_cursor(base);
    if (!count)
        return query_fail(session, "items needs the address of a collection, as in items(address)");
    base->at_end = !query_value_address(values[0], &cursor->collection);
    if (base->at_end)
        return true;
    enum clrpeek_status status = read_batch(cursor);
    if (status != CLRPEEK_UNSUPPORTED && status != CLRPEEK_NOT_FOUND)
        return status == CLRPEEK_OK;
    /* A column may hold anything, so what has no items is no mistake. */
    char *text = format_text("items() gave no rows: %s", session->error.message);
    if (status == CLRPEEK_UNSUPPORTED && may_have_items(base))
        query_note_gap(session, "unsupported", text);
    else
        query_warn(session, "remark", text);
    return true;
}

static bool next(struct query_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if ((uint64_t)base->row < cursor->batch->first + cursor->batch->item_count)
        return true;
    base->at_end = !cursor->batch->rest;
    return base->at_end || read_batch(cursor) == CLRPEEK_OK;
}

static bool give_column(struct query_cursor *base, int column, sqlite3_context *result)
{
    struct cursor *cursor = (struct cursor *)base;
    const struct clrpeek_value *item =
        cursor->batch->items[(uint64_t)base->row - cursor->batch->first];
    bool is_call = item->kind == CLRPEEK_VALUE_CALL;
    const struct clrpeek_value *value = is_call ? item->target : item;
    switch (column) {
    case POSITION:
        sqlite3_result_int64(result, base->row);
        break;
    case KEY:
        if (item->key)
            query_result_cell(base->session, result, item->key);
        else
            query_result_copy(result, is_call ? item->text : item->name);
        break;
    case VALUE:
        query_result_cell(base->session, result, value);
        break;
    case ADDRESS:
        query_result_address(result, value ? value->object : 0);
        break;
    case TYPE:
        query_result_copy(result, value ? value->type : NULL);
        break;
    case KEY_ADDRESS:
        query_result_address(result, item->key ? item->key->object : 0);
        break;
    default:
        query_result_address(result, cursor->collection);
    }
    return true;
}

/* SQLite compares these only among the rows of one collection, unless an OR names several. */
static int64_t identity(struct query_cursor *base)
{
    static const uint64_t SPREAD = 0x9e3779b97f4a7c15;
    return (int64_t)(((struct cursor *)base)->collection * SPREAD + (uint64_t)base->row);
}

int query_items_register(struct query_session *session)
{
    static const struct query_table table = {
        .name = "items",
        .columns = "position INTEGER, key, value, address " QUERY_ADDRESS
                   ", type TEXT, key_address " QUERY_ADDRESS ", collection HIDDEN " QUERY_ADDRESS,
        .cursor_size = sizeof(struct cursor),
        .plan = plan_scan,
        .start = start,
        .next = next,
        .column = give_column,
        .identity = identity,
        .close = close_cursor,
    };
    return query_table_register(session, &table, allocate(1, sizeof(void *)), release_filter);
}
