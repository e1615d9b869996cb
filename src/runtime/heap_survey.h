/* Where the old objects of a running program are, worked out ahead of a stop so that the stop has
 * only to learn what is new.
 *
 * An old object keeps its place, type and size until the next full collection. Only the free space
 * between old objects changes, as younger ones are promoted into it. A survey follows that, in a
 * way that suits the collector, and starts afresh after each full collection. It needs no stop, and
 * outlasts the stops. */
#pragma once

#include "runtime/heap.h"

struct cp_survey_findings {
    cp_range_set covered; /* the old ranges */
    cp_range_set bulk;    /* whole pages within large objects that have no references */
    cp_range_set anchors; /* the objects that hold static variables */
    cp_range_set recent;  /* what has become objects since the caller last emptied this */
    bool lists_recent;    /* the caller sets it, once it needs those */

    unsigned restarts; /* each forgot all of the above */

    /* When the ranges were last listed. */
    uint64_t old_bytes, young_bytes;
    cp_range_set young;
    uint32_t collection_count;
};

/* The words of the collector that a survey watches. Each changes as its collection begins. */
enum cp_survey_word {
    CP_WORD_BACKGROUND, /* before one that runs beside the program moves or frees anything */
    CP_WORD_FULL,       /* counts those that may move or free old objects */
    CP_WORD_PROMOTING,  /* counts those that may put objects between old ones */
    CP_WORD_ANY,
    CP_WORD_COUNT,
};

/* The start of each kind of survey. */
struct cp_survey {
    const struct cp_survey_ops *ops;
    struct cp_source *source;
    const struct cp_watch *terms;
    /* The user may set it. A survey that reads the old objects then shows it their pages. */
    struct cp_page_watch *glimpses;

    struct cp_survey_findings found;
    struct cp_guard counts; /* as they were when the ranges were last listed */
    bool is_void;           /* a full collection has been seen at work since the first listing */

    /* Of the very first listing. */
    uint64_t first_ns;
    uint32_t first_count;
};

struct cp_survey_ops {
    /* These are described at the functions that call them. `take_census` may be NULL. */
    void (*destroy)(struct cp_survey *survey);
    cp_status (*measure)(struct cp_survey *survey, struct clrpeek_error *error);
    cp_status (*advance)(struct cp_survey *survey, bool *is_stuck, struct clrpeek_error *error);
    cp_status (*finish)(struct cp_survey *survey, const struct cp_heap *heap,
                        struct clrpeek_error *error);
    cp_status (*take_census)(struct cp_survey *survey, struct cp_heap *heap,
                             struct clrpeek_error *error);

    /* In a stop: a precedent for cp_heap_get_like(), or NULL. It may be NULL itself. */
    const struct cp_heap *(*recall)(struct cp_survey *survey);

    /* Adds the free space in the old ranges to a set, which it keeps in order. After a stop, that
     * has all that may have been filled since. False if memory runs out. */
    bool (*list_gaps)(struct cp_survey *survey, cp_range_set *gaps);

    /* Adds to an empty set, in order, the old bytes that belong to no object. False if memory runs
     * out. */
    bool (*list_vacant)(struct cp_survey *survey, cp_range_set *vacant);

    /* Fills in the addresses, by enum cp_survey_word. */
    cp_status (*find_counts)(struct cp_survey *survey, uint64_t *addresses,
                             struct clrpeek_error *error);

    /* One try of cp_survey_list_at_rest(), whose counts are `now`. It has worked if it sets
     * CP_HEAP_AT_REST. */
    cp_status (*try_listing)(struct cp_survey *survey, const struct cp_guard *now,
                             enum cp_heap_state *state, struct clrpeek_error *error);
};

/* ---- For its user ---- */

/* `terms` outlive it. */
CP_CHECKED cp_status cp_survey_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                                      struct cp_survey **survey, struct clrpeek_error *error);
void cp_survey_destroy(struct cp_survey *survey);

/* Sets the findings' `old_bytes` and `young_bytes` at a glance. */
CP_CHECKED cp_status cp_survey_measure(struct cp_survey *survey, struct clrpeek_error *error);

/* Brings the survey up to date while the target runs. It starts afresh after a full collection,
 * and fails with CLRPEEK_CHANGED if collections keep overtaking it. `*is_stuck` is set instead if
 * the runtime does not come out of a collection at all. */
CP_CHECKED cp_status cp_survey_advance(struct cp_survey *survey, bool *is_stuck,
                                       struct clrpeek_error *error);

/* Makes it start afresh when it next advances. */
void cp_survey_void(struct cp_survey *survey);

/* If collections come often, waits for the next. The young generations are then at their smallest.
 */
void cp_survey_await_collection(struct cp_survey *survey);

/* In a stop, whose heap that is. CLRPEEK_CHANGED means that too much has happened since the survey
 * last advanced. */
CP_CHECKED cp_status cp_survey_finish(struct cp_survey *survey, const struct cp_heap *heap,
                                      struct clrpeek_error *error);

/* After that, and best after the stop, for a survey that can. It walks the young objects of that
 * stop, and gives `heap` the census. It reads the heap's instant, if it has one. Once the target
 * has resumed, it fails with CLRPEEK_CHANGED when a collection or an allocation got there first. */
CP_CHECKED cp_status cp_survey_take_census(struct cp_survey *survey, struct cp_heap *heap,
                                           struct clrpeek_error *error);

/* The counts of the last listing, or of the stop. It holds until one up to `last` changes. */
static inline struct cp_guard cp_survey_guard(const struct cp_survey *survey,
                                              enum cp_survey_word last)
{
    struct cp_guard guard = survey->counts;
    guard.count = last + 1;
    return guard;
}

/* ---- For each kind ---- */

#define CP_SURVEY_ADVICE "try again, or hold the process for the whole read with --exact"

/* Waits until the ranges can be listed, and sets `now` to the counts of that time. */
CP_CHECKED cp_status cp_survey_list_at_rest(struct cp_survey *survey, struct cp_guard *now,
                                            bool *is_stuck, struct clrpeek_error *error);

/* Whether the survey is void, as it is made if a full collection came before the counts `now`. */
bool cp_survey_is_overtaken(struct cp_survey *survey, const struct cp_guard *now);

/* Empties the findings, unless that has been done too often. */
CP_CHECKED cp_status cp_survey_restart(struct cp_survey *survey, struct clrpeek_error *error);

/* Adds to `bulk` what is worth it of an object that has no references. False if memory runs out. */
CP_CHECKED bool cp_survey_add_bulk(cp_range_set *bulk, struct cp_range object);
