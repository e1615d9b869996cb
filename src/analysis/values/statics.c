/* The back end lists the statics of the classes in use, and the assemblies' metadata add the rest.
 * The fields are chosen by name first, so that only those are read. */
#include "analysis/values/statics.h"

#include "analysis/type_match.h"
#include "analysis/values/declared_statics.h"
#include "base/compare.h"
#include "runtime/heap_later.h"

struct candidate {
    struct cp_static field;
    bool is_loaded;
    struct clrpeek_static record; /* only the names so far */
    enum cp_type_match match;
};

struct search {
    struct cp_runtime *runtime;
    const struct clrpeek_statics_options *options;
    CP_VECTOR(struct candidate) candidates;
    struct cp_map loaded; /* by a hash of the whole name */
    bool lists_loaded;
    enum cp_type_match best;

    struct cp_value_reader reader;
    CP_VECTOR(const struct clrpeek_static *) found;
};

static void search_deinit(struct search *search)
{
    cp_vector_deinit(&search->candidates);
    cp_map_deinit(&search->loaded);
    cp_value_reader_deinit(&search->reader);
    cp_vector_deinit(&search->found);
}

/* ---- Choosing ---- */

static cp_status consider(void *context, const struct cp_static *field)
{
    struct search *search = context;
    const char *wanted = search->options->name;
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_printf(&text, "%s.", field->owner);
    cp_append_field_name(&text, field->name);
    if (text.failed) {
        cp_note_gap(search->runtime->notes, CP_NAMES_MISSING, "a static's name is too long");
        return CLRPEEK_OK;
    }
    enum cp_type_match match =
        wanted ? cp_field_match(text.data, field->owner, wanted) : CP_TYPE_MATCH_EXACT;
    uint64_t key = cp_hash_bytes(text.data, text.length);
    if (!match || match < search->best ||
        (!search->lists_loaded && cp_map_get(&search->loaded, key)))
        return CLRPEEK_OK;
    search->best = match;

    const char *name = cp_text_keep(&text, search->runtime->arena);
    if (!name || (search->lists_loaded && !cp_map_put(&search->loaded, key, search)))
        return CLRPEEK_NO_MEMORY;
    struct candidate candidate = {
        .field = *field,
        .is_loaded = search->lists_loaded,
        .record = {.name = name,
                   .owner = field->owner,
                   .field = name + strlen(field->owner) + 1,
                   .domain = field->domain,
                   .origin = field->origin,
                   .is_per_thread = field->is_per_thread,
                   .ordinal = search->candidates.count},
        .match = match,
    };
    return cp_vector_push(&search->candidates, candidate) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    return strcmp(first->field.owner, second->field.owner)
               ?: cp_compare_numbers(first->record.ordinal, second->record.ordinal);
}

static cp_status choose(struct search *search, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = search->runtime;
    const struct clrpeek_statics_options *options = search->options;
    search->lists_loaded = true;
    if (runtime->backend->values->list_statics(runtime, consider, search))
        return cp_fail_no_memory(error);
    search->lists_loaded = false;

    /* A class that is missing from a damaged list may well be in use. */
    cp_status status = CLRPEEK_OK;
    if (!cp_notes_lack(runtime->notes, CP_DOMAIN_ROOTS | CP_DOMAIN_HEAP | CP_DOMAIN_NAMES)) {
        status = cp_declared_statics_visit(runtime, false, consider, search, error);
        if (!status && !search->best && (options->flags & CLRPEEK_STATICS_SEARCH_UNLOADED))
            status = cp_declared_statics_visit(runtime, true, consider, search, error);
    }
    if (status)
        return status == CLRPEEK_NO_MEMORY ? cp_fail_no_memory(error) : status;

    size_t kept = 0;
    CP_FOR_EACH(each, &search->candidates) {
        /* Mono's own context static would make every listing partial. */
        bool is_noise =
            each->field.problem && !options->name && each->field.origin == CLRPEEK_ORIGIN_FRAMEWORK;
        if (each->match == search->best && !is_noise &&
            (!options->is_wanted || options->is_wanted(options->context, &each->record)))
            search->candidates.items[kept++] = *each;
    }
    search->candidates.count = kept;
    cp_vector_sort(&search->candidates, compare_candidates);
    return CLRPEEK_OK;
}

/* ---- Reading ---- */

static bool add(struct search *search, struct clrpeek_static record,
                enum clrpeek_static_state state, struct clrpeek_value *value)
{
    record.state = state;
    record.value = value;
    if (value && !value->type)
        value->type = record.type;
    const struct clrpeek_static *kept =
        cp_arena_copy(search->runtime->arena, &record, sizeof(record));
    return kept && cp_vector_push(&search->found, kept);
}

static bool add_unreadable(struct search *search, struct clrpeek_static record, const char *reason)
{
    return add(search, record, CLRPEEK_STATIC_UNKNOWN,
               cp_value_unreadable(&search->reader, reason));
}

/* False also if that cannot be told. */
static bool is_blank(struct cp_runtime *runtime, uint64_t address, const struct cp_slot *slot)
{
    if (!address)
        return true;
    struct cp_reader memory = cp_reader_over(&runtime->snapshot->memory);
    for (uint32_t i = 0; i < slot->size && !memory.status; i++) {
        if (cp_read_u8(&memory, address + i))
            return false;
    }
    return slot->size && !memory.status;
}

/* A heap that is read while its program runs shows the instant of the stop, but the runtimes keep
 * most numbers outside it. */
