#include "common/json_output.h"

#include <inttypes.h>

#include "common/support.h"
#include "common/utf8.h"

enum {
    SCHEMA = 1
};

static bool list_is_empty, object_is_empty;

static void *allocate_for_json(size_t size)
{
    return reallocate(NULL, size, 1);
}

void json_output_init(void)
{
    json_set_alloc_funcs(allocate_for_json, free);
}

/* ASCII alone, so that no control character of any script reaches a terminal. */
static void write_value(json_t *value, size_t flags)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | flags);
    if (!text)
        exit_without_memory();
    fputs(text, stdout);
    free(text);
    json_decref(value);
}

void answer_begin(bool complete, const char *const *warnings, size_t warning_count)
{
    printf("{\"schema\":%d", SCHEMA);
    answer_add("complete", json_boolean(complete));
    answer_begin_list("warnings");
    for (size_t i = 0; i < warning_count; i++)
        answer_add_item(text_value(warnings[i]));
    answer_end_list();
}

static void write_name(const char *name)
{
    printf("%s\n\"%s\":", object_is_empty ? "" : ",", name);
    object_is_empty = false;
}

void answer_add(const char *name, json_t *value)
{
    if (!value)
        return;
    write_name(name);
    write_value(value, 0);
}

void answer_add_members(json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) answer_add(name, json_incref(value));
    json_decref(object);
}

void answer_begin_object(const char *name)
{
    write_name(name);
    putchar('{');
    object_is_empty = true;
}

void answer_end_object(void)
{
    putchar('}');
    object_is_empty = false;
}

void answer_begin_list(const char *name)
{
    write_name(name);
    putchar('[');
    list_is_empty = true;
}

void answer_add_item(json_t *value)
{
    if (!value)
        return;
    fputs(list_is_empty ? "\n" : ",\n", stdout);
    list_is_empty = false;
    write_value(value, 0);
}

void answer_begin_item_with_list(json_t *object, const char *name)
{
    fputs(list_is_empty ? "\n{" : ",\n{", stdout);
    write_value(object, JSON_EMBED);
    answer_begin_list(name);
}

void answer_end_item_with_list(void)
{
    fputs("]}", stdout);
    list_is_empty = false;
}

void answer_end_list(void)
{
    putchar(']');
}

void answer_end(void)
{
    puts("}");
}

void put(json_t *object, const char *name, json_t *value)
{
    if (value)
        json_object_set_new_nocheck(object, name, value);
}

json_t *text_value(const char *text)
{
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    char *repaired = utf8_repair(text);
    value = json_string(repaired);
    free(repaired);
    return value;
}

json_t *address_value(uint64_t address)
{
    char text[sizeof("0xffffffffffffffff")];
    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    return json_string_nocheck(text);
}

json_t *number_value(uint64_t number)
{
    return json_integer((json_int_t)number);
}

json_t *nonzero_value(uint64_t number)
{
    return number ? number_value(number) : NULL;
}

json_t *nonzero_address_value(uint64_t address)
{
    return address ? address_value(address) : NULL;
}

json_t *flag_value(bool flag)
{
    return flag ? json_true() : NULL;
}
