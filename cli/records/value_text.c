#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "records/records.h"

enum {
    INDENT = 2,
    VARIABLE_INDENT = 8,
    INLINE_FIELDS_MAX = 6,
    INLINE_ITEMS_MAX = 16,
    INLINE_TEXT_MAX = 24,
};

static void print_summary(struct cp_sink *out, const struct clrpeek_value *value);

static void indent(struct cp_sink *out, unsigned width)
{
    cp_print(out, "%*s", (int)width, "");
}

static const char *type_of(const struct clrpeek_value *value)
{
    return value->type ? value->type : "<unknown type>";
}

static void print_quoted(struct cp_sink *out, const struct clrpeek_value *value, char quote)
{
    const char special[] = {quote, '\\', '\0'};
    cp_print(out, "%c", quote);
    for (const char *text = value->text ? value->text : ""; *text;) {
        int plain = (int)strcspn(text, special);
        print_styled(out, STYLE_LOCATION, "%.*s", plain, text);
        text += plain;
        if (*text)
            print_styled(out, STYLE_LOCATION, "\\%c", *text++);
    }
    cp_print(out, "%c", quote);
    if (value->flags & CLRPEEK_VALUE_CUT)
        print_styled(out, STYLE_FAINT, "...");
}

static void print_integer(struct cp_sink *out, const struct clrpeek_value *value)
{
    if (value->text)
        cp_print(out, "%s", value->text);
    else if (value->kind == CLRPEEK_VALUE_SIGNED)
        cp_print(out, "%" PRId64, (int64_t)value->bits);
    else
        cp_print(out, "%" PRIu64, value->bits);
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

static void print_braced(struct cp_sink *out, const struct clrpeek_value *value);

static void print_key(struct cp_sink *out, const struct clrpeek_value *key)
{
    cp_print(out, "[");
    if (key->field_count && !key->object)
        print_braced(out, key);
    else
        print_summary(out, key);
    cp_print(out, "] = ");
}

/* `{ X = 1, Y = 2 }` or `{ 1, 2, ... }` */
static void print_braced(struct cp_sink *out, const struct clrpeek_value *value)
{
    const char *separator = "{ ";
    for (size_t i = 0; i < value->field_count + value->item_count; i++, separator = ", ") {
        bool is_field = i < value->field_count;
        const struct clrpeek_value *part =
            is_field ? value->fields[i] : value->items[i - value->field_count];
        cp_print(out, "%s", separator);
        if (is_field)
            cp_print(out, "%s = ", part->name);
        else if (part->key)
            print_key(out, part->key);
        if (part->field_count + part->item_count && !part->object)
            print_braced(out, part);
        else
            print_summary(out, part);
    }
    cp_print(out, "%s", value->flags & CLRPEEK_VALUE_CUT ? ", ... }" : " }");
}

static void print_identity(struct cp_sink *out, const struct clrpeek_value *value)
{
    cp_print(out, "%s", type_of(value));
    if (value->object)
        print_styled(out, STYLE_FAINT, " 0x%" PRIx64, value->object);
}

static void print_call(struct cp_sink *out, const struct clrpeek_value *call)
{
    print_styled(out, STYLE_EMPHASIS, "%s", call->text ? call->text : "<unknown method>");
    if (call->target) {
        cp_print(out, " on ");
        print_summary(out, call->target);
    }
}

/* False for a value that has no such form. */
static bool print_scalar(struct cp_sink *out, const struct clrpeek_value *value)
{
    switch (value->kind) {
    case CLRPEEK_VALUE_NULL:
        cp_print(out, "null");
        return true;
    case CLRPEEK_VALUE_BOOLEAN:
        cp_print(out, "%s", value->bits ? "true" : "false");
        return true;
    case CLRPEEK_VALUE_SIGNED:
    case CLRPEEK_VALUE_UNSIGNED:
        print_integer(out, value);
        return true;
    case CLRPEEK_VALUE_POINTER:
        cp_print(out, "0x%" PRIx64, value->bits);
        return true;
    case CLRPEEK_VALUE_CHARACTER:
        if (value->text && strcmp(value->text, "\uFFFD") != 0)
            print_quoted(out, value, '\'');
        else
            cp_print(out, "'\\u%04" PRIx64 "'", value->bits);
        return true;
    case CLRPEEK_VALUE_STRING:
        print_quoted(out, value, '"');
        return true;
    case CLRPEEK_VALUE_FLOAT:
    case CLRPEEK_VALUE_STRUCT:
        if (value->text)
            cp_print(out, "%s", value->text);
        return value->text;
    default:
        return false;
    }
}

/* What follows the type and address. */
static void print_remarks(struct cp_sink *out, const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_SEQUENCE || value->kind == CLRPEEK_VALUE_DICTIONARY)
        cp_print(out, ", %s item%s", cp_count_text(value->length).text, cp_plural(value->length));
    else if (value->kind == CLRPEEK_VALUE_DELEGATE && value->length > 1)
        cp_print(out, ", %s calls", cp_count_text(value->length).text);
    bool is_spelt = value->kind == CLRPEEK_VALUE_OBJECT && value->text;
    bool is_prose = is_spelt && (value->length || !*value->text);
    if (is_prose || (value->kind == CLRPEEK_VALUE_EXCEPTION && value->text)) {
        cp_print(out, ": ");
        print_quoted(out, value, '"');
    } else if (is_spelt) {
        cp_print(out, ": %s", value->text);
    }
    if (value->flags & CLRPEEK_VALUE_REPEATED)
        print_styled(out, STYLE_FAINT, " (shown above)");
}

