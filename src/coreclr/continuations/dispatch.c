#include "coreclr/continuations/dispatch.h"

#include "coreclr/continuations/awaits.h"
#include "coreclr/continuations/variants.h"
#include "coreclr/frame_slots.h"
#include "coreclr/heap/parts.h"
#include "coreclr/methods.h"
#include "coreclr/modules.h"
#include "coreclr/stacks.h"
#include "coreclr/threads.h"
#include "runtime/window.h"

enum {
    UNTRACKED_MAX = 256,    /* a dispatcher's frame has about 20, or 60 if it is not optimised */
    CAPTURED_MAX = 100000,  /* continuations of all threads; each may cost a read in the pause */
    SEARCHED_MAX = 1 << 20, /* bytes at the top of one stack */
    MECHANISMS_MAX = 64,
    ADDRESS_BITS = 48,
    INFO_SIZE_MAX = 64 * CP_POINTER_SIZE, /* its masks have a bit for each word */
};

static bool are_in_use(struct cp_runtime *runtime)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    return layout_has(reader.layout, CLR_ContinuationSingletonEEClass) &&
           clr_global(&reader, CLR_ContinuationSingletonEEClass);
}

/* It keeps nothing, since a profiler may ask about memory that has been reused. */
static bool read_continuation(struct cp_runtime *runtime, uint64_t object,
                              struct cp_continuation *found)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader_over(clr, cp_object_memory(runtime));
    uint64_t table = cp_clr_object_type(&reader, object);
    uint64_t resume_info = layout_read(&reader, object, CLR_ContinuationObject_ResumeInfo);
    /* A sweep comes after a scan, which has met the variants. */
    found->pc = runtime->window ? cp_clr_variant_known_pc(clr, table, resume_info) : 0;
    if (!found->pc) {
        if (layout_read(&reader, table, CLR_MethodTable_EEClassOrCanonMT) !=
            clr_global(&reader, CLR_ContinuationSingletonEEClass))
            return false;
        found->pc = cp_clr_suspension_pc(clr, &reader, resume_info);
    }
    found->next = layout_read(&reader, object, CLR_ContinuationObject_Next);
    return layout_ok(&reader);
}

static const struct cp_image *describe(struct cp_runtime *runtime, uint64_t pc,
                                       struct clrpeek_frame *record)
{
    struct cp_clr *clr = clr_of(runtime);
    *record = cp_blank_frame(CLRPEEK_FRAME_MANAGED, pc);
    struct cp_clr_frame found = {.interrupted = true};
    struct cp_clr_method *method;
    if (cp_clr_code_find(clr, pc, &found.code, NULL) != CLRPEEK_OK ||
        !clr_code_is_method(found.code) ||
        (found.code->may_be_freed && runtime->snapshot->sampling) ||
        cp_clr_method_get(clr, found.code->method, &method, NULL) != CLRPEEK_OK)
        return NULL;
    if (found.code->kind == CLR_CODE_READY_TO_RUN)
        record->flags |= CLRPEEK_FRAME_PRECOMPILED;

    /* The flag keeps the offset that is given here. */
    struct cp_clr_await await = cp_clr_await_at(clr, found.code, method, pc);
    struct cp_frame frame = {.pc = pc, .method = method->address, .detail = &found};
    record->il_offset = await.il_offset;
    cp_clr_describe_frame(runtime, &frame, CLRPEEK_STACKS_NO_IL_OFFSETS, record);
    const struct cp_image *image =
        method->token ? cp_clr_module_get(clr, method->type->module)->image : NULL;
    if (image && await.problem && record->line) {
        cp_frame_doubt_line(record, await.problem, runtime->notes);
    } else if (image && await.problem) {
        record->il_offset = CLRPEEK_NO_OFFSET;
        record->line_problem = await.problem;
        cp_image_find_line(image, record, runtime->notes);
    }
    return image;
}

/* ---- In the pause ---- */

struct capture {
    struct cp_clr *clr;
    struct cp_range heap;
    uint64_t steps;
};

static uint64_t word_at(struct cp_span bytes, uint64_t offset)
{
    struct cp_cursor cursor = cp_cursor_at(bytes, offset);
    return cp_cursor_u64(&cursor);
}

/* An address may hold another object in each batch of threads. */
static uint64_t chain_key(const struct cp_clr *clr, uint64_t first)
{
    return first ^ (uint64_t)clr->runtime.snapshot->batch << ADDRESS_BITS;
}

