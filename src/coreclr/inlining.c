/* Two counts, a tree of inlined calls whose root is the compiled method, and then a map from native
 * offsets to a node of the tree and a place in its IL. Most numbers are changes from the last. */
#include "coreclr/inlining.h"

#include <clrpeek/stacks.h>

#include "coreclr/bounds.h"

enum {
    ROOT = 0, /* as a child or sibling, it means none */
    HALF_ADDRESS_BITS = 32,
    DEPTH_MAX = 1000, /* the JIT's own limit */
    FIRST_IL_OFFSET = -2,
};

struct node {
    uint64_t method;
    uint32_t call_offset; /* in the parent's IL */
    uint32_t child, sibling, parent;
    bool has_parent;
};

struct place {
    uint32_t node, il_offset;
};

static uint32_t read_change(struct cp_bits *bits, uint32_t last)
{
    uint32_t stored = cp_clr_nibbles_read(bits);
    return stored & 1 ? last - (stored >> 1) : last + (stored >> 1);
}

static void read_nodes(struct cp_bits *bits, struct node *nodes, uint32_t count)
{
    struct node last = {.call_offset = (uint32_t)FIRST_IL_OFFSET};
    for (uint32_t i = 0; i < count; i++) {
        last.method = cp_bits_read(bits, HALF_ADDRESS_BITS);
        last.method |= (uint64_t)cp_bits_read(bits, HALF_ADDRESS_BITS) << HALF_ADDRESS_BITS;
        last.call_offset = read_change(bits, last.call_offset);
        last.child = read_change(bits, last.child);
        last.sibling = read_change(bits, last.sibling);
        nodes[i] = last;
    }
}

static bool link_parents(struct node *nodes, uint32_t count)
{
    for (uint32_t parent = 0; parent < count; parent++) {
        for (uint32_t at = nodes[parent].child; at != ROOT; at = nodes[at].sibling) {
            if (at >= count || nodes[at].has_parent)
                return false;
            nodes[at].parent = parent;
            nodes[at].has_parent = true;
        }
    }
    return true;
}

static struct place find_place(struct cp_bits *bits, uint32_t count, uint32_t native_offset)
{
    struct place found = {ROOT, (uint32_t)FIRST_IL_OFFSET};
    for (uint64_t start = 0; count && !bits->failed; count--) {
        if ((start += cp_clr_nibbles_read(bits)) > native_offset)
            break;
        found.node = read_change(bits, found.node);
        found.il_offset = read_change(bits, found.il_offset);
        cp_clr_nibbles_read(bits); /* why the JIT made the entry */
    }
    return found;
}

static cp_status climb(const struct node *nodes, struct place place, cp_clr_inlinees *inlinees)
{
    for (unsigned depth = 0; place.node != ROOT; depth++) {
        const struct node *node = &nodes[place.node];
        if (!node->has_parent || depth == DEPTH_MAX)
            return CLRPEEK_CORRUPT;
        /* Negative offsets stand for a prologue, an epilogue or nothing. */
        struct cp_clr_inlinee inlinee = {
            node->method, place.il_offset > INT32_MAX ? CLRPEEK_NO_OFFSET : place.il_offset};
        if (!cp_vector_push(inlinees, inlinee))
            return CLRPEEK_NO_MEMORY;
        place = (struct place){node->parent, node->call_offset};
    }
    return CLRPEEK_OK;
}

cp_status cp_clr_inlinees_find(struct cp_span rich_info, uint32_t native_offset,
                               cp_clr_inlinees *inlinees)
{
    struct cp_bits bits = cp_bits_over(rich_info);
    uint32_t node_count = cp_clr_nibbles_read(&bits), place_count = cp_clr_nibbles_read(&bits);
    if (!node_count || node_count > rich_info.size / sizeof(uint64_t))
        return CLRPEEK_CORRUPT;
    struct node *nodes = calloc(node_count, sizeof(*nodes));
    if (!nodes)
        return CLRPEEK_NO_MEMORY;
    read_nodes(&bits, nodes, node_count);
    struct place place = find_place(&bits, place_count, native_offset);
    bool is_sound = !bits.failed && place.node < node_count && link_parents(nodes, node_count);
    cp_status status = is_sound ? climb(nodes, place, inlinees) : CLRPEEK_CORRUPT;
    free(nodes);
    return status;
}
