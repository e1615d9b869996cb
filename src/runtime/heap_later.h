/* Reading a heap after its stop. For a core or a target that is held, each of these says that
 * nothing has changed. */
#pragma once

#include "runtime/heap.h"

/* Comes before objects are walked. It fails unless the target is held, or the heap has an instant
 * that no full collection has overtaken. */
CP_CHECKED cp_status cp_heap_require_readable(struct cp_heap *heap, struct clrpeek_error *error);

/* For whoever finds that the heap's guard no longer holds. */
cp_status cp_heap_fail_overtaken(struct cp_heap *heap, struct clrpeek_error *error);

/* Whether `address` is within an object of the stop; and within one that no young collection moves.
 */
bool cp_heap_was_in_use(const struct cp_heap *heap, uint64_t address);
bool cp_heap_keeps_place(const struct cp_heap *heap, uint64_t address);

/* Of the pages that are known to have been read too late. */
uint64_t cp_heap_changed_bytes(const struct cp_heap *heap);

/* Whether the program has shown no sign of life up to now. If it has, a reference may have moved
 * from page to page and back between our looks, and its object is then not seen to be alive. */
bool cp_heap_was_still(const struct cp_heap *heap);
