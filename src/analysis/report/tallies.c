#include "analysis/report/vitals.h"
#include "base/compare.h"

struct clrpeek_tally *cp_counter_add(struct cp_counter *counter, const char *name,
                                     struct cp_arena *arena)
{
    uint64_t key = name ? cp_hash_bytes(name, strlen(name)) : 0;
    struct clrpeek_tally *tally = cp_map_get(&counter->by_name, key);
    if (!tally) {
        tally = cp_arena_copy(arena, &(struct clrpeek_tally){.name = name}, sizeof(*tally));
        if (!tally || !cp_map_put(&counter->by_name, key, tally) ||
            !cp_vector_push(&counter->tallies, tally))
            return NULL;
    }
    tally->count++;
    counter->total++;
    return tally;
}

static int compare_tallies(const void *a, const void *b)
{
    const struct clrpeek_tally *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->count, left->count)
               ?: cp_compare_optional(right->name, left->name);
}

static void empty(struct cp_counter *counter)
{
    cp_map_deinit(&counter->by_name);
    cp_vector_deinit(&counter->tallies);
    *counter = (struct cp_counter){0};
}

const struct clrpeek_tallies *cp_counter_finish(struct cp_counter *counter, struct cp_arena *arena)
{
    cp_vector_sort(&counter->tallies, compare_tallies);
    const struct clrpeek_tallies all = {
        cp_arena_copy(arena, counter->tallies.items, counter->tallies.count * sizeof(void *)),
        counter->tallies.count, counter->total};
    empty(counter);
    return all.tallies ? cp_arena_copy(arena, &all, sizeof(all)) : NULL;
}

const char *cp_counter_choose(struct cp_counter *counter)
{
    cp_vector_sort(&counter->tallies, compare_tallies);
    const char *name = counter->tallies.count ? counter->tallies.items[0]->name : NULL;
    empty(counter);
    return name;
}
