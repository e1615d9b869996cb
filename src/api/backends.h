/* Choosing the back end for a target. */
#pragma once

#include "runtime/backend.h"

/* NULL if the target holds no runtime that any back end recognises. */
const struct cp_backend *cp_backend_find(struct cp_source *source,
                                         struct cp_runtime_identity *identity);

/* For a core that has lost the runtime's exports. NULL if no file is named as a runtime. */
const struct cp_backend *cp_backend_by_file_name(const struct cp_source *source);

/* Its strings are borrowed from the arguments. */
struct clrpeek_process cp_process_record(struct cp_source *source, const struct cp_backend *backend,
                                         const struct cp_runtime_identity *identity);

/* Names only choose what to try first, and what to blame. A runtime is known by its exports. */
bool cp_is_named_as_runtime(const char *path);

/* The lowest id of a managed process that descends from `pid`, or 0. */
int32_t cp_find_managed_descendant(int32_t pid);
