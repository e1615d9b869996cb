/* The offsets, sizes and constants of one build of a runtime, and a reader of its structures. Each
 * runtime numbers its items with an enum that is made from its tables. */
#pragma once

#include "base/memory.h"

enum {
    CP_LAYOUT_ITEM_MAX = 1024,
    CP_LAYOUT_CONTRACT_MAX = 32, /* contracts are the first items */
    CP_LAYOUT_LABEL_SIZE = 16,
};

enum cp_layout_item_kind {
    CP_ITEM_FIELD,
    CP_ITEM_SIZE,
    CP_ITEM_VALUE,
    CP_ITEM_CONTRACT,
};

/* An item as its table declares it; see layout/builder.h. */
struct cp_layout_row {
    const char *label; /* for messages, such as "Thread.Id" */
    const char *type, *name;
    enum cp_layout_item_kind kind;
    uint8_t width, first_bit, bit_count;
    uint64_t cell;
    const char *contract;
};

enum cp_layout_origin {
    CP_ORIGIN_ABSENT,     /* this version has no such thing */
    CP_ORIGIN_DISTRUSTED, /* the runtime contradicts its neighbours, or a contract's label */
    CP_ORIGIN_BUILT_IN,
    CP_ORIGIN_DESCRIPTOR,
};

struct cp_layout {
    uint64_t value[CP_LAYOUT_ITEM_MAX]; /* 0 where none is known */
    uint8_t origin[CP_LAYOUT_ITEM_MAX];
    uint8_t width[CP_LAYOUT_ITEM_MAX];
    /* A bit field is `bit_count` bits from `first_bit` of those bytes. 0 for any other item. */
    uint8_t first_bit[CP_LAYOUT_ITEM_MAX], bit_count[CP_LAYOUT_ITEM_MAX];
    const struct cp_layout_row *rows;
    char contract_label[CP_LAYOUT_CONTRACT_MAX][CP_LAYOUT_LABEL_SIZE]; /* the runtime's own */
};

/* Whether this version has the item, which chooses between algorithms. */
static inline bool layout_has(const struct cp_layout *layout, unsigned item)
{
    return layout->origin[item] != CP_ORIGIN_ABSENT;
}

/* Whether it can also be used. */
static inline bool layout_knows(const struct cp_layout *layout, unsigned item)
{
    return layout->origin[item] >= CP_ORIGIN_BUILT_IN;
}

/* Fails with a message that names the row that `what` needs, and that the layout does not know. */
cp_status cp_layout_fail_for(const struct cp_layout *layout, const struct cp_layout_row *row,
                             const char *what, struct clrpeek_error *error);

/* Failure latches. Asking for an item that the layout lacks is a failure too, so a gap in the
 * layout disables only what needs it, with a message that names it. */
struct cp_layout_reader {
    struct cp_reader bytes;
    const struct cp_layout *layout;
    const struct cp_layout_row *missing_item;
};

static inline struct cp_layout_reader layout_reader(const struct cp_layout *layout,
                                                    struct cp_memory *memory)
{
    return (struct cp_layout_reader){cp_reader_over(memory), layout, NULL};
}

static inline bool layout_ok(const struct cp_layout_reader *reader)
{
    return reader->bytes.status == CLRPEEK_OK;
}

static inline uint64_t layout_value(struct cp_layout_reader *reader, unsigned item)
{
    if (!layout_knows(reader->layout, item) && layout_ok(reader)) {
        reader->bytes.status = CLRPEEK_UNSUPPORTED;
        reader->missing_item = &reader->layout->rows[item];
    }
    return reader->layout->value[item];
}

/* Comes before the algorithm of a contract, so that an unknown version of it fails the reader. */
static inline void layout_require(struct cp_layout_reader *reader, unsigned contract)
{
    layout_value(reader, contract);
}

static inline uint64_t layout_address(struct cp_layout_reader *reader, uint64_t structure,
                                      unsigned field)
{
    return structure + layout_value(reader, field);
}

/* A field's value, from the bytes that it lies in. */
static inline uint64_t layout_extract(const struct cp_layout *layout, unsigned field,
                                      uint64_t bytes)
{
    unsigned bits = layout->bit_count[field];
    return bits ? (bytes >> layout->first_bit[field]) & ((UINT64_C(1) << bits) - 1) : bytes;
}

static inline uint64_t layout_read(struct cp_layout_reader *reader, uint64_t structure,
                                   unsigned field)
{
    const struct cp_layout *layout = reader->layout;
    uint64_t address = layout_address(reader, structure, field);
    return layout_extract(layout, field,
                          cp_read_uint(&reader->bytes, address, layout->width[field]));
}

static inline uint64_t layout_pointer(struct cp_layout_reader *reader, uint64_t address)
{
    return cp_read_pointer(&reader->bytes, address);
}

static inline uint64_t layout_pointer_at(struct cp_layout_reader *reader, uint64_t array,
                                         uint64_t index)
{
    return layout_pointer(reader, array + index * CP_POINTER_SIZE);
}

static inline void layout_reject(struct cp_layout_reader *reader, uint64_t address)
{
    cp_reader_reject(&reader->bytes, address);
}

CP_CHECKED static inline cp_status layout_check(const struct cp_layout_reader *reader,
                                                const char *what, struct clrpeek_error *error)
{
    if (reader->missing_item)
        return cp_layout_fail_for(reader->layout, reader->missing_item, what, error);
    return cp_reader_check(&reader->bytes, what, error);
}

/* Bounds the walk of a linked list. A zeroed guard is ready. */
struct cp_list_guard {
    uint64_t count, noted;
};

/* Whether to visit `node`. A cycle, or more than `limit` nodes, is rejected. */
static inline bool layout_list_continues(struct cp_layout_reader *reader,
                                         struct cp_list_guard *guard, uint64_t node, uint64_t limit)
{
    /* A cycle comes back to the node that was noted at the last power of two. */
    if (node && (node == guard->noted || ++guard->count > limit))
        layout_reject(reader, node);
    if ((guard->count & (guard->count - 1)) == 0)
        guard->noted = node;
    return node && layout_ok(reader);
}
