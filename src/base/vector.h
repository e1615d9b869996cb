/* Growable arrays. A zeroed vector is empty. The macros evaluate `vector` more than once. */
#pragma once

#include "base/common.h"

#define CP_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* `items` is the address of the vector's pointer. */
CP_CHECKED bool cp_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `needed` items in all; false when memory runs out. */
#define cp_vector_reserve(vector, needed)                                                          \
    ((needed) <= (vector)->capacity ||                                                             \
     cp_vector_grow(&(vector)->items, &(vector)->capacity, needed, sizeof(*(vector)->items)))

/* Appends a value; false when memory runs out. */
#define cp_vector_push(vector, ...)                                                                \
    (cp_vector_reserve(vector, (vector)->count + 1) &&                                             \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

#define cp_vector_deinit(vector)                                                                   \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

#define cp_vector_sort(vector, compare)                                                            \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)  \
                     : (void)0)

/* Declares `item` as a pointer to each element in turn. The body must not add elements. */
#define CP_FOR_EACH(item, vector)                                                                  \
    for (__typeof__ (&*(vector)->items)(item) = (vector)->items;                                   \
         (vector)->count && (item) < (vector)->items + (vector)->count; (item)++)
