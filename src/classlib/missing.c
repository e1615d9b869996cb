/* A renamed field shows when its type is read. A renamed type or method would simply never be met,
 * and a wait would pass for something else. So those are looked up in the core assembly's metadata,
 * which has them whether or not they are loaded yet. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"
#include "classlib/classlib.h"
#include "format/metadata.h"

enum {
    NESTING_MAX = 8, /* of types within types; no row goes so deep */
    STEM_LENGTH = 5, /* no row has fewer letters of a type's name before a `*` */
    STEM_BUCKETS = 2039,
};

struct search {
    const struct cp_metadata *core;
    CP_VECTOR(const struct cp_classlib_row *) wanted;
    struct cp_text type_name;
    /* By the first letters of each part of a wanted name. It rules out most types at once. */
    bool has_stem[STEM_BUCKETS];
};

static size_t bucket_of(const char *name)
{
    size_t hash = 0;
    for (size_t i = 0; i < STEM_LENGTH && isalnum((uint8_t)name[i]); i++)
        hash = hash << CHAR_BIT | (uint8_t)name[i];
    return hash % STEM_BUCKETS;
}

static bool want(struct search *search, const struct cp_classlib_row *row)
{
    for (const char *dot = strchr(row->names, '.'); dot; dot = strchr(dot + 1, '.'))
        search->has_stem[bucket_of(dot + 1)] = true;
    return cp_vector_push(&search->wanted, row);
}

static bool has_resource(const struct cp_metadata *core, const char *name)
{
    for (uint32_t row = 1; row <= cp_metadata_row_count(core, CP_TABLE_RESOURCE); row++) {
        if (strcmp(cp_metadata_cell_string(core, CP_COLUMN_RESOURCE_NAME, row), name) == 0)
            return true;
    }
    return false;
}

static bool is_wanted(const struct cp_classlib *library, const struct cp_classlib_row *row)
{
    bool is_type =
        row->kind == CP_ROW_TYPE && row->id >= CP_TYPE_THREAD && row->id < CP_TYPE_AWAITED_DELAY;
    bool is_wait =
        row->kind == CP_ROW_METHOD && row->id >= CP_METHOD_SLEEP && row->id <= CP_METHOD_MONITOR;
    if (row->is_optional || (!is_type && !is_wait))
        return false;
    CP_FOR_EACH_ROW(outside, library) {
        if (outside->kind == CP_ROW_OUTSIDE && cp_classlib_row_matches(outside, row->names))
            return false;
    }
    return true;
}

/* As rows spell it. False if it is nested too deeply, or memory runs out. */
static bool append_type_name(struct search *search, uint32_t type, unsigned depth)
{
    const char *name = cp_metadata_type_name(search->core, type);
    const char *name_space = cp_metadata_type_namespace(search->core, type);
    uint32_t outer = *name_space ? 0 : cp_metadata_enclosing_type(search->core, type);
    if (outer && (depth == NESTING_MAX || !append_type_name(search, outer, depth + 1)))
        return false;
    size_t length = strcspn(name, "`");
    cp_text_append(&search->type_name, name_space);
    cp_text_append(&search->type_name, outer || *name_space ? "." : "");
    cp_text_append_bytes(&search->type_name, name, length);
    cp_text_append(&search->type_name, name[length] ? "<>" : "");
    return !search->type_name.failed;
}

/* Parameters are not compared: any overload will do. */
static bool has_method(const struct cp_metadata *core, uint32_t type, const char *pattern)
{
    size_t length = strcspn(pattern, "(*");
    struct cp_rows methods = cp_metadata_type_methods(core, type);
    for (uint32_t i = 0; i < methods.count; i++) {
        const char *name = cp_metadata_method_name(core, cp_rows_token(&methods, i));
        if (strncmp(name, pattern, length) == 0 && (pattern[length] == '*' || !name[length]))
            return true;
    }
    return false;
}

static bool defines(const struct search *search, uint32_t type, const struct cp_classlib_row *row)
{
    const struct cp_text *name = &search->type_name;
    if (row->kind == CP_ROW_TYPE)
        return cp_classlib_row_matches(row, name->data);
    return strncmp(row->names, name->data, name->length) == 0 && row->names[name->length] == '.' &&
           has_method(search->core, type, row->names + name->length + 1);
}

static void strike_off(struct search *search, uint32_t type)
{
    if (!search->has_stem[bucket_of(cp_metadata_type_name(search->core, type))])
        return;
    search->type_name.length = 0;
    if (!append_type_name(search, type, 0) || !search->type_name.length)
        return;
    size_t kept = 0;
    CP_FOR_EACH(row, &search->wanted) {
        if (!defines(search, type, *row))
            search->wanted.items[kept++] = *row;
    }
    search->wanted.count = kept;
}

bool cp_classlib_find_missing(const struct cp_classlib *library, const struct cp_metadata *core,
                              cp_row_visitor *visit, void *context)
{
    if (!has_resource(core, library->trimmer_resource))
        return true;
    struct search search = {.core = core};
    bool has_memory = true;
    CP_FOR_EACH_ROW(row, library)
        has_memory &= !is_wanted(library, row) || want(&search, row);
    uint32_t count = cp_metadata_row_count(core, CP_TABLE_TYPE_DEF);
    for (uint32_t row = 1; row <= count && search.wanted.count; row++)
        strike_off(&search, cp_token(CP_TABLE_TYPE_DEF, row));
    has_memory &= !search.type_name.failed;
    for (size_t i = 0; has_memory && i < search.wanted.count; i++)
        visit(context, search.wanted.items[i]);
    cp_vector_deinit(&search.wanted);
    cp_text_deinit(&search.type_name);
    return has_memory;
}
