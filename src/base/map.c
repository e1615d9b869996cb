#include "base/map.h"

#include <string.h>

#include "base/allocation.h"

enum {
    FIRST_CAPACITY = 32
};

static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

/* The product's high bits depend on all of the key; addresses have few useful low ones. */
static size_t first_index(const struct cp_map *map, uint64_t key)
{
    return (key * GOLDEN_RATIO) >> (__builtin_clzll(map->capacity) + 1);
}

static struct cp_map_entry *entry_for(const struct cp_map *map, uint64_t key)
{
    size_t index = first_index(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

void *cp_map_get(const struct cp_map *map, uint64_t key)
{
    return map->capacity ? entry_for(map, key)->value : NULL;
}

void cp_map_prefetch(const struct cp_map *map, uint64_t key)
{
    if (map->capacity)
        __builtin_prefetch(&map->entries[first_index(map, key)]);
}

static bool grow(struct cp_map *map)
{
    struct cp_map grown = {NULL, map->count, cp_max(map->capacity * 2, FIRST_CAPACITY)};
    grown.entries = cp_allocated(calloc(grown.capacity, sizeof(*grown.entries)));
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            *entry_for(&grown, map->entries[i].key) = map->entries[i];
    }
    free(map->entries);
    *map = grown;
    return true;
}

bool cp_map_put(struct cp_map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2 && !grow(map))
        return false;
    struct cp_map_entry *entry = entry_for(map, key);
    map->count += !entry->value;
    *entry = (struct cp_map_entry){key, value};
    return true;
}

void cp_map_retain(struct cp_map *map, cp_map_test *test, void *context)
{
    struct cp_map kept = {0};
    for (size_t i = 0; i < map->capacity; i++) {
        const struct cp_map_entry *entry = &map->entries[i];
        if (entry->value && test(context, entry->key, entry->value) &&
            !cp_map_put(&kept, entry->key, entry->value))
            break;
    }
    free(map->entries);
    *map = kept;
}

void cp_map_deinit(struct cp_map *map)
{
    free(map->entries);
    *map = (struct cp_map){0};
}

/* Multiplying to 128 bits and folding the halves lets every bit reach every other. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * GOLDEN_RATIO;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + hash;
}

uint64_t cp_hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = mix(UINT64_C(0xcbf29ce484222325), size), word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return mix(mix(hash, word), 0);
}
