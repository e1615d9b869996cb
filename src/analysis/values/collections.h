/* Going through the items of an array, a delegate or a collection of the class library, in the
 * order of its own enumerator. A walk is a plain record that needs no more memory however long the
 * collection is. It may be copied, and taken up again for as long as the snapshot lasts. */
#pragma once

#include "runtime/objects.h"

enum {
    CP_TREE_HEIGHT_MAX = 64 /* of a red-black tree of 2^31 nodes */
};

/* An absent datum is one that cannot be read. */
struct cp_item {
    struct cp_datum key, value;
};

struct cp_collection {
    enum clrpeek_value_kind kind; /* a sequence, a dictionary or a delegate */
    uint64_t length, given;
    /* The library's class whose fields the items stand for; NULL if those are worth showing too. */
    const struct cp_shape *shape;

    /* Private. */
    const struct cp_walker *walker;
    bool is_over;
    struct cp_datum object, storage, node, sequel;
    uint64_t index, left;
    unsigned height;
    uint64_t path[CP_TREE_HEIGHT_MAX];
};

enum cp_collection_state {
    CP_COLLECTION_NONE,
    CP_COLLECTION_DAMAGED, /* its fields cannot be read, or contradict each other */
    CP_COLLECTION_OPEN,
};

enum cp_collection_state cp_collection_open(struct cp_datum object, struct cp_collection *walk);

static inline bool cp_collection_has_more(const struct cp_collection *walk)
{
    return !walk->is_over && walk->given < walk->length;
}

/* If the collection runs out before its length, the last item is one that cannot be read. */
struct cp_item cp_collection_next(struct cp_collection *walk);
