#include "common/json_output.h"

#include <inttypes.h>

#include "common/support.h"

static void *allocate_for_json(size_t size)
{
    return reallocate(NULL, size, 1);
}

void json_output_init(void)
{
    json_set_alloc_funcs(allocate_for_json, free);
}

json_t *diagnostic_value(const struct clrpeek_diagnostic *diagnostic)
{
    json_t *object = json_object();
    put(object, "code", text_value(diagnostic->code));
    put(object, "text", text_value(diagnostic->text));
    put(object, "address", nonzero_address_value(diagnostic->address));
    return object;
}

void answer_open(struct cp_sink *out)
{
    cp_json_begin_object(out, NULL, json_pack("{si}", "schema", ANSWER_SCHEMA));
}

void answer_add_outcome(struct cp_sink *out, bool complete,
                        const struct clrpeek_diagnostic *const *diagnostics, size_t count)
{
    cp_json_add(out, "complete", json_boolean(complete));
    cp_json_begin_list(out, "warnings");
    for (size_t i = 0; i < count; i++)
        cp_json_add_item(out, text_value(diagnostics[i]->text));
    cp_json_end_list(out);
    cp_json_begin_list(out, "diagnostics");
    for (size_t i = 0; i < count; i++)
        cp_json_add_item(out, diagnostic_value(diagnostics[i]));
    cp_json_end_list(out);
}

void answer_begin(struct cp_sink *out, bool complete,
                  const struct clrpeek_diagnostic *const *diagnostics, size_t count)
{
    answer_open(out);
    answer_add_outcome(out, complete, diagnostics, count);
}

void answer_end(struct cp_sink *out)
{
    cp_json_end_object(out);
}

void put(json_t *object, const char *name, json_t *value)
{
    if (value)
        json_object_set_new_nocheck(object, name, value);
}

json_t *text_value(const char *text)
{
    json_t *value = cp_json_text(text);
    if (text && !value)
        exit_without_memory();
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
