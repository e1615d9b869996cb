#include "heap/value_text.h"

#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "stacks/stack_text.h"

enum {
    INDENT = 2,
    VARIABLE_INDENT = 8,
    INLINE_FIELDS_MAX = 6,
    INLINE_ITEMS_MAX = 16,
    INLINE_TEXT_MAX = 24,
};

static void print_summary(const struct clrpeek_value *value);

static void indent(unsigned width)
{
    printf("%*s", (int)width, "");
}

static const char *type_of(const struct clrpeek_value *value)
{
    return value->type ? value->type : "<unknown type>";
}

static void print_quoted(const struct clrpeek_value *value, char quote)
{
    const char special[] = {quote, '\\', '\0'};
    putchar(quote);
    for (const char *text = value->text ? value->text : ""; *text;) {
        int plain = (int)strcspn(text, special);
        print_styled(STYLE_LOCATION, "%.*s", plain, text);
        text += plain;
        if (*text)
            print_styled(STYLE_LOCATION, "\\%c", *text++);
    }
    putchar(quote);
    if (value->flags & CLRPEEK_VALUE_CUT)
        print_styled(STYLE_FAINT, "...");
}

static void print_integer(const struct clrpeek_value *value)
{
    if (value->text)
        print_styled(STYLE_PLAIN, "%s", value->text);
    else if (value->kind == CLRPEEK_VALUE_SIGNED)
        printf("%" PRId64, (int64_t)value->bits);
    else
        printf("%" PRIu64, value->bits);
}

/* Whether it is a word or a number, with nothing below it. */
static bool is_short(const struct clrpeek_value *value)
{
    bool is_number =
        value->kind >= CLRPEEK_VALUE_OPTIMISED_AWAY && value->kind <= CLRPEEK_VALUE_POINTER;
    bool is_text = value->kind == CLRPEEK_VALUE_STRING || value->kind == CLRPEEK_VALUE_STRUCT;
    if (value->key || (value->object && value->kind != CLRPEEK_VALUE_STRING))
        return false;
    return is_number || (is_text && value->text && strlen(value->text) <= INLINE_TEXT_MAX);
}

static bool all_short(const struct clrpeek_value *const *values, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++) {
        if (i == limit || !is_short(values[i]))
            return false;
    }
    return count > 0;
}

static bool fits_on_a_line(const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_STRUCT)
        return all_short(value->fields, value->field_count, INLINE_FIELDS_MAX);
    return value->kind == CLRPEEK_VALUE_SEQUENCE && !value->field_count &&
           all_short(value->items, value->item_count, INLINE_ITEMS_MAX) && !value->items[0]->name;
}

/* `{ X = 1, Y = 2 }` or `{ 1, 2, ... }` */
static void print_braced(const struct clrpeek_value *value)
{
    const char *separator = "{ ";
    for (size_t i = 0; i < value->field_count + value->item_count; i++, separator = ", ") {
        bool is_field = i < value->field_count;
        const struct clrpeek_value *part =
            is_field ? value->fields[i] : value->items[i - value->field_count];
        fputs(separator, stdout);
        if (is_field)
            print_styled(STYLE_PLAIN, "%s = ", part->name);
        if (part->field_count + part->item_count && !part->object)
            print_braced(part);
        else
            print_summary(part);
    }
    fputs(value->flags & CLRPEEK_VALUE_CUT ? ", ... }" : " }", stdout);
}

static void print_identity(const struct clrpeek_value *value)
{
    print_styled(STYLE_PLAIN, "%s", type_of(value));
    if (value->object)
        print_styled(STYLE_FAINT, " 0x%" PRIx64, value->object);
}

static void print_call(const struct clrpeek_value *call)
{
    print_styled(STYLE_EMPHASIS, "%s", call->text ? call->text : "<unknown method>");
    if (call->target) {
        fputs(" on ", stdout);
        print_summary(call->target);
    }
}

/* False for a value that has no such form. */
static bool print_scalar(const struct clrpeek_value *value)
{
    switch (value->kind) {
    case CLRPEEK_VALUE_NULL:
        fputs("null", stdout);
        return true;
    case CLRPEEK_VALUE_BOOLEAN:
        fputs(value->bits ? "true" : "false", stdout);
        return true;
    case CLRPEEK_VALUE_SIGNED:
    case CLRPEEK_VALUE_UNSIGNED:
        print_integer(value);
        return true;
    case CLRPEEK_VALUE_POINTER:
        printf("0x%" PRIx64, value->bits);
        return true;
    case CLRPEEK_VALUE_CHARACTER:
        if (value->text && strcmp(value->text, "\uFFFD") != 0)
            print_quoted(value, '\'');
        else
            printf("'\\u%04" PRIx64 "'", value->bits);
        return true;
    case CLRPEEK_VALUE_STRING:
        print_quoted(value, '"');
        return true;
    case CLRPEEK_VALUE_FLOAT:
    case CLRPEEK_VALUE_STRUCT:
        if (value->text)
            print_styled(STYLE_PLAIN, "%s", value->text);
        return value->text;
    default:
        return false;
    }
}

/* What follows the type and address. */
static void print_remarks(const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_SEQUENCE || value->kind == CLRPEEK_VALUE_DICTIONARY)
        printf(", %s item%s", count_text(value->length).text, plural(value->length));
    else if (value->kind == CLRPEEK_VALUE_DELEGATE && value->length > 1)
        printf(", %s calls", count_text(value->length).text);
    if (value->kind == CLRPEEK_VALUE_EXCEPTION && value->text) {
        fputs(": ", stdout);
        print_quoted(value, '"');
    }
    if (value->flags & CLRPEEK_VALUE_REPEATED)
        print_styled(STYLE_FAINT, " (shown above)");
}

