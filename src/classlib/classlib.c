#include "classlib/classlib.h"

#include <limits.h>
#include <string.h>

#include "base/map.h"

_Static_assert(CP_METHOD_COUNT <= 64, "the roles of a method are bits of one word");

#define TYPE(id, name) {CP_ROW_TYPE, CP_TYPE_##id, .names = (name)},
#define FIELD(id, type, name) {CP_ROW_FIELD, CP_FIELD_##id, CP_TYPE_##type, .names = (name)},
#define STATIC(id, type, name) {CP_ROW_STATIC, CP_FIELD_##id, CP_TYPE_##type, .names = (name)},
#define METHOD(role, name) {CP_ROW_METHOD, CP_METHOD_##role, .names = (name)},
#define OPTIONAL_TYPE(id, name) {CP_ROW_TYPE, CP_TYPE_##id, .is_optional = true, .names = (name)},
#define OPTIONAL_FIELD(id, type, name)                                                             \
    {CP_ROW_FIELD, CP_FIELD_##id, CP_TYPE_##type, true, .names = (name)},
#define OPTIONAL_METHOD(role, name)                                                                \
    {CP_ROW_METHOD, CP_METHOD_##role, .is_optional = true, .names = (name)},
#define GONE_TYPE(id, name) {CP_ROW_TYPE, CP_TYPE_##id, .names = (name), .is_gone = true},
#define GONE_FIELD(id, type, name)                                                                 \
    {CP_ROW_FIELD, CP_FIELD_##id, CP_TYPE_##type, .names = (name), .is_gone = true},
#define GONE_STATIC(id, type, name)                                                                \
    {CP_ROW_STATIC, CP_FIELD_##id, CP_TYPE_##type, .names = (name), .is_gone = true},
#define GONE_METHOD(role, name) {CP_ROW_METHOD, CP_METHOD_##role, .names = (name), .is_gone = true},
#define AUTO(name) "<" name ">k__BackingField"
#define OUTSIDE(name) {CP_ROW_OUTSIDE, .is_optional = true, .names = (name)},

/* A library on top needs no choosing: its rows match only where its own types are loaded. */
static const struct cp_classlib_row COMMON_ROWS[] = {
#include "classlib/common.def"

#include "classlib/aspnetcore.def"
#include "classlib/databases.def"
};

static const struct cp_classlib_row MSCORLIB_ROWS[] = {
#include "classlib/mscorlib.def"
};

static const struct cp_classlib_row DOTNET_ROWS[] = {
#include "classlib/dotnet.def"
};

static const struct cp_classlib_row DOTNET_11_ROWS[] = {
#include "classlib/dotnet11.def"
};

/* A table is its base's rows, without those that it calls gone, and then its own. */
struct table {
    const struct table *base;
    const struct cp_classlib_row *rows;
    size_t row_count;
};

static const struct table COMMON = {NULL, COMMON_ROWS, CP_COUNT_OF(COMMON_ROWS)};
static const struct table MSCORLIB = {&COMMON, MSCORLIB_ROWS, CP_COUNT_OF(MSCORLIB_ROWS)};
static const struct table DOTNET = {&COMMON, DOTNET_ROWS, CP_COUNT_OF(DOTNET_ROWS)};
static const struct table DOTNET_11 = {&DOTNET, DOTNET_11_ROWS, CP_COUNT_OF(DOTNET_11_ROWS)};

static const struct core_library {
    const char *assembly;
    unsigned first_major, last_major;
    const struct table *table;
    const char *trimmer_resource;
} CORE_LIBRARIES[] = {
    /* Its version is that of a profile of the .NET Framework, and says nothing of its code. */
    {"mscorlib", 0, UINT_MAX, &MSCORLIB, "mscorlib.xml"},
    {"System.Private.CoreLib", 8, 10, &DOTNET, "ILLink.Substitutions.xml"},
    {"System.Private.CoreLib", 11, 11, &DOTNET_11, "ILLink.Substitutions.xml"},
};

/* Gives the number of rows that are left. */
static size_t remove_row(struct cp_classlib_row *rows, size_t count,
                         const struct cp_classlib_row *gone)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].kind != gone->kind || rows[i].id != gone->id || rows[i].owner != gone->owner ||
            strcmp(rows[i].names, gone->names) != 0)
            rows[kept++] = rows[i];
    }
    return kept;
}

