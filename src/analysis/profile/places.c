#include "analysis/profile/places.h"

#include <string.h>

/* The first record at or after `*key` that equals `wanted`, or NULL with `*key` free. The first
 * `ignored` bytes of a record do not count. */
static void *find(const struct cp_map *map, const void *wanted, size_t ignored, size_t size,
                  uint64_t *key)
{
    const char *part = (const char *)wanted + ignored;
    char *record;
    for (*key = cp_hash_bytes(part, size - ignored); (record = cp_map_get(map, *key)); ++*key) {
        if (memcmp(record + ignored, part, size - ignored) == 0)
            break;
    }
    return record;
}

static void *add(struct cp_places *places, struct cp_map *map, uint64_t key, const void *record,
                 size_t size)
{
    void *kept = cp_arena_copy(&places->arena, record, size);
    return kept && cp_map_put(map, key, kept) ? kept : NULL;
}

/* Equal texts become one pointer. False if there is none, and none may be or can be added. */
static bool intern(struct cp_places *places, const char **text, bool may_add)
{
    if (!*text)
        return true;
    size_t size = strlen(*text) + 1;
    uint64_t key = cp_hash_bytes(*text, size);
    const char *known;
    while ((known = cp_map_get(&places->texts, key)) && strcmp(known, *text) != 0)
        key++;
    *text = known || !may_add ? known : add(places, &places->texts, key, *text, size);
    return *text;
}

static const struct clrpeek_function *get_function(struct cp_places *places,
                                                   struct clrpeek_function wanted, bool may_add)
{
    if (!intern(places, &wanted.name, may_add) || !intern(places, &wanted.module, may_add))
        return NULL;
    uint64_t key;
    const struct clrpeek_function *function =
        find(&places->functions_by_hash, &wanted, sizeof(wanted.index), sizeof(wanted), &key);
    if (function || !may_add || !cp_vector_reserve(&places->functions, places->functions.count + 1))
        return function;
    wanted.index = (uint32_t)places->functions.count;
    function = add(places, &places->functions_by_hash, key, &wanted, sizeof(wanted));
    return function && cp_vector_push(&places->functions, function) ? function : NULL;
}

static const struct clrpeek_location *get_location(struct cp_places *places,
                                                   struct clrpeek_location wanted, bool may_add)
{
    if (!wanted.function || !intern(places, &wanted.file, may_add))
        return NULL;
    uint64_t key;
    const struct clrpeek_location *location =
        find(&places->locations_by_hash, &wanted, sizeof(wanted.index), sizeof(wanted), &key);
    if (location || !may_add || !cp_vector_reserve(&places->locations, places->locations.count + 1))
        return location;
    wanted.index = (uint32_t)places->locations.count;
    location = add(places, &places->locations_by_hash, key, &wanted, sizeof(wanted));
    return location && cp_vector_push(&places->locations, location) ? location : NULL;
}

const struct clrpeek_location *cp_places_find(struct cp_places *places,
                                              struct clrpeek_function like, const char *file,
                                              uint32_t line)
{
    bool may_add = places->locations.count < CP_PLACE_MAX || like.kind == CLRPEEK_FUNCTION_GAP;
    const struct clrpeek_function *function = get_function(places, like, may_add);
    struct clrpeek_location wanted = {0, line, function, file};
    if (places->omits_lines)
        wanted = (struct clrpeek_location){.function = function};
    const struct clrpeek_location *location = get_location(places, wanted, may_add);
    if (location || may_add)
        return location;
    places->overflowed = true;
    return cp_places_label(places, CLRPEEK_FUNCTION_GAP, "[too many methods]");
}

void cp_places_deinit(struct cp_places *places)
{
    cp_vector_deinit(&places->functions);
    cp_vector_deinit(&places->locations);
    cp_map_deinit(&places->texts);
    cp_map_deinit(&places->functions_by_hash);
    cp_map_deinit(&places->locations_by_hash);
    cp_arena_deinit(&places->arena);
}
