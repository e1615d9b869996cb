#include "query/listing.h"

#include <string.h>

#include "query/address.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_INTEGER,
    COLUMN_FLAG,
    COLUMN_ADDRESS,
};

struct entry {
    uint64_t hash;
    size_t row;
};

struct column {
    char *name;
    enum column_type type;
    struct entry *index; /* by hash and then by row; NULL until it is needed */
};

struct state {
    struct listing listing;
    const struct listing_kind *kind;
    struct listing *next;
    struct query_table table;
    struct column *columns;
    int column_count;
    bool is_planned, is_read, has_costly;
};

struct cursor {
    struct query_cursor base;
    const struct entry *index; /* NULL for a scan of all rows */
    size_t position, end;
    json_t *row; /* NULL until a column is asked for */
};

static bool read_answer(struct state *state)
{
    return state->is_read || (state->is_read = state->kind->read(&state->listing));
}

static bool is_costly(const struct state *state, int column)
{
    return state->kind->read_costly && column >= state->kind->first_costly;
}

/* ---- Indexes. SQLite checks each row that they give, so hashes may collide. ---- */

/* FNV-1a. */
static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static uint64_t hash_member(const struct column *column, json_t *member)
{
    if (column->type == COLUMN_INTEGER)
        return (uint64_t)json_integer_value(member);
    if (column->type == COLUMN_ADDRESS)
        return strtoull(json_string_value(member) ?: "", NULL, 16);
    if (!member || json_is_string(member))
        return hash_text(json_string_value(member));
    char *text = required(json_dumps(member, JSON_COMPACT | JSON_ENCODE_ANY));
    uint64_t hash = hash_text(text);
    free(text);
    return hash;
}

static uint64_t hash_value(const struct column *column, sqlite3_value *value)
{
    uint64_t address;
    if (column->type == COLUMN_ADDRESS)
        return query_value_address(value, &address) ? address : 0;
    return column->type == COLUMN_INTEGER ? (uint64_t)sqlite3_value_int64(value)
                                          : hash_text((const char *)sqlite3_value_text(value));
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    return compare_numbers(first->hash, second->hash) ?: compare_numbers(first->row, second->row);
}

static void build_index(const struct state *state, struct column *column)
{
    size_t count = state->listing.row_count;
    column->index = allocate(count, sizeof(*column->index));
    for (size_t i = 0; i < count; i++) {
        json_t *row = state->kind->row(&state->listing, i);
        column->index[i] =
            (struct entry){hash_member(column, json_object_get(row, column->name)), i};
        json_decref(row);
    }
    qsort(column->index, count, sizeof(*column->index), compare_entries);
}

/* Narrows the cursor to the entries with that hash. */
static void seek(struct cursor *cursor, uint64_t hash)
{
    for (size_t high = cursor->end; cursor->position < high;) {
        size_t middle = cursor->position + (high - cursor->position) / 2;
        if (cursor->index[middle].hash < hash)
            cursor->position = middle + 1;
        else
            high = middle;
    }
    size_t end = cursor->position;
    while (end < cursor->end && cursor->index[end].hash == hash)
        end++;
    cursor->end = end;
}

/* ---- The table ---- */

/* The plan is 0 for a scan, and otherwise one more than the column whose index is used. An index of
 * addresses or numbers is the more likely to tell rows apart. */
static int plan_scan(void *context, sqlite3_index_info *plan)
{
    enum {
        ALL_ROWS = 1000,
        ROWS_WITH_A_TEXT = 100,
        ROWS_WITH_A_NUMBER = 10,
    };
    struct state *state = context;
    state->is_planned = true;
    plan->estimatedRows = ALL_ROWS;
    int best = -1;
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *each = &plan->aConstraint[i];
        if (!each->usable || each->op != SQLITE_INDEX_CONSTRAINT_EQ || each->iColumn < 0 ||
            is_costly(state, each->iColumn))
            continue;
        enum column_type type = state->columns[each->iColumn].type;
        int rows = type == COLUMN_TEXT ? ROWS_WITH_A_TEXT : ROWS_WITH_A_NUMBER;
        const char *collation = sqlite3_vtab_collation(plan, i);
        bool is_exact = strcasecmp(collation, "binary") == 0 ||
                        (type != COLUMN_TEXT && strcasecmp(collation, "address") == 0);
        if (type != COLUMN_FLAG && is_exact && rows < plan->estimatedRows) {
            best = i;
            plan->estimatedRows = rows;
        }
    }
    if (best >= 0) {
        plan->idxNum = plan->aConstraint[best].iColumn + 1;
        plan->aConstraintUsage[best].argvIndex = 1;
    }
    plan->estimatedCost = (double)plan->estimatedRows;
    return SQLITE_OK;
}

