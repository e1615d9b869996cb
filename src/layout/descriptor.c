#include "layout/descriptor.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/allocation.h"

enum {
    FORMAT_MAX = 2,
    JSON_MAX = 1024 * 1024,
    POINTER_MAX = 4096,
    HAS_SHORT_POINTERS = 1 << 1,
};

struct header {
    char magic[8];
    uint32_t flags, json_size;
    uint64_t json;
    uint32_t pointer_count, padding;
    uint64_t pointers;
};

/* Numbers may be written as strings, and large ones must be. */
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

/* Either VALUE or [VALUE, TYPE], where a VALUE of [INDEX] is in the table of addresses. */
static bool global_value(const struct cp_descriptor_part *part, const json_t *json, uint64_t *value)
{
    if (json_array_size(json) == 2)
        json = json_array_get(json, 0);
    if (!json_is_array(json))
        return number(json, value);

    uint64_t index;
    if (!number(json_array_get(json, 0), &index) || index >= part->pointers.size / sizeof(uint64_t))
        return false;
    struct cp_cursor cursor = cp_cursor_at(part->pointers, index * sizeof(uint64_t));
    *value = cp_cursor_u64(&cursor);
    return true;
}

static cp_status parse(struct cp_span text, json_t **root, struct clrpeek_error *error)
{
    CP_WATCH_FOR_ENOMEM();
    json_error_t problem;
    json_t *json = json_loadb((const char *)text.data, text.size, JSON_DISABLE_EOF_CHECK, &problem);
    if (!json)
        return cp_fail(error, CLRPEEK_CORRUPT, "the runtime's contract descriptor is damaged: %s",
                       problem.text);
    uint64_t format;
    cp_status status = CLRPEEK_OK;
    if (!number(json_object_get(json, "version"), &format))
        status = cp_fail(error, CLRPEEK_CORRUPT,
                         "the runtime's contract descriptor is damaged: it names no format");
    else if (format > FORMAT_MAX)
        status = cp_fail(error, CLRPEEK_UNSUPPORTED,
                         "format %" PRIu64 " of the runtime's contract descriptor is not known; a "
                         "newer clrpeek may read it",
                         format);
    if (status)
        json_decref(json);
    else
        *root = json;
    return status;
}

static bool is_left_out(cp_status status)
{
    return status == CLRPEEK_NOT_DUMPED || status == CLRPEEK_TRUNCATED;
}

/* `reader` has read the way to `address`. */
static cp_status read_part(struct cp_arena *arena, struct cp_reader *reader, uint64_t address,
                           struct cp_descriptor_part *part, struct clrpeek_error *error)
{
    struct header header;
    cp_read_bytes(reader, address, &header, sizeof(header));
    if (memcmp(header.magic, "DNCCDAC", sizeof(header.magic)) != 0 ||
        (header.flags & HAS_SHORT_POINTERS) || header.json_size > JSON_MAX ||
        header.pointer_count > POINTER_MAX)
        cp_reader_reject(reader, address);
    if (reader->status)
        return cp_reader_check(reader, "the runtime's contract descriptor", error);

    size_t pointers_size = header.pointer_count * sizeof(uint64_t);
    uint8_t *text = cp_arena_alloc(arena, header.json_size + pointers_size, 1);
    if (!text)
        return cp_fail_no_memory(error);
    uint8_t *pointers = text + header.json_size;
    cp_read_bytes(reader, header.json, text, header.json_size);
    cp_read_bytes(reader, header.pointers, pointers, pointers_size);
    part->pointers = (struct cp_span){pointers, pointers_size};
    cp_status status = cp_reader_check(reader, "the runtime's contract descriptor", error);
    return status ? status : parse((struct cp_span){text, header.json_size}, &part->root, error);
}

static bool has_part(const struct cp_descriptor *descriptor, const char *name)
{
    for (size_t i = 1; i < descriptor->count; i++) {
        if (strcmp(descriptor->parts[i].name, name) == 0)
            return true;
    }
    return false;
}

/* An entry is the address of a variable, which points to a header once that part has started. The
 * collector sets it, so a standalone one is described as the built-in one is. */
