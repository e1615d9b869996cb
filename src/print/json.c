/* JSON of any length in flat memory. jansson has no streaming writer, so this file holds the
 * brackets and commas of the containers that stay open, and nothing else does. Each of their
 * members and items has a line to itself. */
#include <string.h>

#include "print/print.h"

/* jansson hands over a few bytes at a time, which is too few for a call of stdio each. */
struct batch {
    struct cp_sink *out;
    size_t length;
    char bytes[1024];
};

static int gather(const char *bytes, size_t size, void *context)
{
    struct batch *batch = context;
    if (size > sizeof(batch->bytes) - batch->length) {
        cp_sink_write(batch->out, batch->bytes, batch->length);
        cp_sink_write(batch->out, bytes, size);
        batch->length = 0;
    } else if (size == 1) {
        batch->bytes[batch->length++] = *bytes;
    } else {
        memcpy(batch->bytes + batch->length, bytes, size);
        batch->length += size;
    }
    return 0;
}

static bool needs_no_escape(const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
           text[plain] != '\\')
        plain++;
    return plain == length;
}

static void gather_quoted(struct batch *batch, const char *text, size_t length)
{
    gather("\"", 1, batch);
    gather(text, length, batch);
    gather("\"", 1, batch);
}

/* ASCII alone, so that no control character of any script reaches a terminal. */
static void dump(struct batch *batch, json_t *value, size_t flags)
{
    flags |= JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY;
    if (json_dump_callback(value, gather, batch, flags) != 0)
        cp_sink_require(batch->out, NULL);
}

/* jansson decodes every character, and guards each call against cycles. That is most of what a long
 * list of records costs, so their plain members go round it. */
static void dump_record(struct batch *batch, json_t *record)
{
    const char *name, *separator = "{";
    json_t *value;
    json_object_foreach(record, name, value)
    {
        gather(separator, 1, batch);
        separator = ",";
        gather_quoted(batch, name, strlen(name));
        gather(":", 1, batch);
        const char *text = json_string_value(value);
        if (text && needs_no_escape(text, json_string_length(value)))
            gather_quoted(batch, text, json_string_length(value));
        else if (json_is_boolean(value))
            gather(json_is_true(value) ? "true" : "false", json_is_true(value) ? 4 : 5, batch);
        else
            dump(batch, value, 0);
    }
    gather("}", 1, batch);
}

static bool is_record(json_t *value)
{
    const char *name;
    json_t *member;
    json_object_foreach(value, name, member)
    {
        if (!needs_no_escape(name, strlen(name)))
            return false;
    }
    return json_object_size(value);
}

static void write_value(struct cp_sink *out, json_t *value, size_t flags)
{
    struct batch batch;
    batch.out = out;
    batch.length = 0;
    if (!flags && is_record(value))
        dump_record(&batch, value);
    else
        dump(&batch, value, flags);
    cp_sink_write(out, batch.bytes, batch.length);
    json_decref(value);
}

static void begin_entry(struct cp_sink *out, const char *name)
{
    if (out->json_depth)
        cp_sink_put(out, out->json_needs_comma ? ",\n" : "\n");
    out->json_needs_comma = true;
    if (name) {
        write_value(out, json_string_nocheck(name), 0);
        cp_sink_put(out, ":");
    }
}

void cp_json_add(struct cp_sink *out, const char *name, json_t *value)
{
    if (!value)
        return;
    begin_entry(out, name);
    write_value(out, value, 0);
}

void cp_json_add_item(struct cp_sink *out, json_t *value)
{
    cp_json_add(out, NULL, value);
}

void cp_json_add_row(struct cp_sink *out, const char *const *items, size_t count)
{
    begin_entry(out, NULL);
    cp_sink_put(out, "[");
    for (size_t i = 0; i < count; i++) {
        cp_sink_write(out, ",", i > 0);
        cp_sink_put(out, items[i]);
    }
    cp_sink_put(out, "]");
}

static void begin(struct cp_sink *out, const char *name, const char *bracket)
{
    begin_entry(out, name);
    cp_sink_put(out, bracket);
    out->json_depth++;
    out->json_needs_comma = false;
}

static void end(struct cp_sink *out, const char *bracket)
{
    cp_sink_put(out, bracket);
    out->json_needs_comma = true;
    if (--out->json_depth == 0)
        cp_sink_put(out, "\n");
}

void cp_json_begin_object(struct cp_sink *out, const char *name, json_t *first)
{
    begin(out, name, "{");
    out->json_needs_comma = json_object_size(first) > 0;
    if (first)
        write_value(out, first, JSON_EMBED);
}

void cp_json_end_object(struct cp_sink *out)
{
    end(out, "}");
}

void cp_json_begin_list(struct cp_sink *out, const char *name)
{
    begin(out, name, "[");
}

void cp_json_end_list(struct cp_sink *out)
{
    end(out, "]");
}

json_t *cp_json_text(const char *text)
{
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    CP_AUTO_FREE char *repaired = cp_utf8_repair(text);
    return json_string(repaired);
}
