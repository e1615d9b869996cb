/* The class library that an assembly file was built for, as installed on this machine. */
#pragma once

#include "symbols/references.h"

/* Whether it is, or refers only to, the .NET Framework's class library, which here means Mono. */
bool cp_is_built_for_mono(const struct cp_metadata *assembly);

/* Adds the folders of Mono's class library; or of the oldest .NET, from 8 on, that can run
 * `assembly`. If `path`, its file, is part of an installation of .NET, that one comes first. False
 * if memory runs out. */
CP_CHECKED bool cp_references_add_framework(struct cp_references *references,
                                            const struct cp_metadata *assembly, const char *path,
                                            bool for_mono);
