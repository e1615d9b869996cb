/* From a token to the MonoClass that the runtime made for it. */
#pragma once

#include "mono/modules.h"

/* `token` is a TypeDef, or a TypeRef that is not nested. 0 if the class is not loaded, or several
 * of the domain's assemblies have one of that name. */
uint64_t cp_mono_class_of_token(struct cp_mono *mono, uint64_t domain,
                                const struct cp_mono_module *module, uint32_t token);
