/* Exception regions, and how control may cross them (ECMA-335 I.12.4.2). */
#include "ilverify/checker.h"

static void reject_clause(struct cp_il_checker *checker, uint32_t clause, const char *why)
{
    if (!checker->is_broken)
        cp_il_report(checker->worker, CP_RULE_CLAUSE, checker->token)->found =
            cp_il_format(checker->worker, "clause %u, %s", clause, why);
    checker->is_broken = true;
}

static void add_region(struct cp_il_checker *checker, struct cp_il_region region, uint64_t end)
{
    const uint8_t *marks = checker->marks.items;
    size_t size = checker->body.code.size;
    if (region.start >= end || end > size || !(marks[region.start] & CP_MARK_START) ||
        (end < size && !(marks[end] & CP_MARK_START))) {
        reject_clause(checker, region.clause, "which does not span whole instructions");
        return;
    }
    region.end = (uint32_t)end;
    cp_il_need(checker->worker, cp_vector_push(&checker->regions, region));
}

static void add_clause(struct cp_il_checker *checker, const struct cp_il_clause *clause,
                       uint32_t index)
{
    struct cp_il_worker *worker = checker->worker;
    add_region(checker,
               (struct cp_il_region){clause->try_offset, .kind = CP_REGION_OF_TRY, .clause = index},
               (uint64_t)clause->try_offset + clause->try_size);
    struct cp_il_region handler = {clause->handler_offset, .kind = CP_REGION_OF_CATCH,
                                   .clause = index};
    if (clause->kind == CP_IL_CATCH) {
        handler.caught = cp_il_type_of(worker, worker->metadata, clause->operand);
        if (cp_il_type_fault(worker, handler.caught).rule != CP_RULE_NONE)
            reject_clause(checker, index, "which catches no valid type");
    } else if (clause->kind == CP_IL_FILTER) {
        handler.caught = cp_il_primitive(checker, CP_ELEMENT_OBJECT);
        add_region(checker,
                   (struct cp_il_region){clause->operand, .kind = CP_REGION_OF_FILTER,
                                         .clause = index, .caught = handler.caught},
                   clause->handler_offset);
    } else if (clause->kind == CP_IL_FINALLY || clause->kind == CP_IL_FAULT) {
        handler.kind = CP_REGION_OF_FINALLY;
    } else {
        reject_clause(checker, index, "which is of no known kind");
    }
    add_region(checker, handler, (uint64_t)clause->handler_offset + clause->handler_size);
}

/* Outer regions come before those inside them. */
static int compare_regions(const void *left, const void *right)
{
    const struct cp_il_region *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->clause < b->clause) - (a->clause > b->clause);
}

static bool holds(const struct cp_il_region *region, uint32_t offset)
{
    return region->start <= offset && offset < region->end;
}

/* Links each region to its parent. Clauses that guard the same code share the first of their try
 * regions, which `tries` gives for each clause. */
static void nest_regions(struct cp_il_checker *checker, uint32_t *tries)
{
    struct cp_il_region *regions = checker->regions.items;
    uint32_t open = 0, depth = 0;
    for (uint32_t i = 1; i < checker->regions.count && !checker->is_broken; i++) {
        struct cp_il_region *region = &regions[i];
        for (; !holds(&regions[open], region->start); depth--)
            open = regions[open].parent;
        const struct cp_il_region *outer = &regions[open];
        bool same_span = open && outer->start == region->start && outer->end == region->end;
        if (region->end > outer->end ||
            (same_span && (region->kind != CP_REGION_OF_TRY || outer->kind != CP_REGION_OF_TRY)))
            reject_clause(checker, region->clause, "which overlaps another region");
        else if (open && !same_span && region->clause >= outer->clause)
            reject_clause(checker, region->clause, "which is listed after a clause around it");
        else if (outer->kind == CP_REGION_OF_FILTER)
            reject_clause(checker, region->clause, "which lies inside a filter");
        if (region->kind == CP_REGION_OF_TRY)
            tries[region->clause] = same_span ? open : i;
        if (same_span)
            continue;
        region->parent = open;
        open = i;
        if (++depth > CP_IL_DEPTH_MAX)
            cp_il_pass_limit(checker->worker, "exception regions nest more than 1,024 deep");
        cp_il_spend(checker->worker, (region->end - region->start) / 8);
        for (uint32_t offset = region->start; offset < region->end; offset++)
            checker->places.items[offset].region = i;
        checker->marks.items[region->start] |= CP_MARK_BLOCK | CP_MARK_FORWARD;
        checker->marks.items[region->end] |= CP_MARK_BLOCK;
    }
}

