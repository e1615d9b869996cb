#include "query/rows.h"

#include <math.h>
#include <string.h>

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"

enum {
    GATHERED_ROWS_MAX = 1000,
    GATHERED_BYTES_MAX = 4 << 20,
    /* A longer text is shown whole, but does not push the other rows apart. */
    WIDTH_MAX = 100,
};

struct query_column {
    char *name;
    size_t width;
    bool has_numbers, has_texts;
};

void query_rows_init(struct query_rows *rows, sqlite3_stmt *statement)
{
    rows->column_count = (size_t)sqlite3_column_count(statement);
    rows->columns = allocate(rows->column_count, sizeof(*rows->columns));
    rows->cells = allocate((GATHERED_ROWS_MAX + 1) * rows->column_count, sizeof(sqlite3_value *));
    /* Two members of a JSON object cannot share a name. SQLite numbers a subquery's like this. */
    json_t *taken = json_object();
    for (size_t i = 0; i < rows->column_count; i++) {
        char *given = required(cp_utf8_repair(sqlite3_column_name(statement, (int)i) ?: ""));
        char *name = format_text("%s", given);
        for (size_t copy = 1; json_object_get(taken, name); copy++) {
            free(name);
            name = format_text("%s:%zu", given, copy);
        }
        put(taken, name, json_true());
        rows->columns[i].name = name;
        free(given);
    }
    json_decref(taken);
}

void query_rows_free(struct query_rows *rows)
{
    for (size_t i = 0; i < rows->gathered_count * rows->column_count; i++)
        sqlite3_value_free(rows->cells[i]);
    for (size_t i = 0; i < rows->column_count; i++)
        free(rows->columns[i].name);
    free(rows->cells);
    free(rows->columns);
}

bool query_rows_gather(struct query_rows *rows, sqlite3_stmt *statement)
{
    sqlite3_value **cells = rows->cells + rows->gathered_count++ * rows->column_count;
    for (size_t i = 0; i < rows->column_count; i++) {
        cells[i] = sqlite3_value_dup(sqlite3_column_value(statement, (int)i));
        if (!cells[i])
            return false;
        int type = sqlite3_value_type(cells[i]);
        if (type == SQLITE_TEXT || type == SQLITE_BLOB)
            rows->gathered_bytes += (size_t)sqlite3_value_bytes(cells[i]);
    }
    return true;
}

bool query_rows_are_enough(const struct query_rows *rows)
{
    return rows->gathered_count == GATHERED_ROWS_MAX || rows->gathered_bytes > GATHERED_BYTES_MAX;
}

bool query_rows_say_nothing(const struct query_rows *rows)
{
    for (size_t i = 0; rows->gathered_count == 1 && i < rows->column_count; i++) {
        int type = sqlite3_value_type(rows->cells[i]);
        if (type == SQLITE_NULL || (type == SQLITE_INTEGER && !sqlite3_value_int64(rows->cells[i])))
            return true;
    }
    return !rows->gathered_count;
}

/* ---- Cells ---- */

struct cell {
    bool is_number;
    const char *text; /* NULL for NULL */
    char *owned;
};

static char *hex_of(const unsigned char *bytes, size_t size)
{
    char *text = allocate(2 * size + 1, 1);
    for (size_t i = 0; i < 2 * size; i++)
        text[i] = "0123456789abcdef"[(i % 2 ? bytes[i / 2] : bytes[i / 2] >> 4) & 0xf];
    return text;
}

/* False if memory runs out. */
static bool read_cell(sqlite3_value *value, struct cell *cell)
{
    int type = sqlite3_value_type(value);
    *cell = (struct cell){.is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT};
    if (type == SQLITE_BLOB) {
        const unsigned char *bytes = sqlite3_value_blob(value);
        size_t size = (size_t)sqlite3_value_bytes(value);
        if (bytes || !size)
            cell->text = cell->owned = hex_of(bytes, size);
    } else {
        cell->text = (const char *)sqlite3_value_text(value);
    }
    return cell->text || type == SQLITE_NULL;
}

static bool is_plain(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* ---- The table ---- */

static size_t width_of(const char *text)
{
    if (is_plain(text))
        return strlen(text);
    char *escaped = escape_text(text);
    size_t width = escaped_width(escaped);
    free(escaped);
    return width;
}

static void widen(struct query_column *column, size_t width)
{
    if (width > column->width)
        column->width = width < WIDTH_MAX ? width : WIDTH_MAX;
}

static void pad(struct cp_sink *out, size_t count)
{
    while (count--)
        cp_sink_write(out, " ", 1);
}

static void print_aligned(struct query_rows *rows, size_t index, enum style style, const char *text)
{
    const struct query_column *column = &rows->columns[index];
    size_t width = width_of(text), room = column->width > width ? column->width - width : 0;
    bool is_right = column->has_numbers && !column->has_texts;
    pad(rows->out, (index ? 2 : 0) + (is_right ? room : 0));
    if (style == STYLE_PLAIN && is_plain(text))
        cp_sink_put(rows->out, text);
    else
        print_styled(rows->out, style, "%s", text);
    if (!is_right && index + 1 < rows->column_count)
        pad(rows->out, room);
}

static void measure(struct query_rows *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        struct query_column *column = &rows->columns[i];
        widen(column, width_of(column->name));
        for (size_t row = 0; row < rows->gathered_count; row++) {
            struct cell cell;
            read_cell(rows->cells[row * rows->column_count + i], &cell);
            widen(column, width_of(cell.text ?: "NULL"));
            column->has_numbers |= cell.is_number;
            column->has_texts |= cell.text && !cell.is_number;
            free(cell.owned);
        }
    }
}

