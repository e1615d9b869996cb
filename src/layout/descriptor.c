#include "layout/descriptor.h"

#include <jansson.h>

#include "base/shortage.h"

cp_status cp_descriptor_init(struct cp_descriptor *descriptor, struct cp_span json,
                             struct cp_span pointers, struct clrpeek_error *error)
{
    CP_WATCH_FOR_SHORTAGE();
    json_error_t problem;
    descriptor->pointers = pointers;
    descriptor->root =
        json_loadb((const char *)json.data, json.size, JSON_DISABLE_EOF_CHECK, &problem);
    if (!descriptor->root)
        return cp_fail(error, CLRPEEK_CORRUPT, "the runtime's contract descriptor is damaged: %s",
                       problem.text);
    return CLRPEEK_OK;
}

void cp_descriptor_deinit(struct cp_descriptor *descriptor)
{
    json_decref(descriptor->root);
    descriptor->root = NULL;
}

static json_t *entry(const struct cp_descriptor *descriptor, const char *section, const char *name)
{
    return json_object_get(json_object_get(descriptor->root, section), name);
}

/* Numbers too large for JSON are written as strings. */
static bool number(const json_t *json, uint64_t *value)
{
    if (json_is_integer(json)) {
        *value = (uint64_t)json_integer_value(json);
        return true;
    }
    const char *text = json_string_value(json);
    if (!text)
        return false;
    char *end;
    *value = strtoull(text, &end, 0);
    return end != text && *end == '\0';
}

bool cp_descriptor_offset(const struct cp_descriptor *descriptor, const char *type,
                          const char *field, uint64_t *offset)
{
    /* Either OFFSET or [OFFSET, TYPE]. */
    json_t *json = json_object_get(entry(descriptor, "types", type), field);
    return number(json_is_array(json) ? json_array_get(json, 0) : json, offset);
}

bool cp_descriptor_size(const struct cp_descriptor *descriptor, const char *type, uint64_t *size)
{
    return cp_descriptor_offset(descriptor, type, "!", size);
}

bool cp_descriptor_global(const struct cp_descriptor *descriptor, const char *name, uint64_t *value)
{
    /* Either VALUE or [VALUE, TYPE], where a VALUE of [INDEX] is in the pointer table. */
    json_t *json = entry(descriptor, "globals", name);
    if (json_array_size(json) == 2)
        json = json_array_get(json, 0);
    if (!json_is_array(json))
        return number(json, value);

    uint64_t index;
    if (!number(json_array_get(json, 0), &index) ||
        index >= descriptor->pointers.size / sizeof(uint64_t))
        return false;
    struct cp_cursor cursor = cp_cursor_at(descriptor->pointers, index * sizeof(uint64_t));
    *value = cp_cursor_u64(&cursor);
    return true;
}

bool cp_descriptor_contract(const struct cp_descriptor *descriptor, const char *name,
                            uint64_t *version)
{
    json_t *json = entry(descriptor, "contracts", name);
    /* A version is a label. One that is not a number matches none that we know. */
    if (json && !number(json, version))
        *version = 0;
    return json != NULL;
}
