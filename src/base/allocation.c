#include "base/allocation.h"

/* It is set only while a call into the library runs, and stands for an argument that every
 * container would otherwise have to be given. */
static _Thread_local atomic_bool *watched;

atomic_bool *cp_allocations_watch(atomic_bool *ran_out)
{
    atomic_bool *outer = watched;
    watched = ran_out;
    return outer;
}

atomic_bool *cp_allocations_flag(void)
{
    return watched;
}

void cp_allocation_failed(void)
{
    if (watched)
        *watched = true;
}

bool cp_ran_out_of_memory(void)
{
    return watched && *watched;
}
