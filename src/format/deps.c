#include "format/deps.h"

#include <jansson.h>

#include "base/allocation.h"
#include "base/file.h"

static enum clrpeek_origin origin_of(const json_t *library)
{
    const char *type = json_string_value(json_object_get(library, "type"));
    if (!type)
        return CLRPEEK_ORIGIN_UNKNOWN;
    if (strcmp(type, "project") == 0)
        return CLRPEEK_ORIGIN_USER;
    if (strcmp(type, "package") == 0)
        return CLRPEEK_ORIGIN_PACKAGE;
    return strcmp(type, "runtimepack") == 0 ? CLRPEEK_ORIGIN_FRAMEWORK : CLRPEEK_ORIGIN_UNKNOWN;
}

static void visit_assets(json_t *assets, enum clrpeek_origin origin, cp_deps_visitor *visit,
                         void *context)
{
    for (void *each = json_object_iter(assets); each; each = json_object_iter_next(assets, each)) {
        const char *name = cp_path_file_name(json_object_iter_key(each));
        const char *dot = strrchr(name, '.');
        if (dot)
            visit(context, (struct cp_span){(const uint8_t *)name, (size_t)(dot - name)}, origin);
    }
}

cp_status cp_deps_visit(struct cp_span json, cp_deps_visitor *visit, void *context,
                        struct clrpeek_error *error)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (json.size >= mark && memcmp(json.data, BYTE_ORDER_MARK, mark) == 0)
        json = cp_span_from(json, mark);

    CP_WATCH_FOR_ENOMEM();
    json_error_t problem;
    json_auto_t *root = json_loadb((const char *)json.data, json.size, 0, &problem);
    if (!root)
        return cp_fail(error, CLRPEEK_CORRUPT, "it is not JSON: %s", problem.text);
    const char *target_name =
        json_string_value(json_object_get(json_object_get(root, "runtimeTarget"), "name"));
    json_t *target = json_object_get(json_object_get(root, "targets"), target_name);
    if (!json_is_object(target))
        return cp_fail(error, CLRPEEK_CORRUPT, "it has no runtime target");

    const json_t *libraries = json_object_get(root, "libraries");
    for (void *each = json_object_iter(target); each; each = json_object_iter_next(target, each)) {
        const json_t *parts = json_object_iter_value(each);
        enum clrpeek_origin origin =
            origin_of(json_object_get(libraries, json_object_iter_key(each)));
        if (origin == CLRPEEK_ORIGIN_UNKNOWN)
            continue;
        visit_assets(json_object_get(parts, "runtime"), origin, visit, context);
        visit_assets(json_object_get(parts, "runtimeTargets"), origin, visit, context);
    }
    return CLRPEEK_OK;
}

/* The offset comes just before a signature (apphost/bundle_marker.cpp). */
uint64_t cp_bundle_find_header(struct cp_span data)
{
    static const char SIGNATURE[] =
        "\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32"
        "\x13\xf5\xb9\xe6\xef\xae\x33\x18\xee\x3b\x2d\xce\x24\xb3\x6a\xae";
    const uint8_t *found =
        data.size ? memmem(data.data, data.size, SIGNATURE, strlen(SIGNATURE)) : NULL;
    if (!found)
        return 0;
    struct cp_cursor cursor = cp_cursor_at(data, (uint64_t)(found - data.data) - sizeof(uint64_t));
    return cp_cursor_u64(&cursor);
}

bool cp_bundle_find_deps(struct cp_span header, uint64_t *offset, uint64_t *size)
{
    enum {
        FIRST_VERSION_WITH_LOCATIONS = 2
    };
    struct cp_cursor cursor = cp_cursor_at(header, 0);
    uint32_t major_version = cp_cursor_u32(&cursor);
    cp_cursor_skip(&cursor, 2 * sizeof(uint32_t)); /* the minor version, and the count of files */
    /* The bundle's id is a short hash, so its length takes one byte. */
    cp_cursor_skip(&cursor, cp_cursor_u8(&cursor));
    *offset = cp_cursor_u64(&cursor);
    *size = cp_cursor_u64(&cursor);
    return !cursor.failed && major_version >= FIRST_VERSION_WITH_LOCATIONS && *offset != 0;
}