/* While only a batch is held, a collection may run, and then changes the slot. */
static bool has_moved(struct cp_clr *clr, uint64_t first, uint64_t slot)
{
    struct cp_layout_reader reader = clr_reader_over(clr, &clr->runtime.source->memory);
    return clr->runtime.snapshot->is_batched &&
           (cp_clr_heap_collection_state(&reader) == CP_HEAP_COLLECTING ||
            layout_pointer(&reader, slot) != first);
}

static bool capture_chain(struct capture *capture, uint64_t first, uint64_t slot)
{
    struct cp_clr *clr = capture->clr;
    struct cp_continuation each = {.next = first};
    while (each.next && !cp_map_get(&clr->captured_chains, chain_key(clr, each.next))) {
        if (!read_continuation(&clr->runtime, each.next, &each) || ++capture->steps > CAPTURED_MAX)
            return true;
    }
    return has_moved(clr, first, slot) ||
           cp_map_put(&clr->captured_chains, chain_key(clr, first), clr);
}

/* Unwinding would take too long, so this follows all that looks like an AsyncDispatcherInfo. */
static bool capture_thread(struct capture *capture, uint64_t sp, uint64_t end)
{
    struct cp_layout_reader reader = clr_reader(capture->clr);
    const uint64_t *field = reader.layout->value;
    const uint64_t overlap = field[CLR_SIZEOF_AsyncDispatcherInfo];
    uint8_t bytes[CP_SNAPSHOT_SMALL_READ];
    for (uint64_t start = sp; start + overlap <= end && layout_ok(&reader);
         start += sizeof(bytes) - overlap) {
        struct cp_span chunk =
            cp_read_some(&reader.bytes, start, bytes, cp_min(end - start, sizeof(bytes)));
        for (uint64_t at = 0; at + overlap <= chunk.size; at += CP_POINTER_SIZE) {
            uint64_t first = word_at(chunk, at + field[CLR_AsyncDispatcherInfo_NextContinuation]);
            if (!cp_range_contains(capture->heap, first))
                continue;
            uint64_t task = word_at(chunk, at + field[CLR_AsyncDispatcherInfo_CurrentTask]);
            uint64_t outer = word_at(chunk, at + field[CLR_AsyncDispatcherInfo_Next]);
            bool is_linked =
                !outer || (outer > start + at && !cp_range_contains(capture->heap, outer));
            if (is_linked && cp_range_contains(capture->heap, task) &&
                !capture_chain(capture, first,
                               start + at + field[CLR_AsyncDispatcherInfo_NextContinuation]))
                return false;
        }
    }
    return true;
}

