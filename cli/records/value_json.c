#include <inttypes.h>
#include <math.h>

#include "common/json_output.h"
#include "common/support.h"
#include "print/phrases.h"
#include "records/records.h"

static json_t *any_value(const struct clrpeek_value *value);

static json_t *integer_value(const struct clrpeek_value *value)
{
    if (value->text)
        return text_value(value->text);
    if (value->kind == CLRPEEK_VALUE_UNSIGNED && value->bits > INT64_MAX)
        return json_sprintf("%" PRIu64, value->bits);
    return json_integer((json_int_t)value->bits);
}

/* NULL for a value that JSON has no plain form for. */
static json_t *plain_value(const struct clrpeek_value *value)
{
    switch (value->kind) {
    case CLRPEEK_VALUE_NULL:
        return json_null();
    case CLRPEEK_VALUE_BOOLEAN:
        return json_boolean(value->bits);
    case CLRPEEK_VALUE_SIGNED:
    case CLRPEEK_VALUE_UNSIGNED:
        return integer_value(value);
    case CLRPEEK_VALUE_FLOAT:
        return isfinite(value->real) && value->text ? json_real(strtod(value->text, NULL))
                                                    : text_value(value->text);
    case CLRPEEK_VALUE_POINTER:
        return address_value(value->bits);
    case CLRPEEK_VALUE_CHARACTER:
        return value->bits ? text_value(value->text) : json_stringn("", 1);
    case CLRPEEK_VALUE_STRING:
    case CLRPEEK_VALUE_STRUCT:
    case CLRPEEK_VALUE_OBJECT:
        return text_value(value->text);
    default:
        return NULL;
    }
}

/* A field that a derived class hides is named with its class. */
static json_t *fields_value(const struct clrpeek_value *owner)
{
    json_t *last_by_name = json_object(), *fields = json_object();
    for (size_t i = 0; i < owner->field_count; i++)
        put(last_by_name, owner->fields[i]->name, json_integer((json_int_t)i));
    for (size_t i = 0; i < owner->field_count; i++) {
        const struct clrpeek_value *field = owner->fields[i];
        bool hidden =
            json_integer_value(json_object_get(last_by_name, field->name)) != (json_int_t)i;
        char *qualified =
            hidden ? format_text("%s.%s", field->declared_by ? field->declared_by : "", field->name)
                   : NULL;
        char *name = required(cp_utf8_repair(hidden ? qualified : field->name));
        put(fields, name, any_value(field));
        free(name);
        free(qualified);
    }
    json_decref(last_by_name);
    return fields;
}

static json_t *item_value(const struct clrpeek_value *item)
{
    if (!item->key && !item->name)
        return any_value(item);
    json_t *pair = json_object();
    put(pair, "key", item->key ? any_value(item->key) : NULL);
    put(pair, "index", text_value(item->name));
    put(pair, "value", any_value(item));
    return pair;
}

static void put_contents(json_t *object, const struct clrpeek_value *value)
{
    bool has_items = value->kind == CLRPEEK_VALUE_SEQUENCE ||
                     value->kind == CLRPEEK_VALUE_DICTIONARY ||
                     value->kind == CLRPEEK_VALUE_DELEGATE;
    if (has_items || value->kind == CLRPEEK_VALUE_STRING || value->length)
        put(object, "length", number_value(value->length));
    if (value->flags & (CLRPEEK_VALUE_CLOSED | CLRPEEK_VALUE_REPEATED))
        return;

    if (value->field_count || value->kind == CLRPEEK_VALUE_OBJECT)
        put(object, "fields", fields_value(value));
    json_t *items = has_items ? json_array() : NULL;
    for (size_t i = 0; i < value->item_count; i++)
        json_array_append_new(items, item_value(value->items[i]));
    put(object, "items", items);
    json_t *trace = value->kind == CLRPEEK_VALUE_EXCEPTION ? json_array() : NULL;
    for (size_t i = 0; i < value->trace_count; i++)
        json_array_append_new(trace, frame_value(value->trace[i]));
    put(object, "trace", trace);
}

