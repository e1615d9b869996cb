/* Carrying the stack through a method's blocks (ECMA-335 III.1.8.1). */
#include "ilverify/checker.h"

enum {
    CODE_SIZE_MAX = 16 << 20,
    SAVED_SLOTS_MAX = 4 << 20,
};

static bool is_integer(enum cp_il_kind kind)
{
    return kind >= CP_KIND_INT32 && kind <= CP_KIND_NATIVE;
}

/* Of two values that are of different kinds. Runtimes widen an int32 to a native int, and let a
 * native int meet an address. */
static enum cp_il_rule rule_for_kinds(struct cp_il_slot a, struct cp_il_slot b)
{
    if (is_integer(a.kind) && is_integer(b.kind))
        return a.kind != CP_KIND_INT64 && b.kind != CP_KIND_INT64     ? CP_RULE_NONE
               : a.kind == CP_KIND_NATIVE || b.kind == CP_KIND_NATIVE ? CP_RULE_MERGE_TYPE
                                                                      : CP_RULE_MERGE_KIND;
    bool can_run = (a.kind == CP_KIND_ADDRESS && is_integer(b.kind)) ||
                   (b.kind == CP_KIND_ADDRESS && is_integer(a.kind)) ||
                   (a.kind == CP_KIND_VALUE && cp_il_is_variable(a.type)) ||
                   (b.kind == CP_KIND_VALUE && cp_il_is_variable(b.type));
    return can_run ? CP_RULE_MERGE_TYPE : CP_RULE_MERGE_KIND;
}

static struct cp_il_slot merge(struct cp_il_checker *checker, struct cp_il_slot old,
                               struct cp_il_slot new)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_slot merged = old;
    merged.flags = ((old.flags | new.flags) & ~CP_SLOT_THIS) | (old.flags & new.flags);
    if ((old.flags ^ new.flags) & CP_SLOT_THIS && checker->this_is_raw)
        cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);
    if (old.kind == CP_KIND_ANY || (old.kind == new.kind &&old.type == new.type))
        return merged;
    if (new.kind == CP_KIND_ANY)
        return new;

    enum cp_il_rule rule = CP_RULE_NONE;
    if (old.kind != new.kind) {
        rule = rule_for_kinds(old, new);
        if (new.kind == CP_KIND_NATIVE)
            merged = new;
    } else if (old.kind == CP_KIND_OBJECT) {
        merged.type = !old.type   ? new.type
                      : !new.type ? old.type
                                  : cp_il_common_type(worker, old.type, new.type);
    } else if (old.kind == CP_KIND_ADDRESS) {
        if (!cp_il_same_storage(worker, cp_il_inner(old.type), cp_il_inner(new.type)))
            rule = CP_RULE_MERGE_TYPE;
    } else if (old.kind == CP_KIND_VALUE && !cp_il_same_storage(worker, old.type, new.type)) {
        rule = CP_RULE_MERGE_TYPE;
    }
    if (rule == CP_RULE_NONE)
        return merged;
    cp_il_flag_slot(checker, rule, cp_il_slot_name(checker, old), new);
    return cp_il_slot_of(worker->unknown);
}

/* False if that changes nothing. */
static bool merge_into(struct cp_il_checker *checker, struct cp_il_block *block)
{
    if (block->depth != checker->stack.count) {
        cp_il_flag_fault(
            checker,
            (struct cp_il_fault){
                CP_RULE_MERGE_DEPTH,
                cp_il_format(checker->worker, "depth %u at IL_%04x", block->depth, block->offset),
                cp_il_format(checker->worker, "depth %zu", checker->stack.count)});
        return false;
    }
    bool changed = checker->this_is_raw && !block->this_is_raw;
    block->this_is_raw |= checker->this_is_raw;
    for (uint32_t i = 0; i < block->depth; i++) {
        struct cp_il_slot *slot = &checker->saved.items[block->first_slot + i];
        struct cp_il_slot merged = merge(checker, *slot, checker->stack.items[i]);
        changed |=
            merged.type != slot->type || merged.kind != slot->kind || merged.flags != slot->flags;
        *slot = merged;
    }
    return changed;
}