/* All that can be said of it in one line, without its contents. */
static void print_summary(const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_OPTIMISED_AWAY) {
        print_styled(STYLE_FAINT, "<optimised away>");
    } else if (value->kind == CLRPEEK_VALUE_UNREADABLE) {
        print_styled(STYLE_ALERT, "<%s>", value->text ? value->text : "unreadable");
    } else if (value->kind == CLRPEEK_VALUE_CALL) {
        print_call(value);
    } else if (!print_scalar(value)) {
        print_identity(value);
        print_remarks(value);
    } else if (value->kind != CLRPEEK_VALUE_STRING && value->object) {
        print_styled(STYLE_FAINT, " (boxed %s 0x%" PRIx64 ")", type_of(value), value->object);
    } else if (value->flags & CLRPEEK_VALUE_CUT) {
        print_styled(STYLE_FAINT, " (%s characters, 0x%" PRIx64 ")", count_text(value->length).text,
                     value->object);
    }
}

static void print_contents(const struct clrpeek_value *value, unsigned width);

/* Ends the line that names the value, and puts what does not fit on it below. */
static void print_value(const struct clrpeek_value *value, unsigned width)
{
    bool is_inline = fits_on_a_line(value);
    if (!is_inline || value->object) {
        print_summary(value);
        fputs(is_inline ? " " : "", stdout);
    }
    if (is_inline)
        print_braced(value);
    putchar('\n');
    if (!is_inline)
        print_contents(value->target ? value->target : value, width + INDENT);
}

static void print_item(const struct clrpeek_value *item, size_t index, unsigned width)
{
    indent(width);
    if (item->kind == CLRPEEK_VALUE_CALL) {
        fputs("calls ", stdout);
    } else if (item->key) {
        putchar('[');
        if (item->key->field_count && !item->key->object)
            print_braced(item->key);
        else
            print_summary(item->key);
        fputs("] = ", stdout);
    } else if (item->name) {
        print_styled(STYLE_PLAIN, "%s = ", item->name);
    } else {
        printf("[%zu] = ", index);
    }
    print_value(item, width);
}

static bool is_hidden(const struct clrpeek_value *owner, size_t index)
{
    const struct clrpeek_value *field = owner->fields[index];
    for (size_t i = index + 1; field->declared_by && i < owner->field_count; i++) {
        if (strcmp(owner->fields[i]->name, field->name) == 0)
            return true;
    }
    return false;
}

static void print_contents(const struct clrpeek_value *value, unsigned width)
{
    for (size_t i = 0; i < value->trace_count; i++) {
        indent(width + INDENT);
        print_frame_line(value->trace[i], false);
    }
    for (size_t i = 0; i < value->field_count; i++) {
        indent(width);
        if (is_hidden(value, i))
            print_styled(STYLE_FAINT, "%s.", value->fields[i]->declared_by);
        print_styled(STYLE_PLAIN, "%s = ", value->fields[i]->name);
        print_value(value->fields[i], width);
    }
    for (size_t i = 0; i < value->item_count; i++)
        print_item(value->items[i], i, width);
    if (value->item_count && value->item_count < value->length) {
        indent(width);
        print_styled(STYLE_FAINT, "... %s more",
                     count_text(value->length - value->item_count).text);
        putchar('\n');
    }
}

void print_object(const struct clrpeek_value *value)
{
    print_styled(STYLE_HEADING, "%s 0x%" PRIx64, type_of(value), value->object);
    if (value->size)
        printf(", %s bytes", count_text(value->size).text);
    print_remarks(value);
    putchar('\n');
    bool is_scalar =
        value->kind <= CLRPEEK_VALUE_STRING || (value->kind == CLRPEEK_VALUE_STRUCT && value->text);
    if (is_scalar) {
        indent(INDENT);
        if (!print_scalar(value))
            print_summary(value);
        putchar('\n');
    }
    print_contents(value, INDENT);
}

static void print_variable_name(const struct clrpeek_variable *variable)
{
    if (variable->name)
        print_styled(STYLE_PLAIN, "%s", variable->name);
    else
        printf("%s%" PRIu32, variable->role == CLRPEEK_VARIABLE_LOCAL ? "local" : "arg",
               variable->index);
}

static void print_variable(const struct clrpeek_variable *variable, bool detailed)
{
    const struct clrpeek_value *value = variable->value;
    indent(VARIABLE_INDENT);
    print_variable_name(variable);
    fputs(" = ", stdout);
    if (value->field_count + value->item_count)
        print_braced(value);
    else
        print_summary(value);
    if (detailed && variable->register_name)
        print_styled(STYLE_FAINT, "  in %s", variable->register_name);
    else if (detailed && variable->address)
        print_styled(STYLE_FAINT, "  at 0x%" PRIx64, variable->address);
    putchar('\n');
}

/* Those that have no value share the last line. A local with neither value nor name says nothing.
 */
void print_variables(const struct clrpeek_variables *variables, bool detailed)
{
    size_t count = variables ? variables->variable_count : 0, listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (variables->variables[i]->value->kind != CLRPEEK_VALUE_OPTIMISED_AWAY)
            print_variable(variables->variables[i], detailed);
    }
    for (size_t i = 0; i < count; i++) {
        const struct clrpeek_variable *variable = variables->variables[i];
        if (variable->value->kind != CLRPEEK_VALUE_OPTIMISED_AWAY ||
            (!variable->name && variable->role == CLRPEEK_VARIABLE_LOCAL))
            continue;
        if (listed++ == 0)
            print_styled(STYLE_FAINT, "%*soptimised away: ", VARIABLE_INDENT, "");
        else
            fputs(", ", stdout);
        print_variable_name(variable);
    }
    if (listed)
        putchar('\n');
}
