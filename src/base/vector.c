#include "base/vector.h"

#include <string.h>

#include "base/allocation.h"

enum {
    FIRST_CAPACITY = 8
};

bool cp_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = cp_max(needed, cp_max(*capacity * 2, FIRST_CAPACITY));
    void *storage;
    memcpy(&storage, items, sizeof(storage));
    storage = cp_allocated(reallocarray(storage, grown, item_size));
    if (!storage)
        return false;
    memcpy(items, &storage, sizeof(storage));
    *capacity = grown;
    return true;
}
