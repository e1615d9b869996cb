/* Telling whether a word from a stack or a register is an object. */
#pragma once

#include "mono/globals.h"
#include "mono/heap/heap.h"
#include "mono/heap/vtables.h"

/* The MonoClass of `object`, which may be any bits, or 0 if it is not one. */
static inline uint64_t mono_class_of_object(struct cp_mono *mono, uint64_t object)
{
    if (object % CP_POINTER_SIZE || !cp_mono_is_writable(mono, object))
        return 0;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t word = layout_read(&reader, object, MONO_Object_VTable);
    return cp_mono_class_of_vtable(mono, word & ~(uint64_t)CP_MONO_TAGS);
}
