/* The survey of SGen's heap; see runtime/heap_survey.h.
 *
 * Minor collections come too often to walk anything between two of them, and each one promotes. But
 * a slot or a large object can be read alone, at any time. So this survey walks no object. It keeps
 * the lists of blocks and large objects, which lose none, and the free slots (free_slots.h). A stop
 * adds what is new in both, and the objects are read afterwards. Concurrent marking moves and frees
 * nothing, and an idle program may never finish it, so it is not waited for. */
#include "mono/globals.h"
#include "mono/heap/collector.h"
#include "mono/heap/descriptors.h"
#include "mono/heap/free_slots.h"
#include "mono/heap/heap.h"
#include "runtime/heap_survey.h"

struct survey {
    struct cp_survey base;
    struct cp_mono *mono;

    bool has_begun; /* at the counts in `base`, and what follows holds for as long as they do */
    struct cp_mono_old_space space;
    struct cp_notes notes; /* of listing that */
    struct cp_mono_free_slots slots;
    size_t known_ranges; /* of `space`; the rest have yet to be looked at */
    bool ran_out;
};

static struct survey *survey_of(struct cp_survey *base)
{
    return CP_CONTAINER_OF(base, struct survey, base);
}

static void start_afresh(struct survey *survey)
{
    cp_mono_old_space_deinit(&survey->space);
    cp_notes_deinit(&survey->notes);
    cp_mono_free_slots_deinit(&survey->slots);
    survey->known_ranges = 0;
    survey->has_begun = false;
}

static void destroy(struct cp_survey *base)
{
    struct survey *survey = survey_of(base);
    survey->mono->survey = NULL;
    start_afresh(survey);
    free(survey);
}

/* ---- The ranges ---- */

static bool extend(struct cp_mono *mono, struct cp_mono_old_space *space, struct cp_notes *notes)
{
    struct cp_notes *outer = mono->runtime.notes;
    mono->runtime.notes = notes;
    bool done = cp_mono_old_space_extend(mono, space);
    mono->runtime.notes = outer;
    return done;
}

static bool still_holds(struct survey *survey)
{
    struct cp_guard guard = cp_survey_guard(&survey->base, CP_WORD_FULL);
    return survey->has_begun && !survey->base.is_void &&
           cp_guard_holds(&guard, survey->base.source);
}

const struct cp_mono_old_space *cp_mono_surveyed_space(struct cp_mono *mono)
{
    struct survey *survey = mono->survey ? survey_of(mono->survey) : NULL;
    if (!survey || !still_holds(survey) ||
        (survey->ran_out |= !extend(mono, &survey->space, &survey->notes)))
        return NULL;
    cp_cache_replay_copy(&mono->runtime, &survey->notes);
    return &survey->space;
}

static cp_status measure_nursery(struct survey *survey, struct clrpeek_error *error)
{
    struct cp_survey_findings *found = &survey->base.found;
    struct cp_layout_reader reader = mono_reader(survey->mono);
    struct cp_range nursery = cp_mono_nursery(&reader, survey->mono->collector->nursery);
    cp_status status = layout_check(&reader, "the bounds of the nursery", error);
    found->young.count = 0;
    found->young_bytes = status ? 0 : cp_range_size(nursery);
    return status || cp_range_set_add(&found->young, nursery) ? status : cp_fail_no_memory(error);
}

static cp_status measure(struct cp_survey *base, struct clrpeek_error *error)
{
    struct cp_mono *mono = survey_of(base)->mono;
    struct cp_mono_collector *collector;
    cp_status status = cp_mono_collector_require(mono, &collector, error);
    if (status)
        return status;
    CP_CLEANUP(cp_mono_old_space_deinit)
    struct cp_mono_old_space space = {.omits_empty_blocks = true};
    CP_CLEANUP(cp_notes_deinit) struct cp_notes notes = {0};
    if (!extend(mono, &space, &notes))
        return cp_fail_no_memory(error);
    base->found.old_bytes = 0;
    CP_FOR_EACH(range, &space.ranges)
        base->found.old_bytes += cp_range_size(range->range);
    return measure_nursery(survey_of(base), error);
}