static uint32_t add_block(struct cp_il_checker *checker, uint32_t offset)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_block block = {offset, (uint32_t)checker->saved.count,
                                (uint32_t)checker->stack.count, checker->this_is_raw, false};
    if (block.first_slot + block.depth > SAVED_SLOTS_MAX)
        cp_il_pass_limit(worker, "a method's blocks start with over four million values in all");
    CP_FOR_EACH(slot, &checker->stack)
        cp_il_need(worker, cp_vector_push(&checker->saved, *slot));
    cp_il_need(worker, cp_vector_push(&checker->blocks, block));
    if (block.depth && !(checker->marks.items[offset] & CP_MARK_FORWARD))
        cp_il_flag(checker, CP_RULE_BACKWARD_BRANCH);
    return (uint32_t)checker->blocks.count;
}

/* The queue is a heap of offsets. Taking the lowest first, most blocks are run only once. */
static void enqueue(struct cp_il_checker *checker, uint32_t offset)
{
    cp_il_need(checker->worker, cp_vector_push(&checker->queue, offset));
    uint32_t *heap = checker->queue.items;
    size_t at = checker->queue.count - 1;
    for (; at && heap[(at - 1) / 2] > offset; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = offset;
}

static uint32_t dequeue(struct cp_il_checker *checker)
{
    uint32_t *heap = checker->queue.items;
    size_t count = --checker->queue.count, at = 0;
    uint32_t lowest = heap[0], last = heap[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return lowest;
}

static void reach(struct cp_il_checker *checker, uint32_t offset)
{
    cp_il_spend(checker->worker, 1 + checker->stack.count);
    uint32_t *number = &checker->places.items[offset].block;
    if (!*number)
        *number = add_block(checker, offset);
    else if (!merge_into(checker, &checker->blocks.items[*number - 1]))
        return;
    struct cp_il_block *block = &checker->blocks.items[*number - 1];
    if (!block->queued)
        enqueue(checker, offset);
    block->queued = true;
}

void cp_il_flow_to(struct cp_il_checker *checker, uint32_t target)
{
    if (checker->path_ends)
        return;
    const struct cp_il_place *places = checker->places.items;
    if (places[target].region != places[checker->at.offset].region) {
        enum cp_opcode opcode = checker->at.opcode;
        cp_il_check_transfer(checker, target, opcode == CP_OP_LEAVE || opcode == CP_OP_LEAVE_S);
    }
    reach(checker, target);
}

static void run_block(struct cp_il_checker *checker, uint32_t offset)
{
    struct cp_il_block *block = &checker->blocks.items[checker->places.items[offset].block - 1];
    block->queued = false;
    checker->stack.count = block->depth;
    for (uint32_t i = 0; i < block->depth; i++)
        checker->stack.items[i] = checker->saved.items[block->first_slot + i];
    checker->this_is_raw = block->this_is_raw;
    checker->path_ends = false;
    checker->prefixes = (struct cp_il_prefixes){0};
    checker->previous.opcode = checker->at.opcode = CP_OP_NOP;

    struct cp_cursor code = cp_cursor_at(checker->body.code, offset);
    do {
        checker->before_previous = checker->previous.opcode;
        checker->previous = checker->at;
        cp_instruction_read(&code, &checker->at);
        cp_il_step(checker);
    } while (!checker->path_ends && !(checker->marks.items[code.position] & CP_MARK_BLOCK));
    cp_il_spend(checker->worker, code.position - offset);
    cp_il_flow_to(checker, (uint32_t)code.position);
}

static void point_at(struct cp_il_checker *checker, uint32_t offset)
{
    struct cp_cursor code = cp_cursor_at(checker->body.code, offset);
    cp_instruction_read(&code, &checker->at);
}

static void run_blocks(struct cp_il_checker *checker)
{
    checker->blocks.count = checker->saved.count = checker->stack.count = 0;
    checker->this_is_raw = checker->method->is_constructor && checker->this_type &&
                           checker->this_type->element == CP_ELEMENT_CLASS;
    if (checker->this_is_raw && checker->places.items[0].region) {
        point_at(checker, 0);
        cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);
    }
    reach(checker, 0);

    checker->this_is_raw = false;
    CP_FOR_EACH(region, &checker->regions) {
        if (region->kind <= CP_REGION_OF_TRY)
            continue;
        point_at(checker, region->start);
        checker->stack.count = 0;
        if (region->caught)
            cp_il_push_slot(checker, (struct cp_il_slot){region->caught, CP_KIND_OBJECT, 0});
        if (!region->caught || checker->stack.count)
            reach(checker, region->start);
    }
    while (checker->queue.count)
        run_block(checker, dequeue(checker));
}

static bool accept(struct cp_il_checker *checker, struct cp_il_fault fault)
{
    if (fault.rule == CP_RULE_NONE)
        return true;
    struct clrpeek_il_finding *finding = cp_il_report(checker->worker, fault.rule, checker->token);
    finding->expected = fault.expected;
    finding->found = fault.found;
    return false;
}

static bool read_variables(struct cp_il_checker *checker, struct cp_il_type *type)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *signature = checker->method->signature;
    if (!accept(checker, cp_il_type_fault(worker, signature)))
        return false;
    checker->parameters =
        (struct cp_il_types){signature->parts.items + 1, signature->parts.count - 1};
    checker->this_type = NULL;
    if ((signature->number & (CP_CALL_HAS_THIS | CP_CALL_EXPLICIT_THIS)) == CP_CALL_HAS_THIS)
        checker->this_type = cp_il_is_value_type(type) ? cp_il_address_of(worker, type) : type;

    checker->locals = (struct cp_il_types){0};
    if (!checker->body.locals)
        return true;
    struct cp_il_type *locals =
        cp_il_signature(worker, worker->metadata, CP_COLUMN_SIGNATURE_BLOB,
                        cp_token_row_in(checker->body.locals, CP_TABLE_SIGNATURE), CP_BLOB_LOCALS);
    checker->locals = locals->parts;
    if (locals->parts.count && !checker->body.zeroes_locals)
        cp_il_report(worker, CP_RULE_INIT_LOCALS, checker->token);
    return accept(checker, cp_il_type_fault(worker, locals));
}

