/* What the list of a core's files needs of a target, so that it can fetch those that are missing.
 */
#pragma once

#include "api/handles.h"
#include "runtime/modules.h"
#include "target/stores/servers.h"

/* As cp_target_open(). `servers` may be NULL, and is borrowed until the target closes. */
CP_CHECKED cp_status cp_target_open_with(int32_t pid, const char *path,
                                         const struct clrpeek_target_options *given,
                                         struct cp_servers *servers, struct clrpeek_target **target,
                                         struct clrpeek_error *error);

/* As cp_target_consult_runtime(), and gives each module to `visit` unless that is NULL. */
CP_CHECKED cp_status cp_target_visit_modules(struct clrpeek_target *target,
                                             cp_module_visitor *visit, struct clrpeek_error *error);