/* ---- What is new ---- */

static bool look_at_large_object(struct survey *survey, struct cp_range object)
{
    cp_range_set *bulk = &survey->base.found.bulk;
    struct cp_layout_reader reader =
        layout_reader(&survey->mono->layout, &survey->base.source->memory);
    uint64_t vtable = layout_read(&reader, object.start, MONO_Object_VTable);
    uint64_t descriptor = layout_read(&reader, vtable, MONO_VTable_Descriptor);
    return !cp_mono_describes_no_references(descriptor) || cp_survey_add_bulk(bulk, object);
}

static cp_status look_at_new_ranges(struct survey *survey, struct clrpeek_error *error)
{
    struct cp_survey_findings *found = &survey->base.found;
    const cp_heap_ranges *ranges = &survey->space.ranges;
    bool done = !survey->ran_out;
    for (; done && survey->known_ranges < ranges->count; survey->known_ranges++) {
        const struct cp_heap_range *range = &ranges->items[survey->known_ranges];
        done = cp_range_set_add(&found->covered, range->range) &&
               (!found->lists_recent || cp_range_set_add(&found->recent, range->range)) &&
               (range->form == CP_MONO_RANGE_LARGE
                    ? look_at_large_object(survey, range->range)
                    : cp_mono_free_slots_add(survey->mono, &survey->slots, range->range));
        cp_status status = survey->mono->runtime.snapshot
                               ? CLRPEEK_OK
                               : cp_watch_report(survey->base.terms, "finding the free space",
                                                 survey->known_ranges, ranges->count, error);
        if (status)
            return status;
    }
    done = done && cp_mono_free_slots_update(survey->mono, &survey->slots, &found->recent) &&
           cp_range_set_normalise(&found->bulk) && cp_range_set_normalise(&found->recent);
    return done ? CLRPEEK_OK : cp_fail_no_memory(error);
}

/* ---- The steps ---- */

static bool is_variable(void *mono, uint64_t address)
{
    return cp_range_contains(mono_data_range(mono), address);
}

/* The function reads one of the two counts, which share a word. */
uint64_t cp_mono_find_gc_stats(struct cp_mono *mono)
{
    const struct cp_mono_clues clues = {"mono_gc_stats", "mono_gc_collection_count", 1,
                                        .test = is_variable, .context = mono};
    return cp_align_down(cp_mono_find_global(mono, &clues), CP_POINTER_SIZE);
}

cp_status cp_mono_heap_find_counts(struct cp_runtime *runtime, uint64_t *addresses,
                                   struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    uint64_t stats = cp_mono_find_gc_stats(mono);
    if (!stats || !mono->collector || !mono->collector->sweep_state || !mono->thread_list)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "SGen's counts of collections cannot be found in this build");
    const uint64_t *offsets = mono->layout.value;
    addresses[CP_WORD_BACKGROUND] = stats + offsets[MONO_GcStats_ConcurrentTime];
    addresses[CP_WORD_FULL] = stats + offsets[MONO_GcStats_MajorCount];
    addresses[CP_WORD_PROMOTING] = addresses[CP_WORD_ANY] =
        stats + offsets[MONO_GcStats_MinorCount];
    return CLRPEEK_OK;
}

static cp_status find_counts(struct cp_survey *base, uint64_t *addresses,
                             struct clrpeek_error *error)
{
    return cp_mono_heap_find_counts(&survey_of(base)->mono->runtime, addresses, error);
}

/* The counts change as a major collection's pause begins. Once that and its sweep are seen to be
 * over, minor ones do not matter. */