static bool is_read_late(struct cp_runtime *runtime, uint64_t address)
{
    struct cp_heap *heap = runtime->heap;
    return runtime->source->instant && heap && heap->later.instant && address &&
           !cp_heap_range_at(heap, address) && !cp_instant_has_copied(heap->later.instant, address);
}

static struct clrpeek_value *read_value(struct search *search, const struct cp_static *field,
                                        const struct cp_slot *slot, uint64_t address)
{
    struct cp_runtime *runtime = search->runtime;
    if (is_read_late(runtime, address) && !cp_heap_was_still(runtime->heap))
        cp_note_warning(runtime->notes, CP_REMARK,
                        "some statics were read just after the stop, while the program ran; "
                        "--exact reads all at one instant");
    cp_value_reader_forget(&search->reader);
    if (field->is_in_image && slot->kind == CP_SLOT_STRUCT)
        return cp_value_of_bytes(&search->reader, address, NULL, slot->size);
    return cp_value_at(&search->reader, slot,
                       (struct cp_place){CP_PLACE_MEMORY, .address = address});
}

static bool read_plain(struct search *search, const struct cp_static *field,
                       const struct cp_slot *slot, struct clrpeek_static record)
{
    struct cp_runtime *runtime = search->runtime;
    struct cp_static_place place = {.state = CLRPEEK_STATIC_INITIALISED};
    struct clrpeek_error error;
    if (runtime->backend->values->locate_static(runtime, field, NULL, &place, &error))
        return add_unreadable(search, record, error.message);
    if (!place.address && place.state == CLRPEEK_STATIC_INITIALISED)
        place.state = CLRPEEK_STATIC_UNINITIALISED;
    /* A constructor that hangs, or that threw, may have set some of the fields. */
    bool has_value =
        place.state == CLRPEEK_STATIC_INITIALISED || !is_blank(runtime, place.address, slot);
    return add(search, record, place.state,
               has_value ? read_value(search, field, slot, place.address) : NULL);
}

/* Whether a thread has storage for it differs between runtimes, and so is not told. */
static bool read_per_thread(struct search *search, const struct cp_static *field,
                            const struct cp_slot *slot, struct clrpeek_static record)
{
    struct cp_runtime *runtime = search->runtime;
    size_t before = search->found.count;
    bool has_memory = true;
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        struct cp_static_place place = {0};
        struct clrpeek_error error;
        record.tid = thread->tid;
        if (runtime->backend->values->locate_static(runtime, field, thread, &place, &error)) {
            has_memory &= add_unreadable(search, record, error.message);
        } else if (!is_blank(runtime, place.address, slot)) {
            struct clrpeek_value *value = read_value(search, field, slot, place.address);
            /* Its storage is freed when it ends. */
            bool has_ended = is_read_late(runtime, place.address) &&
                             !cp_snapshot_thread_name(runtime->snapshot, thread->tid);
            has_memory &= has_ended ? add_unreadable(search, record, "its thread has ended")
                                    : add(search, record, CLRPEEK_STATIC_INITIALISED, value);
        }
    }
    record.tid = 0;
    if (search->found.count > before)
        return has_memory;
    if (cp_notes_lack(runtime->notes, CP_DOMAIN_THREADS))
        return add_unreadable(search, record, "it may be set on a thread that is missing");
    return has_memory && add(search, record, CLRPEEK_STATIC_UNSET, NULL);
}

/* False if memory runs out. */
static bool read_candidate(struct search *search, const struct candidate *candidate)
{
    struct cp_runtime *runtime = search->runtime;
    const struct cp_static *field = &candidate->field;
    struct clrpeek_static record = candidate->record;
    if (!candidate->is_loaded) {
        record.type = cp_declared_static_type(runtime, field);
        if (field->is_in_image)
            return add(search, record, CLRPEEK_STATIC_INITIALISED,
                       cp_declared_static_value(&search->reader, field));
        return add(search, record,
                   field->is_per_thread ? CLRPEEK_STATIC_UNSET : CLRPEEK_STATIC_UNINITIALISED,
                   NULL);
    }
    struct cp_slot slot = runtime->backend->values->static_slot(runtime, field);
    record.type = slot.type_name;
    if (field->problem)
        return add_unreadable(search, record, field->problem);
    return field->is_per_thread ? read_per_thread(search, field, &slot, record)
                                : read_plain(search, field, &slot, record);
}

cp_status cp_statics_find(struct cp_runtime *runtime, const struct clrpeek_statics_options *options,
                          const struct clrpeek_show_options *limits, struct clrpeek_statics *answer,
                          struct clrpeek_error *error)
{
    CP_CLEANUP(search_deinit)
    struct search search = {runtime, options, .reader = {.runtime = runtime, .limits = *limits}};
    cp_status status = choose(&search, error);
    size_t total = search.candidates.count;
    size_t count = options->max_fields ? cp_min(options->max_fields, total) : total;
    for (size_t i = 0; i < count && !status; i++) {
        if (!read_candidate(&search, &search.candidates.items[i]))
            return cp_fail_no_memory(error);
        status = cp_value_reader_check(&search.reader, error)
                     ?: cp_snapshot_poll(runtime->snapshot, "reading statics", i, count, error);
    }
    if (status)
        return status;
    answer->omitted_count = total - count;
    answer->static_count = search.found.count;
    answer->statics = cp_arena_copy(runtime->arena, search.found.items,
                                    search.found.count * sizeof(*search.found.items));
    return answer->statics ? CLRPEEK_OK : cp_fail_no_memory(error);
}
