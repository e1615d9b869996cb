/* The source lines of loaded assemblies. What is opened stays open, so that it outlives a domain.
 */
#pragma once

#include "shared/mono_api.h"
#include "symbols/assembly.h"

/* The image's file. NULL if it has none, or the file is now another build. */
struct cp_assembly *cp_sources_of(MonoImage *image);

/* Reading an assembly fills its caches, so hold this meanwhile. Never call Mono while holding it:
 * Mono may stop the thread for a collection, which then waits for those that wait for the lock. */
void cp_sources_lock(void);
void cp_sources_unlock(void);

/* Takes the lock itself. */
bool cp_sources_find_line(struct cp_assembly *assembly, uint32_t token, uint32_t il_offset,
                          struct cp_source_line *found);
