/* The names that class libraries give to the types, fields and methods that clrpeek reads.
 *
 * Most of them are private and may change in any release, so code uses only the ids of rows.h. Each
 * library has a table, NAME.def, of these rows:
 *
 *     TYPE(id, name)             Several rows may have one id.
 *     FIELD(id, type id, names)  A field that the type declares or inherits. Where versions differ,
 *     STATIC(id, type id, names) the names are alternatives, as in "_queues|s_queues".
 *     METHOD(role, name)
 *     AUTO(name)                 Among those names, the field behind an automatic property.
 *     OUTSIDE(name)              Types and methods that another assembly than the core one defines.
 *
 * Types and methods are spelt as in C#. `<>` stands for any generic arguments, and a final `*` for
 * any text. A row is required, unless it starts with OPTIONAL_ because some versions lack it. A
 * library that has no such thing at all has no row.
 *
 * The table of a later version holds only its changes: new rows, and each earlier row that does not
 * hold for it, repeated with GONE_ before it. To add a library or a version, write its table and
 * list it in classlib.c. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "classlib/rows.h"

enum cp_row_kind {
    CP_ROW_TYPE,
    CP_ROW_FIELD,
    CP_ROW_STATIC,
    CP_ROW_METHOD,
    CP_ROW_OUTSIDE,
};

struct cp_classlib_row {
    enum cp_row_kind kind;
    unsigned id;
    enum cp_type_id owner; /* of a field or a static */
    bool is_optional;
    const char *names;
    bool is_gone;  /* never so in a cp_classlib */
    uint64_t stem; /* cp_classlib_stem() of all the types that it matches, or 0 */
};

/* The rows for one version of a core library, and for the libraries that may be loaded on top. */
struct cp_classlib {
    const struct cp_classlib_row *rows;
    size_t row_count;
    const char *trimmer_resource; /* one that the core assembly has until it is trimmed */
};

/* By the name and major version of the assembly that defines System.Object. The rows are put in
 * `arena`. It fails with CLRPEEK_UNSUPPORTED if there is no table, or else for lack of memory. */
CP_CHECKED cp_status cp_classlib_for(const char *core_assembly, unsigned major_version,
                                     struct cp_arena *arena, struct cp_classlib *library);

#define CP_FOR_EACH_ROW(row, library)                                                              \
    for (const struct cp_classlib_row *(row) = (library)->rows,                                    \
                                      *end_ = (row) ? (row) + (library)->row_count : NULL;         \
         (row) != end_; (row)++)

/* The first such row, or NULL. */
const struct cp_classlib_row *cp_classlib_row(const struct cp_classlib *library,
                                              enum cp_row_kind kind, unsigned id);

/* Whether a row stands for a name. `name` may be NULL. */
bool cp_classlib_row_matches(const struct cp_classlib_row *row, const char *name);

/* A hash of a type's name up to its generic arguments, by which most rows are ruled out at once. */
uint64_t cp_classlib_stem(const char *name);

/* Whether a type's own name has a row with this id. Its base classes do not count. */
bool cp_classlib_names_type(const struct cp_classlib *library, enum cp_type_id id,
                            const char *name);

/* A bit for each role that a method has. */
typedef uint64_t cp_roles;

cp_roles cp_classlib_method_roles(const struct cp_classlib *library, const char *method);

static inline bool cp_has_role(cp_roles roles, enum cp_method_role role)
{
    return roles >> role & 1;
}

/* ---- missing.c ---- */

struct cp_metadata;
typedef void cp_row_visitor(void *context, const struct cp_classlib_row *row);

/* Visits each required type and method that waits and tasks are known by, and that the core
 * assembly does not define. A trimmed assembly lacks only what its program cannot use, so nothing
 * is visited for it. False if memory runs out. */
CP_CHECKED bool cp_classlib_find_missing(const struct cp_classlib *library,
                                         const struct cp_metadata *core, cp_row_visitor *visit,
                                         void *context);
