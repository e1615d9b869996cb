/* The rules for metadata (ECMA-335 II.22 to II.25). */
#pragma once

#include "ilverify/members.h"

/* Headers, heaps, and the range and order of every cell (tables.c). */
void cp_il_check_tables(struct cp_il_worker *worker);

/* Each row that refers to a type or member, or holds a signature (tables.c). */
void cp_il_check_references(struct cp_il_worker *worker);

/* A TypeDef, with its fields and its methods' declarations (definitions.c). */
void cp_il_check_definition(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token);

/* What a method should have been, since it is marked async; or NULL (async.c). */
const char *cp_il_async_problem(struct cp_il_worker *worker, uint32_t token);

/* layout.c and variance.c */
void cp_il_check_layout(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token);
void cp_il_check_variance(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token);

/* Its overrides, and the abstract methods that it must implement (overrides.c). */
void cp_il_check_overrides(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token);

/* Reports a fault of a row, if it is one; then true. */
bool cp_il_report_row(struct cp_il_worker *worker, uint32_t token, struct cp_il_fault fault);

/* Reports `rule` unless `condition` holds. */
static inline void cp_il_require(struct cp_il_worker *worker, bool condition, enum cp_il_rule rule,
                                 uint32_t token, const char *expected)
{
    if (!condition)
        cp_il_report_row(worker, token, (struct cp_il_fault){rule, expected, NULL});
}