/* ---- CSV ---- */

/* Whether a spreadsheet might run it; see OWASP's "CSV Injection". Some trim a cell first, and some
 * take the full-width forms of the signs too. */
static bool looks_like_formula(const char *text)
{
    static const char *const SIGNS[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    const char *start = text + strspn(text, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (*start == *SIGNS[i] && strncmp(start, SIGNS[i], strlen(SIGNS[i])) == 0)
            return true;
    }
    return *text == '\t' || *text == '\r' || *text == '\n';
}

/* Tabs and the ends of lines stay, within the quotes. Other controls are escaped, as in a table. */
static void print_csv_text(struct cp_sink *out, const char *text)
{
    bool is_formula = looks_like_formula(text);
    if (*text && !is_formula && is_plain(text) && !strpbrk(text, ",;\" ")) {
        cp_sink_put(out, text);
        return;
    }
    cp_sink_put(out, is_formula ? "\"'" : "\"");
    while (*text) {
        size_t length = strcspn(text, "\"\t\r\n");
        bool is_lone_return = text[0] == '\r' && text[1] != '\n';
        if (length || is_lone_return)
            cp_print(out, "%.*s", (int)(length ?: 1), text);
        else
            cp_sink_write(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
        text += length ?: 1;
    }
    cp_sink_put(out, "\"");
}

/* ---- Rows ---- */

static bool print_json_row(struct query_rows *rows, sqlite3_value **values)
{
    json_t *object = json_object();
    for (size_t i = 0; i < rows->column_count; i++) {
        int type = sqlite3_value_type(values[i]);
        struct cell cell = {0};
        json_t *member;
        if (type == SQLITE_INTEGER) {
            member = json_integer(sqlite3_value_int64(values[i]));
        } else if (type == SQLITE_FLOAT && isfinite(sqlite3_value_double(values[i]))) {
            member = json_real(sqlite3_value_double(values[i]));
        } else if (read_cell(values[i], &cell)) {
            member = text_value(cell.text);
        } else {
            json_decref(object);
            return false;
        }
        put(object, rows->columns[i].name, member);
        free(cell.owned);
    }
    cp_json_add_item(rows->out, object);
    return true;
}

static void print_cell(struct query_rows *rows, size_t index, struct cell cell, enum style style)
{
    if (rows->format == QUERY_TABLE) {
        print_aligned(rows, index, cell.text ? style : STYLE_FAINT, cell.text ?: "NULL");
    } else {
        cp_sink_write(rows->out, ",", index > 0);
        if (cell.is_number)
            cp_sink_put(rows->out, cell.text);
        else if (cell.text || rows->column_count == 1) /* readers pass over an empty line */
            print_csv_text(rows->out, cell.text ?: "");
    }
    if (index + 1 == rows->column_count)
        cp_sink_put(rows->out, "\n");
}

static bool print_row(struct query_rows *rows, sqlite3_value **values)
{
    rows->printed_count++;
    if (rows->format == QUERY_JSON)
        return print_json_row(rows, values);
    for (size_t i = 0; i < rows->column_count; i++) {
        struct cell cell;
        if (!read_cell(values[i], &cell))
            return false;
        print_cell(rows, i, cell, STYLE_PLAIN);
        free(cell.owned);
    }
    return true;
}

static void print_names(struct query_rows *rows)
{
    if (rows->format == QUERY_JSON) {
        json_t *names = json_array();
        for (size_t i = 0; i < rows->column_count; i++)
            json_array_append_new(names, text_value(rows->columns[i].name));
        cp_json_add(rows->out, "columns", names);
        cp_json_begin_list(rows->out, "rows");
        return;
    }
    if (rows->format == QUERY_TABLE && rows->column_count) {
        measure(rows);
        cp_print(rows->out, "\n");
    }
    for (size_t i = 0; i < rows->column_count; i++)
        print_cell(rows, i, (struct cell){.text = rows->columns[i].name}, STYLE_HEADING);
}

bool query_rows_print_gathered(struct query_rows *rows)
{
    print_names(rows);
    for (size_t i = 0; i < rows->gathered_count; i++) {
        if (!print_row(rows, rows->cells + i * rows->column_count))
            return false;
    }
    return true;
}

bool query_rows_print(struct query_rows *rows, sqlite3_stmt *statement)
{
    sqlite3_value **values = rows->cells + GATHERED_ROWS_MAX * rows->column_count;
    for (size_t i = 0; i < rows->column_count; i++)
        values[i] = sqlite3_column_value(statement, (int)i);
    return print_row(rows, values);
}

void query_rows_end(struct query_rows *rows, bool is_complete)
{
    if (rows->format == QUERY_JSON)
        cp_json_end_list(rows->out);
    if (rows->format != QUERY_TABLE || !rows->column_count)
        return;
    print_styled(rows->out, is_complete ? STYLE_FAINT : STYLE_EMPHASIS, "(%s row%s%s)",
                 cp_count_text(rows->printed_count).text, cp_plural(rows->printed_count),
                 is_complete ? "" : "; partial");
    cp_print(rows->out, "\n");
}
