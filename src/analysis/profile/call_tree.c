#include "analysis/profile/call_tree.h"

#include "base/map.h"

enum {
    FIRST_SLOT_COUNT = 1024
};

static uint32_t *slot_for(const struct cp_call_tree *tree, uint32_t parent, uint32_t label)
{
    const uint32_t key[] = {parent, label};
    for (size_t i = cp_hash_bytes(key, sizeof(key));; i++) {
        uint32_t *slot = &tree->slots[i & (tree->slot_count - 1)];
        const struct cp_call_node *node = *slot ? cp_call_tree_node(tree, *slot) : NULL;
        if (!node || (node->parent == parent && node->label == label))
            return slot;
    }
}

static bool grow(struct cp_call_tree *tree)
{
    size_t count = cp_max(2 * tree->slot_count, FIRST_SLOT_COUNT);
    uint32_t *slots = calloc(count, sizeof(*slots));
    if (!slots)
        return false;
    free(tree->slots);
    tree->slots = slots;
    tree->slot_count = count;
    uint32_t number = 0;
    CP_FOR_EACH(node, &tree->nodes)
        *slot_for(tree, node->parent, node->label) = ++number;
    return true;
}

uint32_t cp_call_tree_find(const struct cp_call_tree *tree, uint32_t parent, uint32_t label)
{
    return tree->slots ? *slot_for(tree, parent, label) : 0;
}

uint32_t cp_call_tree_get(struct cp_call_tree *tree, uint32_t parent, uint32_t label)
{
    if (tree->nodes.count >= tree->slot_count / 2 && !grow(tree))
        return 0;
    uint32_t *slot = slot_for(tree, parent, label);
    if (!*slot && cp_vector_push(&tree->nodes, (struct cp_call_node){parent, .label = label}))
        *slot = (uint32_t)tree->nodes.count;
    return *slot;
}

void cp_call_tree_deinit(struct cp_call_tree *tree)
{
    cp_vector_deinit(&tree->nodes);
    free(tree->slots);
    *tree = (struct cp_call_tree){0};
}
