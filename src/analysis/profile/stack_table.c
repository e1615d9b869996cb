#include "analysis/profile/stack_table.h"

#include "base/text.h"
#include "target/procfs.h"

enum {
    /* About 16 MB. Past this, a new stack is counted at the last frame that the tree has. */
    NODE_MAX = 500 * 1000,
    ENDING_BITS = 2,
};

void cp_stack_table_begin_empty(struct cp_stack_table *table)
{
    table->stack.locations.count = 0;
    table->stack.ending = CP_STACK_WHOLE;
}

static bool is_managed(const struct clrpeek_location *location)
{
    return location->function->kind == CLRPEEK_FUNCTION_MANAGED;
}

void cp_stack_table_trim_start(struct cp_stack_table *table)
{
    struct cp_resolved_stack *stack = &table->stack;
    size_t count = stack->locations.count;
    while (count && !is_managed(stack->locations.items[count - 1]))
        count--;
    if (count && stack->ending == CP_STACK_WHOLE)
        stack->locations.count = count;
}

/* Mono calls into the runtime through methods that it makes for that. */
static bool is_runtimes(const struct clrpeek_location *location, const char *const *wrappers)
{
    const struct clrpeek_function *function = location->function;
    for (; wrappers && *wrappers; wrappers++) {
        if (cp_starts_with(function->name, *wrappers))
            return true;
    }
    if (function->kind == CLRPEEK_FUNCTION_MANAGED)
        return strstr(function->name, "__icall_wrapper_");
    return function->kind != CLRPEEK_FUNCTION_GAP;
}

void cp_stack_table_trim_end(struct cp_stack_table *table, const char *const *wrappers)
{
    const struct clrpeek_location **items = table->stack.locations.items;
    size_t count = table->stack.locations.count, inner = 0;
    while (inner < count && is_runtimes(items[inner], wrappers))
        inner++;
    if (inner == count)
        return;
    memmove(items, items + inner, (count - inner) * sizeof(*items));
    table->stack.locations.count -= inner;
}

bool cp_stack_table_extend(struct cp_stack_table *table, const struct clrpeek_location *location)
{
    struct cp_resolved_stack *stack = &table->stack;
    if (!location || !cp_vector_push(&stack->locations, location))
        return false;
    const struct clrpeek_location **items = stack->locations.items;
    memmove(items + 1, items, (stack->locations.count - 1) * sizeof(*items));
    items[0] = location;
    return true;
}

static bool label_ending(struct cp_stack_table *table)
{
    struct cp_resolved_stack *stack = &table->stack;
    if (stack->ending == CP_STACK_WHOLE)
        return true;
    if (stack->ending == CP_STACK_BROKEN && !table->broken)
        table->first_break = stack->problem;
    const struct clrpeek_location *label =
        cp_places_label(&table->places, CLRPEEK_FUNCTION_GAP,
                        stack->ending == CP_STACK_BROKEN ? "[broken stack]" : "[truncated stack]");
    return label && cp_vector_push(&stack->locations, label);
}

static bool find_thread_name(struct cp_stack_table *table, int32_t tid, uint32_t *index)
{
    size_t size = 0;
    CP_AUTO_FREE char *line = cp_proc_read(tid, "comm", &size);
    if (size)
        line[size - 1] = '\0';
    table->stack.has_gap |= !size;
    const struct clrpeek_location *name =
        cp_places_label(&table->threads, CLRPEEK_FUNCTION_NATIVE, size ? line : "[exited]");
    *index = name ? name->index : 0;
    return name;
}

static uint32_t find_node(struct cp_stack_table *table, uint32_t thread, uint64_t samples)
{
    struct cp_call_tree *tree = &table->tree;
    uint32_t node = cp_call_tree_get(tree, 0, 2 * thread + table->stack.is_idle);
    for (size_t i = table->stack.locations.count; node && i-- > 0;) {
        uint32_t label = table->stack.locations.items[i]->index;
        if (tree->nodes.count >= NODE_MAX && !cp_call_tree_find(tree, node, label)) {
            const struct clrpeek_location *rest =
                cp_places_label(&table->places, CLRPEEK_FUNCTION_GAP, "[too many stacks]");
            table->crowded_out += samples;
            return rest ? cp_call_tree_get(tree, node, rest->index) : 0;
        }
        node = cp_call_tree_get(tree, node, label);
    }
    return node;
}

cp_stack_id cp_stack_table_file(struct cp_stack_table *table, int32_t tid, uint64_t samples)
{
    uint32_t thread = 0;
    if (!label_ending(table) || (table->by_thread && !find_thread_name(table, tid, &thread)))
        return 0;
    uint32_t node = find_node(table, thread, samples);
    return node ? node << ENDING_BITS | table->stack.ending : 0;
}

void cp_stack_table_count(struct cp_stack_table *table, cp_stack_id id, uint64_t samples,
                          uint64_t weight)
{
    enum cp_stack_ending ending = id % (1 << ENDING_BITS);
    struct cp_call_node *node = cp_call_tree_node(&table->tree, id >> ENDING_BITS);
    node->samples += samples;
    node->weight += weight;
    table->samples += samples;
    table->weight += weight;
    table->broken += ending == CP_STACK_BROKEN ? samples : 0;
    table->truncated += ending == CP_STACK_TRUNCATED ? samples : 0;
}

bool cp_stack_table_clear(struct cp_stack_table *table)
{
    table->samples = table->weight = table->broken = table->truncated = table->crowded_out = 0;
    /* Keeping the nodes spares each sleeping thread another stop. */
    CP_FOR_EACH(node, &table->tree.nodes)
        node->samples = node->weight = 0;
    bool is_large = table->tree.nodes.count > NODE_MAX / 4;
    if (is_large)
        cp_call_tree_deinit(&table->tree);
    return is_large;
}

void cp_stack_table_deinit(struct cp_stack_table *table)
{
    cp_resolver_destroy(table->resolver);
    cp_places_deinit(&table->threads);
    cp_places_deinit(&table->places);
    cp_call_tree_deinit(&table->tree);
    cp_vector_deinit(&table->stack.locations);
}
