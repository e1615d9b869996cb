#include "unit.h"

#include <string.h>

#include "analysis/graph/dominators.h"

enum {
    MAX_NODES = 64
};

struct builder {
    struct cp_digraph graph;
    uint32_t edge_count;
};

static struct builder builder_for(size_t nodes, size_t edges)
{
    return (struct builder){.graph.first_edge = calloc(nodes + 1, sizeof(uint32_t)),
                            .graph.targets = calloc(edges + 1, sizeof(uint32_t))};
}

static void add_edge(struct builder *builder, uint32_t target)
{
    builder->graph.targets[builder->edge_count++] = target;
}

static void end_node(struct builder *builder)
{
    builder->graph.first_edge[++builder->graph.node_count] = builder->edge_count;
}

static struct cp_dominator_tree build(const struct builder *builder)
{
    struct cp_dominator_tree tree;
    assert_int_equal(cp_dominator_tree_build(&builder->graph, &(struct cp_meter){0}, &tree), 0);
    return tree;
}

static void finish(struct builder *builder, struct cp_dominator_tree *tree)
{
    cp_dominator_tree_deinit(tree);
    free(builder->graph.first_edge);
    free(builder->graph.targets);
}

/* The set of nodes that the root reaches without entering those of `avoided`. */
static uint64_t reached_without(const struct cp_digraph *graph, uint64_t avoided)
{
    uint64_t reached = (UINT64_C(1) << cp_digraph_root(graph)) & ~avoided, expanded = 0;
    while (reached != expanded) {
        uint32_t node = (uint32_t)__builtin_ctzll(reached & ~expanded);
        expanded |= UINT64_C(1) << node;
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            reached |= (UINT64_C(1) << graph->targets[edge]) & ~avoided;
    }
    return reached;
}

/* A node dominates exactly what is lost when it is taken away. */
static void assert_matches_definition(const struct cp_digraph *graph,
                                      const struct cp_dominator_tree *tree)
{
    uint64_t reached = reached_without(graph, 0);
    assert_int_equal(tree->count, __builtin_popcountll(reached));
    assert_int_equal(tree->nodes[0], cp_digraph_root(graph));
    for (uint32_t position = 0; position < tree->count; position++) {
        uint64_t dominated = 0;
        assert_in_range(tree->spans[position], 1, tree->count - position);
        for (uint32_t i = 0; i < tree->spans[position]; i++)
            dominated |= UINT64_C(1) << tree->nodes[position + i];
        assert_int_equal(dominated,
                         reached & ~reached_without(graph, UINT64_C(1) << tree->nodes[position]));
    }
}

/* Short edges give deep trees, and many edges several rounds of reversal. */
TEST(random_graphs_match_the_definition)
{
    uint64_t seed = 4;
    for (int round = 0; round < 6000; round++) {
        uint32_t nodes = 1 + next_random(&seed) % MAX_NODES;
        uint32_t degree = 2 + next_random(&seed) % (round % 10 ? 4 : 40);
        uint32_t reach = 1 + next_random(&seed) % (round % 2 ? 4 : nodes);
        uint32_t ahead = next_random(&seed) % 3;
        struct builder builder = builder_for(nodes, (size_t)nodes * (degree + 1));
        for (uint32_t node = 0; node < nodes; node++) {
            if (round % 3 == 0)
                add_edge(&builder, (node + 1) % nodes);
            for (uint64_t count = next_random(&seed) % degree; count; count--) {
                uint32_t back = next_random(&seed) % (reach + ahead);
                add_edge(&builder, (node + 8 * nodes + ahead - back) % nodes);
            }
            end_node(&builder);
        }
        struct cp_dominator_tree tree = build(&builder);
        assert_matches_definition(&builder.graph, &tree);
        finish(&builder, &tree);
    }
}

TEST(a_long_doubly_linked_list_needs_no_stack)
{
    const uint32_t length = 2000000;
    struct builder builder = builder_for(length + 1, 2 * length + 1);
    for (uint32_t node = 0; node < length; node++) {
        add_edge(&builder, node + 1);
        add_edge(&builder, node ? node - 1 : 0);
        end_node(&builder);
    }
    add_edge(&builder, 0);
    end_node(&builder);

    struct cp_dominator_tree tree = build(&builder);
    assert_int_equal(tree.count, length + 1);
    for (uint32_t node = 0; node < length; node += 1000) {
        assert_int_equal(tree.nodes[node + 1], node);
        assert_int_equal(tree.spans[node + 1], length - node);
    }
    finish(&builder, &tree);
}

/* Plain Semi-NCA would take 500 billion steps here. */
TEST(a_list_whose_values_are_also_in_a_table_is_not_quadratic)
{
    const uint32_t length = 1000000, table = 2 * length, root = table + 1;
    struct builder builder = builder_for(root + 1, 3 * length + 2);
    for (uint32_t node = 0; node < length; node++) {
        add_edge(&builder, node + 1 < length ? node + 1 : root);
        add_edge(&builder, length + node);
        end_node(&builder);
    }
    for (uint32_t value = 0; value < length; value++)
        end_node(&builder);
    for (uint32_t value = 0; value < length; value++)
        add_edge(&builder, length + value);
    end_node(&builder);
    add_edge(&builder, 0);
    add_edge(&builder, table);
    end_node(&builder);

    struct cp_dominator_tree tree = build(&builder);
    uint32_t children = 0;
    for (uint32_t position = 1; position < tree.count; position += tree.spans[position])
        children++;
    assert_int_equal(children, length + 2);
    assert_int_equal(tree.spans[1], length);
    finish(&builder, &tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_match_the_definition),
        cmocka_unit_test(a_long_doubly_linked_list_needs_no_stack),
        cmocka_unit_test(a_list_whose_values_are_also_in_a_table_is_not_quadratic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