void cp_il_read_regions(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_region whole = {.end = (uint32_t)checker->body.code.size};
    checker->regions.count = 0;
    cp_il_need(worker, cp_vector_push(&checker->regions, whole));
    if (cp_il_clauses_are_damaged(checker->body))
        reject_clause(checker, 0, "whose section is damaged");
    uint32_t count = 0;
    for (struct cp_il_clause clause; cp_il_clause(checker->body, count, &clause); count++) {
        cp_il_spend(worker, sizeof(clause));
        add_clause(checker, &clause, count);
    }
    if (!count || checker->is_broken)
        return;

    struct cp_il_region *regions = checker->regions.items;
    qsort(regions + 1, checker->regions.count - 1, sizeof(*regions), compare_regions);
    cp_il_need(worker, cp_vector_reserve(&checker->queue, count));
    nest_regions(checker, checker->queue.items);
    for (uint32_t i = 1; i < checker->regions.count && !checker->is_broken; i++) {
        if (regions[i].kind == CP_REGION_OF_TRY)
            continue;
        regions[i].guarded = checker->queue.items[regions[i].clause];
        if (regions[i].parent != regions[regions[i].guarded].parent)
            reject_clause(checker, regions[i].clause, "whose handler is not beside its try");
        else if (!regions[i].start)
            reject_clause(checker, regions[i].clause, "whose handler starts the method");
    }
}

void cp_il_check_transfer(struct cp_il_checker *checker, uint32_t target, bool is_leave)
{
    const struct cp_il_region *regions = checker->regions.items;
    uint32_t source = checker->at.offset, left = 0;
    bool allowed = true;
    for (uint32_t from = checker->places.items[source].region; !holds(&regions[from], target);
         from = regions[from].parent) {
        cp_il_spend(checker->worker, 1);
        allowed &= is_leave && regions[from].kind <= CP_REGION_OF_CATCH;
        left = from;
    }
    for (uint32_t to = checker->places.items[target].region; !holds(&regions[to], source);
         to = regions[to].parent) {
        cp_il_spend(checker->worker, 1);
        if (to == regions[left].guarded) /* a catch may go back to any place in its try */
            continue;
        allowed &= regions[to].kind == CP_REGION_OF_TRY && regions[to].start == target;
        if (allowed)
            cp_il_expect_empty_stack(checker);
        if (checker->this_is_raw)
            cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);
    }
    if (!allowed)
        cp_il_flag(checker, CP_RULE_REGION_TRANSFER);
}

static const struct cp_il_region *current_region(const struct cp_il_checker *checker)
{
    return &checker->regions.items[checker->places.items[checker->at.offset].region];
}

const struct cp_il_region *cp_il_current_handler(struct cp_il_checker *checker)
{
    const struct cp_il_region *region = current_region(checker);
    for (; region->kind == CP_REGION_OF_TRY; region = &checker->regions.items[region->parent])
        cp_il_spend(checker->worker, 1);
    return region;
}

void cp_il_check_placement(struct cp_il_checker *checker)
{
    const struct cp_il_region *region = current_region(checker);
    const struct cp_il_region *handler = cp_il_current_handler(checker);
    bool allowed;
    switch (checker->at.opcode) {
    case CP_OP_ENDFINALLY:
        allowed = region->kind == CP_REGION_OF_FINALLY;
        break;
    case CP_OP_ENDFILTER:
        allowed = region->kind == CP_REGION_OF_FILTER && region->end == checker->at.end;
        break;
    case CP_OP_RETHROW:
        allowed = handler->kind == CP_REGION_OF_CATCH;
        break;
    case CP_OP_LOCALLOC:
        allowed = handler->kind == CP_REGION_OF_METHOD;
        break;
    default:
        allowed = region->kind == CP_REGION_OF_METHOD;
    }
    if (!allowed)
        cp_il_flag(checker, CP_RULE_REGION_INSTRUCTION);
}
