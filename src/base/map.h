/* A hash table from 64-bit keys to pointers that it does not own. A zeroed map is empty. */
#pragma once

#include "base/common.h"

struct cp_map_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

struct cp_map {
    struct cp_map_entry *entries;
    size_t count, capacity;
};

/* NULL if the key is absent. */
void *cp_map_get(const struct cp_map *map, uint64_t key);

/* Adds or replaces. `value` is not NULL. False when memory runs out. */
CP_CHECKED bool cp_map_put(struct cp_map *map, uint64_t key, void *value);

/* Starts fetching the entry that a later call for this key will want. */
void cp_map_prefetch(const struct cp_map *map, uint64_t key);

/* Drops the entries that fail the test, and maybe more if memory runs out. The test may look
 * into the map, which is as it was until the end. */
typedef bool cp_map_test(void *context, uint64_t key, const void *value);
void cp_map_retain(struct cp_map *map, cp_map_test *test, void *context);

void cp_map_deinit(struct cp_map *map);

/* A key for bytes. Unequal bytes may share one, so compare them after a hit. */
uint64_t cp_hash_bytes(const void *data, size_t size);