static void clear_buffers(struct cp_il_checker *checker)
{
    size_t size = checker->body.code.size + 1, local_count = checker->locals.count + 1;
    if (size > CODE_SIZE_MAX)
        cp_il_pass_limit(checker->worker, "a method has 16 MB of code or more");
    cp_il_spend(checker->worker, size + local_count);
    cp_il_need(checker->worker, cp_vector_reserve(&checker->marks, size) &&
                                    cp_vector_reserve(&checker->places, size) &&
                                    cp_vector_reserve(&checker->local_flags, local_count) &&
                                    cp_vector_reserve(&checker->stack, checker->body.max_stack));
    memset(checker->marks.items, 0, size);
    memset(checker->places.items, 0, size * sizeof(*checker->places.items));
    memset(checker->local_flags.items, 0, local_count);
    checker->this_changes = checker->is_broken = false;
}

bool cp_il_check_body(struct cp_il_checker *checker, struct cp_il_type *type, uint32_t method)
{
    struct cp_il_worker *worker = checker->worker;
    uint32_t row = cp_token_row(method);
    if (!cp_metadata_cell(worker->metadata, CP_COLUMN_METHOD_RVA, row) ||
        cp_metadata_cell(worker->metadata, CP_COLUMN_METHOD_IMPL_FLAGS, row) &
            CP_IMPL_CODE_TYPE_MASK)
        return false;
    checker->token = method;
    checker->is_async = cp_metadata_is_runtime_async(worker->metadata, method);
    checker->body = cp_il_body(worker->job->image, worker->metadata, method);
    if (!checker->body.code.size) {
        cp_il_report(worker, CP_RULE_METHOD_BODY, method);
        return true;
    }
    cp_il_enter_scope(worker, type, method);
    checker->method = cp_il_member_of(worker, method);
    if (!read_variables(checker, type))
        return true;
    clear_buffers(checker);
    cp_il_check_shape(checker);
    if (!checker->is_broken)
        run_blocks(checker);
    if (worker->met_unknown)
        cp_il_report(worker, CP_RULE_MISSING_REFERENCE, method);
    return true;
}

void cp_il_checker_deinit(struct cp_il_checker *checker)
{
    cp_vector_deinit(&checker->marks);
    cp_vector_deinit(&checker->places);
    cp_vector_deinit(&checker->regions);
    cp_vector_deinit(&checker->blocks);
    cp_vector_deinit(&checker->queue);
    cp_vector_deinit(&checker->saved);
    cp_vector_deinit(&checker->stack);
    cp_vector_deinit(&checker->local_flags);
}