static cp_status try_listing(struct cp_survey *base, CP_UNUSED const struct cp_guard *now,
                             enum cp_heap_state *state, CP_UNUSED struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    *state = CP_HEAP_AT_REST;
    if (still_holds(survey))
        return CLRPEEK_OK;
    if (cp_mono_heap_state(&survey->mono->runtime) == CP_HEAP_COLLECTING)
        *state = CP_HEAP_COLLECTING;
    else if (cp_mono_is_sweeping(survey->mono))
        *state = CP_HEAP_CONCURRENT;
    return CLRPEEK_OK;
}

static cp_status catch_up(struct survey *survey, const struct cp_guard *now,
                          struct clrpeek_error *error)
{
    struct cp_survey *base = &survey->base;
    if (cp_survey_is_overtaken(base, now)) {
        cp_status status = cp_survey_restart(base, error);
        if (status)
            return status;
        start_afresh(survey);
    }
    base->counts = *now;
    survey->has_begun = true;
    survey->ran_out |= !extend(survey->mono, &survey->space, &survey->notes);
    cp_status status = look_at_new_ranges(survey, error) ?: measure_nursery(survey, error);
    if (status)
        return status;
    /* The stop then finds them nearly in order. */
    cp_vector_sort(&survey->space.ranges, cp_ranges_compare);
    if (!cp_range_set_normalise(&survey->space.reserved) ||
        !cp_range_set_normalise(&base->found.covered))
        return cp_fail_no_memory(error);
    base->found.old_bytes = cp_range_set_bytes(&base->found.covered);
    base->found.collection_count = now->values[CP_WORD_ANY];
    return CLRPEEK_OK;
}

/* The first look is long, so a second one takes in what has happened meanwhile. */
static cp_status advance(struct cp_survey *base, bool *is_stuck, struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    for (;;) {
        struct cp_guard now;
        cp_status status = cp_survey_list_at_rest(base, &now, is_stuck, error);
        if (status || *is_stuck)
            return status;
        bool is_first_look = !still_holds(survey);
        if ((status = catch_up(survey, &now, error)) || (!is_first_look && still_holds(survey)))
            return status;
    }
}

/* The heap has already added to the ranges. */
static cp_status finish(struct cp_survey *base, CP_UNUSED const struct cp_heap *heap,
                        struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    if (!still_holds(survey) || !cp_guard_arm(&base->counts, base->source))
        return CLRPEEK_CHANGED;
    base->found.collection_count = base->counts.values[CP_WORD_ANY];
    return look_at_new_ranges(survey, error);
}

static bool list_gaps(struct cp_survey *base, cp_range_set *gaps)
{
    return cp_mono_free_slots_list(&survey_of(base)->slots, gaps);
}

/* A block's header changes as it is filled, marked or swept. */
static bool list_vacant(struct cp_survey *base, cp_range_set *vacant)
{
    const struct survey *survey = survey_of(base);
    const uint64_t *layout = survey->mono->layout.value;
    CP_FOR_EACH(run, &survey->space.ranges) {
        for (uint64_t block = run->range.start;
             run->form == CP_MONO_RANGE_BLOCKS && block < run->range.end;
             block += layout[MONO_SIZEOF_Block]) {
            if (!cp_range_set_add(vacant,
                                  (struct cp_range){block, block + layout[MONO_Block_Slots]}))
                return false;
        }
    }
    return cp_mono_free_slots_list(&survey->slots, vacant);
}

static const struct cp_survey_ops OPS = {
    .destroy = destroy,
    .measure = measure,
    .advance = advance,
    .finish = finish,
    .list_gaps = list_gaps,
    .list_vacant = list_vacant,
    .find_counts = find_counts,
    .try_listing = try_listing,
};

cp_status cp_mono_survey_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                                struct cp_survey **survey, struct clrpeek_error *error)
{
    struct survey *made = malloc(sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct survey){{&OPS, runtime->source, .terms = terms}, .mono = mono_of(runtime)};
    *survey = made->mono->survey = &made->base;
    return CLRPEEK_OK;
}
