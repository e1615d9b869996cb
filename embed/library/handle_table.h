/* The table behind the handles. It needs no scope, so a thread that exits can release its own. */
#pragma once

#include "library/runtime.h"

/* Takes over Mono's handle to an object of `domain`. On failure that is freed. */
CP_CHECKED int cp_handle_wrap(uint32_t gc_handle, MonoDomain *domain, clrpeek_handle *handle,
                              struct clrpeek_error *error);

/* For a handle to which the caller holds a reference. 0 if its domain has been unloaded. */
uint32_t cp_handle_unwrap(clrpeek_handle handle);

/* Makes the handles to a domain's objects lead to null, as it is unloaded. */
void cp_handles_clear_domain(MonoProfiler *profiler, MonoDomain *domain);
