#include "mono/heap/words.h"

enum {
    WORDS_AT_ONCE = 2048
};

cp_status cp_mono_words_visit(struct cp_layout_reader *reader, uint64_t address, uint64_t count,
                              cp_mono_word_visitor *visit, void *context)
{
    uint64_t words[WORDS_AT_ONCE];
    while (count && layout_ok(reader)) {
        size_t size = cp_min(count, WORDS_AT_ONCE) * CP_POINTER_SIZE;
        size_t got = cp_read_some(&reader->bytes, address, words, size).size / CP_POINTER_SIZE;
        if (!got)
            layout_reject(reader, address);
        for (size_t i = 0; i < got; i++) {
            cp_status status =
                words[i] ? visit(context, address + i * CP_POINTER_SIZE, words[i]) : 0;
            if (status)
                return status;
        }
        address += got * CP_POINTER_SIZE;
        count -= got;
    }
    return CLRPEEK_OK;
}

static uint64_t bucket_of(struct cp_layout_reader *reader, uint64_t list, unsigned number)
{
    return layout_pointer_at(reader, layout_address(reader, list, MONO_ArrayList_Buckets), number);
}

static uint64_t count_of(struct cp_layout_reader *reader, uint64_t list)
{
    return cp_min(layout_read(reader, list, MONO_ArrayList_Count),
                  layout_read(reader, list, MONO_ArrayList_Capacity));
}

struct list_walk {
    cp_mono_word_visitor *visit;
    void *context;
    uint64_t bucket, first; /* its address, and the index of its first slot */
    struct cp_mono_list_place *place;
};

static cp_status visit_slot(void *context, uint64_t slot, uint64_t value)
{
    struct list_walk *walk = context;
    uint64_t index = walk->first + (slot - walk->bucket) / CP_POINTER_SIZE;
    walk->place->has_holes |= index != walk->place->next;
    walk->place->next = index + 1;
    return walk->visit(walk->context, slot, value);
}

/* Each bucket has twice the slots of the one before. */
cp_status cp_mono_list_visit_from(struct cp_layout_reader *reader, uint64_t list,
                                  struct cp_mono_list_place *place, cp_mono_word_visitor *visit,
                                  void *context)
{
    struct list_walk walk = {visit, context, .place = place};
    uint64_t from = place->next, count = count_of(reader, list);
    uint64_t slots = layout_value(reader, MONO_ArrayListFirstBucketSlots);
    cp_status status = CLRPEEK_OK;
    for (unsigned number = 0; walk.first < count && !status && layout_ok(reader); number++) {
        uint64_t start = cp_max(from, walk.first), end = cp_min(count, walk.first + slots);
        if (start < end) {
            walk.bucket = bucket_of(reader, list, number);
            status =
                cp_mono_words_visit(reader, walk.bucket + (start - walk.first) * CP_POINTER_SIZE,
                                    end - start, visit_slot, &walk);
        }
        walk.first += slots;
        slots *= 2;
    }
    return status;
}

cp_status cp_mono_list_visit(struct cp_layout_reader *reader, uint64_t list,
                             cp_mono_word_visitor *visit, void *context)
{
    return cp_mono_list_visit_from(reader, list, &(struct cp_mono_list_place){0}, visit, context);
}

uint64_t cp_mono_list_slot(struct cp_layout_reader *reader, uint64_t list, uint64_t index)
{
    if (index >= count_of(reader, list))
        layout_reject(reader, list);
    unsigned number = 0;
    uint64_t slots = layout_value(reader, MONO_ArrayListFirstBucketSlots);
    for (; index >= slots && layout_ok(reader); number++, slots *= 2)
        index -= slots;
    return bucket_of(reader, list, number) + index * CP_POINTER_SIZE;
}

bool cp_mono_list_rewind_if_changed(struct cp_layout_reader *reader, uint64_t list,
                                    struct cp_mono_list_place *place)
{
    struct cp_mono_list_place before = *place;
    struct cp_layout_reader probe = *reader;
    place->count = count_of(&probe, list);
    place->hint = layout_read(&probe, list, MONO_ArrayList_Hint);
    place->at_hint = layout_pointer(&probe, cp_mono_list_slot(&probe, list, place->hint));
    if (!place->has_holes || (place->count == before.count && place->hint == before.hint &&
                              place->at_hint == before.at_hint))
        return false;
    place->next = 0;
    place->has_holes = false;
    return true;
}
