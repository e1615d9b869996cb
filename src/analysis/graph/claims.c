#include "analysis/graph/claims.h"

#include "base/clock.h"
#include "base/holes.h"
#include "runtime/heap_later.h"

enum {
    /* This bounds a stop. Links past it are followed just after the stop. */
    LINKS_IN_STOP_MAX = 8192,
    /* Past this many, the links of one path are only known to have kept their hashes. */
    LINKS_PER_PATH_MAX = 1 << 16,
    /* A stop may meet a collection, or a link that is being replaced. */
    STOPS_MAX = 3,
};

static bool add_link(struct cp_graph *graph, struct cp_claim *claim, uint64_t offset, uint32_t node)
{
    const struct cp_heap_type *type = graph->heap->types.items[cp_graph_type(graph, node)];
    struct cp_claimed_link link = {offset, .object = cp_graph_address(graph, node)};
    if (!cp_heap_keeps_place(graph->heap, link.object))
        link.type_word = type->shared_id ?: type->id;
    claim->is_uncheckable |= offset == CP_LINK_IS_IMPLIED && link.type_word;
    claim->count++;
    return cp_vector_push(&graph->claimed_links, link);
}

static bool add_root(struct cp_graph *graph, struct cp_claim *claim, uint32_t node)
{
    const struct cp_heap *heap = graph->heap;
    const struct clrpeek_root *root = claim->path->root;
    bool is_frozen = root->kind == CLRPEEK_ROOT_RUNTIME && !root->slot && !root->tid;
    bool has_moved_slot =
        cp_heap_range_at(heap, root->slot) && !cp_heap_keeps_place(heap, root->slot);
    claim->is_uncheckable = (!root->slot && !is_frozen) || has_moved_slot ||
                            root->kind == CLRPEEK_ROOT_FINALIZER ||
                            (root->kind == CLRPEEK_ROOT_STACK && !root->frame);
    return add_link(graph, claim, is_frozen ? CP_LINK_IS_IMPLIED : root->slot, node);
}

/* Whether the word at `address` was copied in the stop. */
static bool was_in_stop(struct cp_graph *graph, struct cp_claim *claim, uint64_t address)
{
    const struct cp_instant *instant = graph->heap->later.instant;
    if (cp_instant_has_copied(instant, address))
        return true;
    claim->is_from_changed_page |= !cp_instant_trusts(instant, address);
    return false;
}

bool cp_claims_add(struct cp_graph *graph, const struct clrpeek_path *path, struct cp_trail trail)
{
    if (!graph->heap->later.is_surveyed)
        return true;
    const uint32_t *targets = graph->links.targets;
    struct cp_claim claim = {path, .first = graph->claimed_links.count};
    if (!add_root(graph, &claim, targets[trail.edges[0]]))
        return false;
    uint64_t root_slot = path->root->slot;
    bool is_whole =
        !cp_heap_range_at(graph->heap, root_slot) || was_in_stop(graph, &claim, root_slot);
    for (size_t i = 1; i < trail.length; i++) {
        uint32_t slot = cp_graph_slot(graph, trail.edges[i]);
        uint64_t offset = (uint64_t)slot * CP_POINTER_SIZE;
        if (slot == CP_SLOT_OF_LOADER || slot == CP_SLOT_OF_DEPENDENT)
            offset = CP_LINK_IS_IMPLIED;
        else
            is_whole &= was_in_stop(graph, &claim,
                                    cp_graph_address(graph, targets[trail.edges[i - 1]]) + offset);
        claim.is_uncheckable |= slot == CP_SLOT_OF_DEPENDENT;
        claim.is_cut = claim.count == LINKS_PER_PATH_MAX;
        if (!claim.is_cut && !add_link(graph, &claim, offset, targets[trail.edges[i]]))
            return false;
    }
    if (is_whole)
        graph->claimed_links.count = claim.first;
    return is_whole || cp_vector_push(&graph->claims, claim);
}

/* A frame's slot keeps its value long after the frame has gone, but then it lies outside the stack,
 * or the frame's return address is lost. */
static bool is_frame_there(struct cp_snapshot *stop, const struct clrpeek_frame *frame)
{
    struct cp_reader reader = cp_reader_over(&stop->memory);
    uint64_t return_slot = frame->sp - CP_POINTER_SIZE;
    return cp_snapshot_has_copied(stop, return_slot) &&
           cp_read_pointer(&reader, return_slot) == frame->pc;
}