static json_t *full_value(const struct clrpeek_value *value)
{
    json_t *object = json_object();
    put(object, "object", nonzero_address_value(value->object));
    put(object, "type", text_value(value->type));
    put(object, "size", nonzero_value(value->size));
    put(object, "value", plain_value(value));
    if (value->kind == CLRPEEK_VALUE_UNREADABLE)
        put(object, "unreadable", text_value(value->text));
    if (value->kind == CLRPEEK_VALUE_EXCEPTION)
        put(object, "message", text_value(value->text));
    if (value->kind == CLRPEEK_VALUE_CALL)
        put(object, "method", text_value(value->text));
    put(object, "target", value->target ? full_value(value->target) : NULL);
    put(object, "optimised_away", flag_value(value->kind == CLRPEEK_VALUE_OPTIMISED_AWAY));
    put(object, "closed", flag_value(value->flags & CLRPEEK_VALUE_CLOSED));
    put(object, "repeated", flag_value(value->flags & CLRPEEK_VALUE_REPEATED));
    put(object, "cut", flag_value(value->flags & CLRPEEK_VALUE_CUT));
    put_contents(object, value);
    return object;
}

/* A box keeps its type and address, and a string that was cut its length. */
static json_t *any_value(const struct clrpeek_value *value)
{
    bool is_box = value->object && value->kind != CLRPEEK_VALUE_STRING;
    json_t *plain = is_box || value->flags ? NULL : plain_value(value);
    return plain ? plain : full_value(value);
}

json_t *object_value(const struct clrpeek_value *value)
{
    json_t *object = full_value(value);
    if (!json_object_get(object, "fields"))
        put(object, "fields", json_object());
    return object;
}

json_t *liveness_value(enum clrpeek_liveness liveness)
{
    static const char *const names[] = {
        [CLRPEEK_LIVENESS_UNKNOWN] = "unknown",
        [CLRPEEK_LIVENESS_ROOTED] = "rooted",
        [CLRPEEK_LIVENESS_UNROOTED] = "unrooted",
    };
    return json_string(names[liveness]);
}

const char *static_state_name(enum clrpeek_static_state state)
{
    static const char *const names[] = {
        [CLRPEEK_STATIC_UNKNOWN] = "unknown",
        [CLRPEEK_STATIC_INITIALISED] = "initialised",
        [CLRPEEK_STATIC_UNINITIALISED] = "uninitialised",
        [CLRPEEK_STATIC_FAILED] = "failed",
        [CLRPEEK_STATIC_UNSET] = "unset",
    };
    return names[state];
}

json_t *static_value(const struct clrpeek_static *field)
{
    const struct clrpeek_value *value = field->value;
    json_t *object = json_object();
    put(object, "name", text_value(field->name));
    put(object, "type", text_value(field->type));
    put(object, "state", text_value(static_state_name(field->state)));
    put(object, "origin", text_value(cp_origin_name(field->origin)));
    put(object, "domain", text_value(field->domain));
    put(object, "thread_static", flag_value(field->is_per_thread));
    put(object, "tid", nonzero_value((uint64_t)field->tid));
    put(object, "object", value ? nonzero_address_value(value->object) : NULL);
    if (value && value->kind == CLRPEEK_VALUE_UNREADABLE)
        put(object, "unreadable", text_value(value->text));
    else if (value)
        put(object, "value", any_value(value));
    return object;
}

static json_t *variable_value(const struct clrpeek_variable *variable)
{
    static const char *const roles[] = {
        [CLRPEEK_VARIABLE_THIS] = "this",
        [CLRPEEK_VARIABLE_ARGUMENT] = "argument",
        [CLRPEEK_VARIABLE_LOCAL] = "local",
    };
    const struct clrpeek_value *value = variable->value;
    json_t *object = json_object();
    put(object, "name", text_value(variable->name));
    put(object, "role", text_value(roles[variable->role]));
    if (variable->role != CLRPEEK_VARIABLE_THIS && variable->index != CLRPEEK_NO_INDEX)
        put(object, "index", json_integer(variable->index));
    put(object, "type", text_value(variable->type));
    put(object, "address", nonzero_address_value(variable->address));
    put(object, "register", text_value(variable->register_name));
    put(object, "object", nonzero_address_value(value->object));
    if (value->kind == CLRPEEK_VALUE_OPTIMISED_AWAY)
        put(object, "optimised_away", json_true());
    else if (value->kind == CLRPEEK_VALUE_UNREADABLE)
        put(object, "unreadable", text_value(value->text));
    else
        put(object, "value", any_value(value));
    return object;
}

json_t *variables_value(const struct clrpeek_variables *variables)
{
    json_t *list = variables ? json_array() : NULL;
    for (size_t i = 0; variables && i < variables->variable_count; i++)
        json_array_append_new(list, variable_value(variables->variables[i]));
    return list;
}