static void drop_row(struct query_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    json_decref(cursor->row);
    cursor->row = NULL;
}

static bool start(struct query_cursor *base, int plan, const char *plan_text, int count,
                  sqlite3_value **values)
{
    (void)plan_text, (void)count;
    struct cursor *cursor = (struct cursor *)base;
    struct state *state = base->context;
    if (!read_answer(state))
        return false;
    drop_row(base);
    cursor->index = NULL;
    cursor->position = 0;
    cursor->end = state->listing.row_count;
    if (plan) {
        struct column *column = &state->columns[plan - 1];
        if (!column->index)
            build_index(state, column);
        cursor->index = column->index;
        seek(cursor, hash_value(column, values[0]));
    }
    base->at_end = cursor->position == cursor->end;
    return true;
}

static bool next(struct query_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    drop_row(base);
    base->at_end = ++cursor->position == cursor->end;
    return true;
}

static int64_t identity(struct query_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return (int64_t)(cursor->index ? cursor->index[cursor->position].row : cursor->position);
}

static bool give_column(struct query_cursor *base, int number, sqlite3_context *result)
{
    struct cursor *cursor = (struct cursor *)base;
    struct state *state = base->context;
    const struct column *column = &state->columns[number];
    if (is_costly(state, number) && !state->has_costly) {
        state->has_costly = state->kind->read_costly(&state->listing);
        if (!state->has_costly)
            return false;
    }
    if (is_costly(state, number) && !json_object_get(cursor->row, column->name))
        drop_row(base);
    if (!cursor->row)
        cursor->row = state->kind->row(&state->listing, (size_t)identity(base));

    json_t *member = json_object_get(cursor->row, column->name);
    if (column->type == COLUMN_FLAG)
        sqlite3_result_int(result, json_is_true(member));
    else if (json_is_integer(member))
        sqlite3_result_int64(result, json_integer_value(member));
    else if (json_is_string(member))
        sqlite3_result_text(result, json_string_value(member), -1, SQLITE_TRANSIENT);
    else if (member)
        sqlite3_result_text(result, required(json_dumps(member, JSON_COMPACT)), -1, free);
    return true;
}

static void release(void *context)
{
    struct state *state = context;
    for (int i = 0; i < state->column_count; i++) {
        free(state->columns[i].name);
        free(state->columns[i].index);
    }
    free(state->columns);
    free(state->listing.extra);
    free(state);
}

static void add_column(struct state *state, const char *declaration)
{
    static const char *const TYPES[] = {[COLUMN_TEXT] = "TEXT",
                                        [COLUMN_INTEGER] = "INTEGER",
                                        [COLUMN_FLAG] = "FLAG",
                                        [COLUMN_ADDRESS] = QUERY_ADDRESS};
    size_t length = strcspn(declaration, " ");
    struct column column = {.name = format_text("%.*s", (int)length, declaration)};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (strncmp(declaration + length + 1, TYPES[i], strlen(TYPES[i])) == 0)
            column.type = (enum column_type)i;
    }
    state->columns = reallocate(state->columns, (size_t)state->column_count + 1, sizeof(column));
    state->columns[state->column_count++] = column;
}

int query_listing_register(struct query_session *session, const struct listing_kind *kind)
{
    struct state *state = allocate(1, sizeof(*state));
    state->listing.session = session;
    state->kind = kind;
    state->table = (struct query_table){kind->name,  kind->columns, sizeof(struct cursor),
                                        plan_scan,   start,         next,
                                        give_column, identity,      drop_row};
    for (const char *rest = kind->columns; *rest; rest += strspn(rest, ", ")) {
        add_column(state, rest);
        rest += strcspn(rest, ",");
    }
    struct listing *others = session->listings;
    state->next = others;
    session->listings = &state->listing;
    int code = query_table_register(session, &state->table, state, release);
    if (code)
        session->listings = others;
    return code;
}

uint64_t query_listings_hold_flags(const struct query_session *session)
{
    uint64_t flags = 0;
    for (struct state *each = (struct state *)session->listings; each;
         each = (struct state *)each->next)
        flags |= each->is_planned ? each->kind->hold_flags : 0;
    return flags;
}

bool query_listings_read_held(struct query_session *session)
{
    for (struct state *each = (struct state *)session->listings; each;
         each = (struct state *)each->next) {
        if (each->is_planned && each->kind->hold_flags && !read_answer(each))
            return false;
    }
    return true;
}