static size_t list_rows(const struct table *table, struct cp_classlib_row *rows)
{
    size_t count = table->base ? list_rows(table->base, rows) : 0;
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].is_gone)
            count = remove_row(rows, count, &table->rows[i]);
        else
            rows[count++] = table->rows[i];
    }
    return count;
}

uint64_t cp_classlib_stem(const char *name)
{
    return name ? cp_hash_bytes(name, strcspn(name, "<")) : 0;
}

static void add_stems(struct cp_classlib_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (rows[i].kind == CP_ROW_TYPE && !strchr(rows[i].names, '*'))
            rows[i].stem = cp_classlib_stem(rows[i].names);
    }
}

cp_status cp_classlib_for(const char *core_assembly, unsigned major_version, struct cp_arena *arena,
                          struct cp_classlib *library)
{
    for (size_t i = 0; i < CP_COUNT_OF(CORE_LIBRARIES); i++) {
        const struct core_library *core = &CORE_LIBRARIES[i];
        if (strcmp(core->assembly, core_assembly) != 0 || major_version < core->first_major ||
            major_version > core->last_major)
            continue;
        size_t room = 0;
        for (const struct table *table = core->table; table; table = table->base)
            room += table->row_count;
        struct cp_classlib_row *rows = cp_arena_new(arena, struct cp_classlib_row, room);
        if (!rows)
            return CLRPEEK_NO_MEMORY;
        *library = (struct cp_classlib){rows, list_rows(core->table, rows), core->trimmer_resource};
        add_stems(rows, library->row_count);
        return CLRPEEK_OK;
    }
    return CLRPEEK_UNSUPPORTED;
}

const struct cp_classlib_row *cp_classlib_row(const struct cp_classlib *library,
                                              enum cp_row_kind kind, unsigned id)
{
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind == kind && row->id == id)
            return row;
    }
    return NULL;
}

/* From an opening bracket to the one that closes it, or to the end of the text. */
static const char *skip_arguments(const char *name)
{
    for (size_t depth = 0; *name; name++) {
        depth += *name == '<';
        if (*name == '>' && --depth == 0)
            break;
    }
    return name;
}

/* The pattern ends with the text, or at a bar. */
static bool matches(const char *pattern, const char *name)
{
    for (; *pattern && *pattern == *name && *pattern != '|' && *pattern != '*'; pattern++)
        name = *pattern == '<' && pattern[1] == '>' ? skip_arguments(name) : name + 1;
    return *pattern == '*' || (!*name && (!*pattern || *pattern == '|'));
}

bool cp_classlib_row_matches(const struct cp_classlib_row *row, const char *name)
{
    if (!name)
        return false;
    bool has_alternatives = row->kind == CP_ROW_FIELD || row->kind == CP_ROW_STATIC;
    for (const char *pattern = row->names; !matches(pattern, name); pattern++) {
        pattern = has_alternatives ? strchr(pattern, '|') : NULL;
        if (!pattern)
            return false;
    }
    return true;
}

bool cp_classlib_names_type(const struct cp_classlib *library, enum cp_type_id id, const char *name)
{
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind == CP_ROW_TYPE && row->id == id && cp_classlib_row_matches(row, name))
            return true;
    }
    return false;
}

cp_roles cp_classlib_method_roles(const struct cp_classlib *library, const char *method)
{
    cp_roles roles = 0;
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind == CP_ROW_METHOD && cp_classlib_row_matches(row, method))
            roles |= UINT64_C(1) << row->id;
    }
    return roles;
}