static cp_status read_parts_of(struct cp_descriptor *descriptor, struct cp_memory *memory,
                               const struct cp_descriptor_part *parent, struct clrpeek_error *error)
{
    json_t *entries = json_object_get(parent->root, "subDescriptors"), *entry;
    const char *name;
    json_object_foreach(entries, name, entry)
    {
        if (has_part(descriptor, name))
            continue;
        if (descriptor->count == CP_DESCRIPTOR_PART_MAX)
            return cp_fail(error, CLRPEEK_LIMIT,
                           "the runtime's contract descriptor has more than %d parts",
                           CP_DESCRIPTOR_PART_MAX);
        struct cp_reader reader = cp_reader_over(memory);
        uint64_t variable = 0;
        if (!global_value(parent, entry, &variable))
            cp_reader_reject(&reader, variable);
        uint64_t header = cp_read_pointer(&reader, variable);

        struct cp_descriptor_part *part = &descriptor->parts[descriptor->count++];
        *part = (struct cp_descriptor_part){.name = name};
        cp_status status = CLRPEEK_OK;
        if (header || reader.status)
            status = read_part(&descriptor->arena, &reader, header, part, NULL);
        if (status == CLRPEEK_NO_MEMORY)
            return cp_fail_no_memory(error);
        part->is_unusable = status && !is_left_out(status);
    }
    return CLRPEEK_OK;
}

cp_status cp_descriptor_read(struct cp_descriptor *descriptor, struct cp_memory *memory,
                             uint64_t address, struct clrpeek_error *error)
{
    struct cp_reader reader = cp_reader_over(memory);
    descriptor->count = 1;
    cp_status status = read_part(&descriptor->arena, &reader, address, descriptor->parts, error);
    if (is_left_out(status))
        return CLRPEEK_OK;
    for (size_t i = 0; i < descriptor->count && !status; i++)
        status = read_parts_of(descriptor, memory, &descriptor->parts[i], error);
    return status;
}

void cp_descriptor_deinit(struct cp_descriptor *descriptor)
{
    for (size_t i = 0; i < descriptor->count; i++)
        json_decref(descriptor->parts[i].root);
    cp_arena_deinit(&descriptor->arena);
    *descriptor = (struct cp_descriptor){0};
}

static json_t *entry_of(const struct cp_descriptor_part *part, const char *section,
                        const char *name)
{
    return json_object_get(json_object_get(part->root, section), name);
}

bool cp_descriptor_offset(const struct cp_descriptor *descriptor, const char *type,
                          const char *field, uint64_t *offset)
{
    for (size_t i = 0; i < descriptor->count; i++) {
        /* Either OFFSET or [OFFSET, TYPE]. */
        json_t *json = json_object_get(entry_of(&descriptor->parts[i], "types", type), field);
        if (json)
            return number(json_is_array(json) ? json_array_get(json, 0) : json, offset);
    }
    return false;
}

bool cp_descriptor_size(const struct cp_descriptor *descriptor, const char *type, uint64_t *size)
{
    return cp_descriptor_offset(descriptor, type, "!", size);
}

bool cp_descriptor_global(const struct cp_descriptor *descriptor, const char *name, uint64_t *value)
{
    for (size_t i = 0; i < descriptor->count; i++) {
        json_t *json = entry_of(&descriptor->parts[i], "globals", name);
        if (json)
            return global_value(&descriptor->parts[i], json, value);
    }
    return false;
}

static void copy_label(const json_t *json, char *label, size_t size)
{
    static const char ALLOWED[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-";
    const char *text = json_string_value(json);
    if (json_is_integer(json))
        snprintf(label, size, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else
        snprintf(label, size, "%s", text && !text[strspn(text, ALLOWED)] ? text : "");
}

bool cp_descriptor_contract(const struct cp_descriptor *descriptor, const char *name, char *label,
                            size_t size)
{
    for (size_t i = 0; i < descriptor->count; i++) {
        const struct cp_descriptor_part *part = &descriptor->parts[i];
        const json_t *json = entry_of(part, "contracts", name);
        if (json || (part->is_unusable && strcmp(part->name, name) == 0)) {
            copy_label(json, label, size);
            return true;
        }
    }
    return false;
}
