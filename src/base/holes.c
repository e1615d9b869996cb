#include "base/holes.h"

/* It is set only while a call into the library runs, and stands for an argument that every reader
 * would otherwise have to be given. */
static _Thread_local struct cp_hole_watch watched;

struct cp_hole_watch cp_holes_watch(struct cp_hole_watch watch)
{
    struct cp_hole_watch outer = watched;
    watched = watch;
    return outer;
}

struct cp_hole_watch cp_holes_deferred_to(uint64_t *hole)
{
    struct cp_hole_watch watch = watched;
    watch.deferred = hole;
    return watch;
}

void cp_hole_met(uint64_t address)
{
    if (!address || !watched.is_hole || !watched.is_hole(watched.source, address))
        return;
    if (watched.deferred)
        *watched.deferred = *watched.deferred ? cp_min(*watched.deferred, address) : address;
    else if (*watched.notes && watched.is_live)
        cp_note_gap_at(*watched.notes, CP_HEAP_CHANGED, address,
                       "objects changed while they were read, so what the answer does not show "
                       "may be there all the same; --exact holds the process meanwhile");
    else if (*watched.notes)
        cp_note_gap_at(*watched.notes, CP_CORE_INCOMPLETE, address,
                       "the core leaves out memory that was needed, so what the answer does not "
                       "show may be there all the same");
}