/* All that can be said of it in one line, without its contents. */
static void print_summary(struct cp_sink *out, const struct clrpeek_value *value)
{
    if (value->kind == CLRPEEK_VALUE_OPTIMISED_AWAY) {
        print_styled(out, STYLE_FAINT, "<optimised away>");
    } else if (value->kind == CLRPEEK_VALUE_UNREADABLE) {
        print_styled(out, STYLE_ALERT, "<%s>", value->text ? value->text : "unreadable");
    } else if (value->kind == CLRPEEK_VALUE_CALL) {
        print_call(out, value);
    } else if (!print_scalar(out, value)) {
        print_identity(out, value);
        print_remarks(out, value);
    } else if (value->kind != CLRPEEK_VALUE_STRING && value->object) {
        print_styled(out, STYLE_FAINT, " (boxed %s 0x%" PRIx64 ")", type_of(value), value->object);
    } else if (value->flags & CLRPEEK_VALUE_CUT) {
        print_styled(out, STYLE_FAINT, " (%s characters, 0x%" PRIx64 ")",
                     cp_count_text(value->length).text, value->object);
    }
}

static void print_contents(struct cp_sink *out, const struct clrpeek_value *value, unsigned width);

/* Ends the line that names the value, and puts what does not fit on it below. */
static void print_value(struct cp_sink *out, const struct clrpeek_value *value, unsigned width)
{
    bool is_inline = fits_on_a_line(value);
    if (!is_inline || value->object) {
        print_summary(out, value);
        cp_print(out, "%s", is_inline ? " " : "");
    }
    if (is_inline)
        print_braced(out, value);
    cp_print(out, "\n");
    if (!is_inline)
        print_contents(out, value->target ? value->target : value, width + INDENT);
}

