#include "base/shortage.h"

#include <stdatomic.h>

static atomic_uint_fast64_t shortages;

uint64_t cp_shortage_count(void)
{
    return shortages;
}

void cp_shortage_record(void)
{
    shortages++;
}

void cp_note_shortage_since(struct cp_notes *notes, uint64_t count)
{
    if (shortages != count)
        cp_note_gap(notes, "memory ran out, so any part of the answer may be missing");
}