cp_status cp_clr_chains_capture(struct cp_clr *clr, struct clrpeek_error *error)
{
    if (!are_in_use(&clr->runtime) ||
        clr->layout.value[CLR_SIZEOF_AsyncDispatcherInfo] > INFO_SIZE_MAX)
        return CLRPEEK_OK;
    struct cp_layout_reader reader = clr_reader(clr);
    struct capture capture = {.clr = clr};
    capture.heap.start = clr_global(&reader, CLR_GCLowestAddress);
    capture.heap.end = clr_global(&reader, CLR_GCHighestAddress);
    /* Halfway through a collection, a stack may refer to where an object is yet to be moved. */
    if (!layout_ok(&reader) || cp_clr_heap_collection_state(&reader) == CP_HEAP_COLLECTING)
        return CLRPEEK_OK;
    CP_FOR_EACH(thread, &clr->runtime.snapshot->threads) {
        const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
        uint64_t sp = thread->registers.value[clr->runtime.source->cpu->sp];
        if (!managed || !cp_range_contains(managed->stack, sp))
            continue;
        sp = cp_align_down(sp, CP_POINTER_SIZE);
        if (!capture_thread(&capture, sp, cp_min(managed->stack.end, sp + SEARCHED_MAX)))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}

/* ---- A dispatcher's frame ---- */

struct untracked {
    struct cp_gcinfo_slot slots[UNTRACKED_MAX];
    size_t count;
};

static void add_untracked(void *context, const struct cp_gcinfo_slot *slot)
{
    struct untracked *all = context;
    if (slot->untracked && slot->base != CP_GCINFO_IN_REGISTER && all->count < UNTRACKED_MAX)
        all->slots[all->count++] = *slot;
}

/* Whether the slots from `start` on are just those of an AsyncDispatcherInfo. */
static bool has_info_at(const struct cp_layout *layout, const struct untracked *all, uint64_t start)
{
    uint64_t references = 0, interiors = 0;
    uint64_t size = cp_min(layout->value[CLR_SIZEOF_AsyncDispatcherInfo], INFO_SIZE_MAX);
    for (const struct cp_gcinfo_slot *slot = all->slots; slot < all->slots + all->count; slot++) {
        if (slot->address - start < size)
            *(slot->interior ? &interiors : &references) |=
                UINT64_C(1) << (slot->address - start) / CP_POINTER_SIZE;
    }
    return references == layout->value[CLR_AsyncDispatcherInfoReferences] &&
           interiors == layout->value[CLR_AsyncDispatcherInfoInteriors];
}

/* Its address, or 0 unless the frame has exactly one. */
static uint64_t search_frame(struct cp_clr *clr, const struct cp_clr_frame *found, uint64_t top)
{
    CP_CLEANUP(cp_clr_gcinfo_close) struct cp_clr_gcinfo info;
    if (cp_clr_gcinfo_open(clr, found->code, &info, NULL) != CLRPEEK_OK)
        return 0;
    struct cp_gcinfo_frame frame = cp_clr_gcinfo_frame(&info, found->registers, top);
    struct untracked all = {.count = 0};
    enum cp_gcinfo_coverage coverage;
    if (cp_clr_live_slots(&info, &frame, add_untracked, &all, &coverage, NULL) != CLRPEEK_OK)
        return 0;
    uint64_t address = 0, matches = 0;
    for (size_t i = 0; i < all.count; i++) {
        uint64_t start =
            all.slots[i].address - clr->layout.value[CLR_AsyncDispatcherInfo_NextContinuation];
        if (has_info_at(&clr->layout, &all, start)) {
            address = start;
            matches++;
        }
    }
    return matches == 1 && all.count < UNTRACKED_MAX ? address : 0;
}

/* The place is the same in every frame of one compilation, counted from the caller's sp. */
static uint64_t find_info(struct cp_clr *clr, const struct cp_clr_frame *found)
{
    uint64_t top = found->caller->value[clr->runtime.source->cpu->sp];
    const uint64_t *depth = cp_map_get(&clr->dispatchers, found->code->start);
    if (depth)
        return top - *depth;
    uint64_t address = search_frame(clr, found, top), distance = top - address;
    if (address && !found->code->may_be_freed &&
        !clr_remember(clr, &clr->dispatchers, found->code->start, &distance, sizeof(distance)))
        return 0;
    return address;
}

static bool find_dispatch(struct cp_runtime *runtime, const struct cp_frame *frame,
                          struct cp_dispatch *dispatch)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_frame *found = frame->detail;
    if (frame->kind != CLRPEEK_FRAME_MANAGED || !found->caller || found->code->is_funclet)
        return false;
    uint64_t info = find_info(clr, found);
    if (!info)
        return false;
    struct cp_layout_reader reader = clr_reader(clr);
    dispatch->task = layout_read(&reader, info, CLR_AsyncDispatcherInfo_CurrentTask);
    dispatch->caller = layout_read(&reader, info, CLR_AsyncDispatcherInfo_NextContinuation);
    if (runtime->snapshot->instant ||
        (!runtime->snapshot->sampling && cp_snapshot_is_frozen(runtime->snapshot)))
        dispatch->is_captured = cp_clr_heap_collection_state(&reader) != CP_HEAP_COLLECTING;
    else
        dispatch->is_captured = cp_map_get(&clr->captured_chains, chain_key(clr, dispatch->caller));
    return layout_ok(&reader) && dispatch->task;
}

/* ---- Collections ---- */

/* A blocking collection compacts or promotes, and counts that before it lets go of the list of
 * threads; see record_global_mechanisms in the collector. One in the background moves nothing and
 * is not counted, so it is seen only while it lasts. */
static uint64_t collection_stamp(struct cp_runtime *runtime)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader_over(clr, &runtime->source->memory);
    if (!clr_has(clr, CLR_ContinuationSingletonEEClass) ||
        cp_clr_heap_collection_state(&reader) != CP_HEAP_AT_REST)
        return 0;
    uint64_t counts[MECHANISMS_MAX], stamp = 1;
    size_t length = cp_min(layout_value(&reader, CLR_GlobalMechanismsLength), MECHANISMS_MAX);
    uint64_t address =
        cp_clr_collector_variable(&reader, CLR_GCGlobalMechanisms, CLR_GcDacVars_GlobalMechanisms);
    cp_read_bytes(&reader.bytes, address, counts, length * sizeof(*counts));
    for (size_t i = 0; i < length && layout_ok(&reader); i++)
        stamp += counts[i];
    return layout_ok(&reader) ? stamp : 0;
}

const struct cp_continuation_ops cp_clr_continuation_ops = {
    .resume_stub = "IL_STUB_AsyncResume",
    .read = read_continuation,
    .describe = describe,
    .find_dispatch = find_dispatch,
    .collection_stamp = collection_stamp,
};