static bool can_follow(const struct cp_graph *graph, const struct cp_claim *claim,
                       struct cp_snapshot *stop)
{
    const struct clrpeek_root *root = claim->path->root;
    if (root->kind == CLRPEEK_ROOT_STACK && !is_frame_there(stop, root->frame))
        return false;
    struct cp_reader reader = cp_reader_over(&stop->memory);
    uint64_t object = 0, within = root->value - root->object;
    for (size_t i = claim->first; i < claim->first + claim->count; i++, within = 0) {
        const struct cp_claimed_link *link = &graph->claimed_links.items[i];
        /* SGen tags the low bits of a handle. */
        object = link->offset == CP_LINK_IS_IMPLIED
                     ? link->object
                     : cp_align_down(cp_read_pointer(&reader, object + link->offset) - within,
                                     CP_OBJECT_ALIGNMENT);
        if (link->type_word ? cp_read_pointer(&reader, object) != link->type_word
                            : object != link->object)
            return false;
    }
    return true;
}

/* Gives the number of claims that another stop might still confirm. */
static size_t follow_in_stop(struct cp_graph *graph, struct cp_snapshot *stop)
{
    size_t room = LINKS_IN_STOP_MAX, failures = 0;
    CP_FOR_EACH(claim, &graph->claims) {
        claim->is_put_off = claim->count > room;
        if (claim->is_confirmed || claim->is_uncheckable || claim->is_put_off)
            continue;
        room -= claim->count;
        claim->is_confirmed = can_follow(graph, claim, stop) && !cp_snapshot_overran(stop);
        failures += !claim->is_confirmed;
    }
    cp_snapshot_resume(stop);
    CP_FOR_EACH(claim, &graph->claims) {
        if (claim->is_put_off && !claim->is_confirmed && !claim->is_uncheckable)
            claim->is_confirmed = !claim->is_from_changed_page && can_follow(graph, claim, stop);
    }
    return failures;
}

static void confirm(struct cp_graph *graph)
{
    CP_IGNORE_HOLES();
    struct cp_snapshot *first = graph->runtime->snapshot;
    struct cp_source *source = first->source;
    struct cp_memory *instant = source->instant;
    source->instant = NULL;
    for (unsigned i = 0; i < STOPS_MAX; i++) {
        struct cp_snapshot *stop;
        if (cp_snapshot_take_watched(source, &first->watch, &stop, NULL))
            break;
        size_t failures = follow_in_stop(graph, stop);
        cp_snapshot_destroy(stop);
        if (!failures)
            break;
        cp_nap(4 * source->stops.latest_ns + CP_MILLISECOND);
    }
    source->instant = instant;
}

static void reject(struct cp_graph *graph, const struct cp_claim *claim)
{
    struct cp_heap *heap = graph->heap;
    uint64_t holder = 0;
    for (size_t i = claim->first; i < claim->first + claim->count; i++) {
        const struct cp_claimed_link *link = &graph->claimed_links.items[i];
        if (link->offset != CP_LINK_IS_IMPLIED && cp_heap_range_at(heap, holder + link->offset))
            cp_instant_want(heap->later.instant, holder + link->offset);
        holder = link->object;
    }
    if (!cp_guard_holds(&heap->guard, graph->runtime->source))
        heap->later.is_overtaken = true;
    cp_note_gap(graph->runtime->notes, CP_HEAP_CHANGED,
                "some paths are left out, since they changed before they could be confirmed; "
                "--exact holds the process meanwhile");
}

static bool is_upheld(const struct cp_graph *graph, const struct cp_claim *claim)
{
    if (claim->is_confirmed)
        return !(claim->is_cut && claim->is_from_changed_page);
    /* What cannot be followed again is as good as the rest of the answer, if that is one instant.
     */
    bool cannot_follow = claim->is_uncheckable || graph->runtime->source->was_lost;
    return cannot_follow && graph->was_still;
}

void cp_claims_settle(struct cp_graph *graph, const struct clrpeek_path **paths, size_t count)
{
    /* All that is read of a target that is still held is of one instant. */
    if (cp_snapshot_is_frozen(graph->runtime->snapshot))
        cp_claims_forget(graph);
    if (!graph->claims.count)
        return;
    confirm(graph);
    /* The claims are in the order of their paths. */
    const struct cp_claim *claim = graph->claims.items, *end = claim + graph->claims.count;
    for (size_t i = 0; i < count && claim < end; i++) {
        if (claim->path != paths[i])
            continue;
        if (!is_upheld(graph, claim)) {
            reject(graph, claim);
            paths[i] = NULL;
        }
        claim++;
    }
    cp_claims_forget(graph);
}