static void print_item(struct cp_sink *out, const struct clrpeek_value *item, size_t index,
                       unsigned width)
{
    indent(out, width);
    if (item->kind == CLRPEEK_VALUE_CALL) {
        cp_print(out, "calls ");
    } else if (item->key) {
        print_key(out, item->key);
    } else if (item->name) {
        cp_print(out, "%s = ", item->name);
    } else {
        cp_print(out, "[%zu] = ", index);
    }
    print_value(out, item, width);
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

static void print_contents(struct cp_sink *out, const struct clrpeek_value *value, unsigned width)
{
    for (size_t i = 0; i < value->trace_count; i++) {
        indent(out, width + INDENT);
        print_frame_line(out, value->trace[i], false);
    }
    for (size_t i = 0; i < value->field_count; i++) {
        indent(out, width);
        if (is_hidden(value, i))
            print_styled(out, STYLE_FAINT, "%s.", value->fields[i]->declared_by);
        cp_print(out, "%s = ", value->fields[i]->name);
        print_value(out, value->fields[i], width);
    }
    for (size_t i = 0; i < value->item_count; i++)
        print_item(out, value->items[i], i, width);
    if (value->item_count && value->item_count < value->length) {
        indent(out, width);
        print_styled(out, STYLE_FAINT, "... %s more",
                     cp_count_text(value->length - value->item_count).text);
        cp_print(out, "\n");
    }
}

void print_object(struct cp_sink *out, const struct clrpeek_value *value, bool is_garbage)
{
    print_styled(out, STYLE_HEADING, "%s 0x%" PRIx64, type_of(value), value->object);
    if (value->size)
        cp_print(out, ", %s bytes", cp_count_text(value->size).text);
    print_remarks(out, value);
    if (is_garbage)
        print_styled(out, STYLE_ALERT, "  (garbage)");
    cp_print(out, "\n");
    bool is_scalar =
        value->kind <= CLRPEEK_VALUE_STRING || (value->kind == CLRPEEK_VALUE_STRUCT && value->text);
    if (is_scalar) {
        indent(out, INDENT);
        if (!print_scalar(out, value))
            print_summary(out, value);
        cp_print(out, "\n");
    }
    print_contents(out, value, INDENT);
}

void print_static(struct cp_sink *out, const struct clrpeek_static *field)
{
    static const char *const remarks[] = {
        [CLRPEEK_STATIC_UNINITIALISED] = "its class is not initialised yet",
        [CLRPEEK_STATIC_FAILED] = "its static constructor threw",
        [CLRPEEK_STATIC_UNSET] = "zero or null on every thread",
    };
    cp_print(out, "%sstatic ", field->is_per_thread ? "thread " : "");
    print_styled(out, STYLE_EMPHASIS, "%s", field->name);
    if (field->tid)
        cp_print(out, " on thread %" PRId32, field->tid);
    if (field->domain)
        cp_print(out, " in domain %s", field->domain);
    if (remarks[field->state])
        print_styled(out, STYLE_FAINT, " (%s)", remarks[field->state]);
    if (!field->value) {
        cp_print(out, "\n");
        return;
    }
    cp_print(out, " = ");
    print_value(out, field->value, 0);
}

void print_plain_value(struct cp_sink *out, const struct clrpeek_value *value)
{
    bool has_items =
        value->kind == CLRPEEK_VALUE_SEQUENCE || value->kind == CLRPEEK_VALUE_DICTIONARY;
    if (value->kind == CLRPEEK_VALUE_EXCEPTION)
        cp_print(out, "%s%s%s", type_of(value), value->text ? ": " : "", value->text ?: "");
    else if (value->text)
        cp_print(out, "%s", value->text);
    else if (value->field_count + value->item_count)
        print_braced(out, value);
    else if (has_items && !value->length)
        cp_print(out, "{ }");
    else if (!print_scalar(out, value))
        print_summary(out, value);
}

static void print_variable_name(struct cp_sink *out, const struct clrpeek_variable *variable)
{
    if (variable->name)
        cp_print(out, "%s", variable->name);
    else
        cp_print(out, "%s%" PRIu32, variable->role == CLRPEEK_VARIABLE_LOCAL ? "local" : "arg",
                 variable->index);
}

static void print_variable(struct cp_sink *out, const struct clrpeek_variable *variable,
                           bool detailed)
{
    const struct clrpeek_value *value = variable->value;
    indent(out, VARIABLE_INDENT);
    print_variable_name(out, variable);
    cp_print(out, " = ");
    if (value->field_count + value->item_count)
        print_braced(out, value);
    else
        print_summary(out, value);
    if (detailed && variable->register_name)
        print_styled(out, STYLE_FAINT, "  in %s", variable->register_name);
    else if (detailed && variable->address)
        print_styled(out, STYLE_FAINT, "  at 0x%" PRIx64, variable->address);
    cp_print(out, "\n");
}

/* Those that have no value share the last line. A local with neither value nor name says nothing.
 */
void print_variables(struct cp_sink *out, const struct clrpeek_variables *variables, bool detailed)
{
    size_t count = variables ? variables->variable_count : 0, listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (variables->variables[i]->value->kind != CLRPEEK_VALUE_OPTIMISED_AWAY)
            print_variable(out, variables->variables[i], detailed);
    }
    for (size_t i = 0; i < count; i++) {
        const struct clrpeek_variable *variable = variables->variables[i];
        if (variable->value->kind != CLRPEEK_VALUE_OPTIMISED_AWAY ||
            (!variable->name && variable->role == CLRPEEK_VARIABLE_LOCAL))
            continue;
        if (listed++ == 0)
            print_styled(out, STYLE_FAINT, "%*soptimised away: ", VARIABLE_INDENT, "");
        else
            cp_print(out, ", ");
        print_variable_name(out, variable);
    }
    if (listed)
        cp_print(out, "\n");
    if (variables && variables->problem) {
        print_styled(out, STYLE_ALERT, "%*smissing: %s", VARIABLE_INDENT, "", variables->problem);
        cp_print(out, "\n");
    }
}
