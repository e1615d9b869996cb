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

/* Each bucket has twice the slots of the one before. */
cp_status cp_mono_list_visit(struct cp_layout_reader *reader, uint64_t list,
                             cp_mono_word_visitor *visit, void *context)
{
    uint64_t left = count_of(reader, list);
    uint64_t slots = layout_value(reader, MONO_ArrayListFirstBucketSlots);
    cp_status status = CLRPEEK_OK;
    for (unsigned number = 0; left && !status && layout_ok(reader); number++, slots *= 2) {
        uint64_t count = cp_min(left, slots);
        status =
            cp_mono_words_visit(reader, bucket_of(reader, list, number), count, visit, context);
        left -= count;
    }
    return status;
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
