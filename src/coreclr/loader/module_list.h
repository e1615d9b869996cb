/* The modules that the runtime has loaded, in every AssemblyLoadContext. */
#pragma once

#include "coreclr/state.h"

/* `module` is the address of a Module. A failure ends the listing. */
typedef cp_status cp_clr_module_visitor(void *context, uint64_t module);

/* In the order of loading. It opens no metadata. An entry that cannot be read is noted as a gap. */
CP_CHECKED cp_status cp_clr_modules_visit(struct cp_clr *clr, cp_clr_module_visitor *visit,
                                          void *context, struct clrpeek_error *error);
