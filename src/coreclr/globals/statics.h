/* Static fields by name. */
#pragma once

#include "coreclr/fields.h"
#include "coreclr/threads.h"
#include "runtime/roots.h"

/* Visits the thread statics of `thread`, or if that is NULL the plain ones. Damage is noted as a
 * gap, so it fails only if the visitor does or memory runs out. */
CP_CHECKED cp_status cp_clr_statics_visit(struct cp_clr *clr, const struct cp_os_thread *thread,
                                          cp_root_visitor *visit, void *context);

CP_CHECKED cp_status cp_clr_find_static(struct cp_runtime *runtime,
                                        const struct cp_static_query *query, uint64_t *address,
                                        struct clrpeek_error *error);

/* Where the reference, number or struct is; 0 if it has no storage yet. `thread` is given for a
 * thread static. A failure latches in `reader`. */
uint64_t cp_clr_static_address(struct cp_clr *clr, struct cp_layout_reader *reader,
                               const struct cp_clr_type *type, const struct cp_clr_field *field,
                               const struct cp_clr_thread *thread);
