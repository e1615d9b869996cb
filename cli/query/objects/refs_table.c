/* The table refs: a row for each reference from one object to another. The plan's number has a bit
 * for each end that is given, and one for whether fields are to be named. */
#include "query/address.h"
#include "query/objects/parts.h"

enum column {
    SOURCE,
    TARGET,
    FIELD,
};

struct cursor {
    struct query_cursor base;
    struct clrpeek_reference_cursor *references;
    const struct clrpeek_reference_batch *batch;
    size_t index;
    bool has_noted_running;
};

static struct cursor *cursor_of(struct query_cursor *base)
{
    return (struct cursor *)base;
}

static int plan_search(void *context, sqlite3_index_info *plan)
{
    enum {
        ALL_ROWS = 20 * 1000 * 1000,
        ROWS_OF_OBJECT = 3,
    };
    (void)context;
    int count = 0;
    plan->idxNum = (int)(plan->colUsed & 1 << FIELD);
    for (int column = SOURCE; column <= TARGET; column++) {
        for (int i = 0; i < plan->nConstraint && !(plan->idxNum >> column & 1); i++) {
            const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
            if (!constraint->usable || constraint->iColumn != column ||
                !query_gives_address(plan, i))
                continue;
            bool is_exact = query_collates_by(plan, i, "address");
            plan->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++count, is_exact};
            plan->idxNum |= 1 << column;
        }
    }
    plan->estimatedRows = count ? ROWS_OF_OBJECT / count : ALL_ROWS;
    plan->estimatedCost = (double)plan->estimatedRows + 1;
    plan->orderByConsumed =
        plan->nOrderBy == 1 && plan->aOrderBy[0].iColumn == SOURCE && !plan->aOrderBy[0].desc;
    return SQLITE_OK;
}

static bool take_batch(struct cursor *cursor)
{
    struct query_session *session = cursor->base.session;
    if (clrpeek_reference_cursor_next(cursor->references, &cursor->batch, &session->error))
        return false;
    cursor->index = 0;
    cursor->base.at_end = !cursor->batch->reference_count;
    if (cursor->batch->was_running && !cursor->has_noted_running)
        query_note_gap(session, "heap_changed",
                       format_text("the program was at work, so references that it moved meanwhile "
                                   "may be missing; --exact would hold it"));
    cursor->has_noted_running = cursor->batch->was_running;
    return true;
}

static bool start(struct query_cursor *base, int plan, const char *plan_text, int count,
                  sqlite3_value **values)
{
    (void)plan_text, (void)count;
    struct cursor *cursor = cursor_of(base);
    struct query_session *session = base->session;
    struct clrpeek_reference_selection selection = {
        .size = sizeof(selection), .flags = plan >> FIELD & 1 ? CLRPEEK_REFERENCE_FIELDS : 0};
    /* A second search is one of a join or a subquery, and many more will follow. */
    if (session->is_for_one_statement && !cursor->references)
        selection.flags |= CLRPEEK_REFERENCE_ONCE;
    uint64_t *ends[] = {[SOURCE] = &selection.source, [TARGET] = &selection.target};
    for (int column = SOURCE; column <= TARGET; column++) {
        if (plan >> column & 1)
            base->at_end |= !query_value_address(*values++, ends[column]) || !*ends[column];
    }
    if (base->at_end)
        return true;

    const struct clrpeek_cursor_options options = {sizeof(options),
                                                   .memory_limit = session->memory_limit};
    if (!cursor->references && clrpeek_reference_cursor_open(session->snapshot, &options,
                                                             &cursor->references, &session->error))
        return false;
    return !clrpeek_reference_cursor_select(cursor->references, &selection, &session->error) &&
           take_batch(cursor);
}

static bool next(struct query_cursor *base)
{
    struct cursor *cursor = cursor_of(base);
    return ++cursor->index < cursor->batch->reference_count || take_batch(cursor);
}

static const char *field_of(const struct clrpeek_reference *reference)
{
    if (reference->kind == CLRPEEK_STEP_DEPENDENT)
        return "(dependent handle)";
    if (reference->kind == CLRPEEK_STEP_LOADER)
        return "(collectible type)";
    return reference->field;
}

static bool give_column(struct query_cursor *base, int column, sqlite3_context *result)
{
    struct cursor *cursor = cursor_of(base);
    const struct clrpeek_reference *reference = cursor->batch->references[cursor->index];
    if (column == FIELD)
        sqlite3_result_text(result, field_of(reference), -1, SQLITE_TRANSIENT);
    else
        query_result_address(result, column == SOURCE ? reference->source : reference->target);
    return true;
}

static int64_t identify(struct query_cursor *base)
{
    struct cursor *cursor = cursor_of(base);
    return (int64_t)cursor->batch->references[cursor->index]->id;
}

static void close_cursor(struct query_cursor *base)
{
    clrpeek_reference_cursor_free(cursor_of(base)->references);
}

int query_refs_table_register(struct query_session *session)
{
    static const struct query_table table = {
        .name = "refs",
        .columns = "source " QUERY_ADDRESS ", target " QUERY_ADDRESS ", field TEXT",
        .cursor_size = sizeof(struct cursor),
        .plan = plan_search,
        .start = start,
        .next = next,
        .column = give_column,
        .identity = identify,
        .close = close_cursor,
    };
    return query_table_register(session, &table, NULL, NULL);
}
