#include "mono/heap/descriptors.h"

#include "mono/heap/collector.h"
#include "mono/heap/words.h"

/* The low three bits give the form, and the form gives the meaning of the rest. */
enum form {
    RUN = 1,         /* bits 3 to 15: the size; then a byte each for the first word and the count */
    BITMAP = 2,      /* a bit for each word after the header */
    SMALL_PLAIN = 3, /* the size */
    COMPLEX = 4,     /* an index in the list of long bitmaps */
    VECTOR = 5,      /* bits 3 to 12: the element's size; 14 and 15: its form; then its layout */
    COMPLEX_ARRAY = 6, /* an index, for each element */
    PLAIN = 7,
};

enum element_form {
    ELEMENT_PLAIN,
    ELEMENT_REFERENCES,
    ELEMENT_RUN,
    ELEMENT_BITMAP,
};

enum {
    FORM_BITS = 3,
    FORM_MASK = (1 << FORM_BITS) - 1,
    SIZE_MASK = 0xfff8,
    ELEMENT_SIZE_MASK = 0x3ff,
    ELEMENT_FORM_SHIFT = 14,
    LAYOUT_SHIFT = 16,
    WORD_BITS = 64,
};

struct builder {
    struct cp_mono *mono;
    struct cp_layout_reader *reader;
    uint64_t word_count;
    CP_VECTOR(struct cp_slot_run) runs;
    uint64_t end; /* the word after the last run */
    bool misfit, no_memory;
};

static void add_run(struct builder *builder, uint64_t first, uint64_t count)
{
    builder->misfit |= !cp_fits(first, count, builder->word_count);
    if (builder->misfit || !count)
        return;
    struct cp_slot_run run = {(uint32_t)(first * CP_POINTER_SIZE), (uint32_t)count};
    if (builder->runs.count && builder->end == first)
        builder->runs.items[builder->runs.count - 1].count += run.count;
    else
        builder->no_memory |= !cp_vector_push(&builder->runs, run);
    builder->end = first + count;
}

static void add_encoded_run(struct builder *builder, uint64_t descriptor)
{
    add_run(builder, (uint8_t)(descriptor >> LAYOUT_SHIFT),
            (uint8_t)(descriptor >> (LAYOUT_SHIFT + 8)));
}

static void add_bitmap(struct builder *builder, uint64_t first, uint64_t bits)
{
    for (; bits; bits &= bits - 1)
        add_run(builder, first + (unsigned)__builtin_ctzll(bits), 1);
}

/* An entry is its own length in words, and then the bitmap. It lies within one bucket. */
static void add_long_bitmap(struct builder *builder, uint64_t descriptor)
{
    struct cp_layout_reader *reader = builder->reader;
    const struct cp_mono_collector *collector = builder->mono->collector;
    uint64_t entry = cp_mono_list_slot(reader, collector->descriptors, descriptor >> FORM_BITS);
    uint64_t length = layout_pointer(reader, entry);
    builder->misfit |= length < 2 || length - 2 > builder->word_count / WORD_BITS;
    for (uint64_t i = 1; i < length && !builder->misfit && layout_ok(reader); i++)
        add_bitmap(builder, (i - 1) * WORD_BITS, layout_pointer_at(reader, entry, i));
}

static enum element_form element_form_of(uint64_t descriptor)
{
    return descriptor >> ELEMENT_FORM_SHIFT & ELEMENT_BITMAP;
}

static uint32_t element_size_of(uint64_t descriptor)
{
    return descriptor >> FORM_BITS & ELEMENT_SIZE_MASK;
}

static void add_element(struct builder *builder, uint64_t descriptor)
{
    switch (element_form_of(descriptor)) {
    case ELEMENT_PLAIN:
        break;
    case ELEMENT_REFERENCES:
        add_run(builder, 0, builder->word_count);
        break;
    case ELEMENT_RUN:
        add_encoded_run(builder, descriptor);
        break;
    case ELEMENT_BITMAP:
        add_bitmap(builder, 0, descriptor >> LAYOUT_SHIFT);
        break;
    }
}

static struct cp_mono_runs finish(struct builder *builder, uint64_t descriptor)
{
    struct cp_mono_runs runs = {0};
    if (builder->misfit)
        layout_reject(builder->reader, descriptor);
    if (builder->runs.count && layout_ok(builder->reader)) {
        runs.items = cp_arena_copy(builder->mono->runtime.arena, builder->runs.items,
                                   builder->runs.count * sizeof(*runs.items));
        if (cp_allocated(builder->no_memory ? NULL : (void *)runs.items))
            runs.count = (uint32_t)builder->runs.count;
    }
    cp_vector_deinit(&builder->runs);
    return runs;
}

struct cp_mono_runs cp_mono_object_runs(struct cp_mono *mono, struct cp_layout_reader *reader,
                                        uint64_t descriptor, bool is_array, uint32_t size)
{
    struct builder builder = {mono, reader, .word_count = size / CP_POINTER_SIZE};
    enum form form = descriptor & FORM_MASK;
    bool has_size = form == RUN || form == SMALL_PLAIN;
    builder.misfit =
        !form || (form != PLAIN && is_array != (form == VECTOR || form == COMPLEX_ARRAY)) ||
        (has_size && (descriptor & SIZE_MASK) != cp_align_up(size, CP_OBJECT_ALIGNMENT)) ||
        (form == VECTOR && element_size_of(descriptor) != size);
    if (form == RUN)
        add_encoded_run(&builder, descriptor);
    else if (form == BITMAP)
        add_bitmap(&builder, layout_value(reader, MONO_SIZEOF_Object) / CP_POINTER_SIZE,
                   descriptor >> FORM_BITS);
    else if (form == COMPLEX || form == COMPLEX_ARRAY)
        add_long_bitmap(&builder, descriptor);
    else if (form == VECTOR)
        add_element(&builder, descriptor);
    return finish(&builder, descriptor);
}

enum root_form {
    ROOT_CONSERVATIVE,
    ROOT_BITMAP,
    ROOT_COMPLEX = 3,
    ROOT_VECTOR,
    ROOT_CUSTOM, /* a function of the runtime's scans it */
};

struct cp_mono_runs cp_mono_root_runs(struct cp_mono *mono, struct cp_layout_reader *reader,
                                      uint64_t descriptor, uint32_t size)
{
    struct builder builder = {mono, reader, .word_count = size / CP_POINTER_SIZE};
    enum root_form form = descriptor & FORM_MASK;
    if (form == ROOT_BITMAP)
        add_bitmap(&builder, 0, descriptor >> FORM_BITS);
    else if (form == ROOT_COMPLEX)
        add_long_bitmap(&builder, descriptor);
    else if (form == ROOT_VECTOR)
        add_run(&builder, 0, builder.word_count);
    else
        builder.misfit = true;
    return finish(&builder, descriptor);
}

bool cp_mono_describes_plain_vector(uint64_t descriptor, uint32_t element_size)
{
    return descriptor == (VECTOR | (uint64_t)element_size << FORM_BITS);
}

bool cp_mono_describes_no_references(uint64_t descriptor)
{
    enum form form = descriptor & FORM_MASK;
    return form == SMALL_PLAIN || form == PLAIN ||
           (form == VECTOR && element_form_of(descriptor) == ELEMENT_PLAIN);
}
