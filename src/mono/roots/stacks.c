/* What a thread holds. As in SGen, any word of its registers or stack that points into an object is
 * a root. Frames serve only to say whose word it is. */
#include "mono/heap/words.h"
#include "mono/roots/roots.h"

enum {
    CHUNK_MAX = 1000 * 1000
};

struct hit {
    uint64_t slot, value;
    size_t frame; /* counted from the innermost */
};

struct stack_scan {
    struct cp_mono_root_walk *walk;
    const struct cp_os_thread *thread;
    struct cp_range stack;
    struct cp_registers registers; /* of the innermost frame on that stack */
    CP_VECTOR(struct hit) hits;    /* by slot */
    size_t next_hit, frame_count;
    bool has_registers;
    cp_status status; /* the visitor's */
};

static cp_status note_hit(void *context, uint64_t slot, uint64_t value)
{
    struct stack_scan *scan = context;
    if (!cp_mono_points_into_object(scan->walk->heap, value))
        return CLRPEEK_OK;
    return cp_vector_push(&scan->hits, (struct hit){slot, value, SIZE_MAX}) ? CLRPEEK_OK
                                                                            : CLRPEEK_NO_MEMORY;
}

/* A frame reaches up to where its caller starts, so it takes one walk to find that out. */
static cp_status assign_hits(void *context, const struct cp_frame *frame)
{
    struct stack_scan *scan = context;
    bool follows = scan->frame_count && cp_range_contains(scan->stack, frame->sp);
    for (; follows && scan->next_hit < scan->hits.count &&
           scan->hits.items[scan->next_hit].slot < frame->sp;
         scan->next_hit++) {
        if (!(frame->flags & CLRPEEK_FRAME_AFTER_GAP))
            scan->hits.items[scan->next_hit].frame = scan->frame_count - 1;
    }
    scan->frame_count++;
    return scan->next_hit < scan->hits.count ? CLRPEEK_OK : CLRPEEK_CANCELLED;
}

/* Code copies structs through them, and SGen scans them with the rest of a thread's MonoContext.
 * A thread that sleeps in the kernel needs nothing there, though what lingers is still pinned. */
static void report_vector_registers(struct stack_scan *scan)
{
    struct cp_mono_root_walk *walk = scan->walk;
    const struct cp_cpu *cpu = walk->mono->runtime.source->cpu;
    const struct cp_vector_registers *vectors = &scan->thread->vectors;
    if (!vectors->known &&
        !cpu->is_in_system_call(&walk->mono->runtime.snapshot->memory, &scan->thread->registers))
        cp_note_gap(walk->mono->runtime.notes, CP_ROOTS_MISSING,
                    "the vector registers of thread %d are not known", scan->thread->tid);
    for (unsigned number = 0; vectors->known && number < cpu->vector_count; number++) {
        walk->like.register_name = cpu->vector_names[number];
        for (unsigned i = 0; i < CP_VECTOR_REGISTER_WORDS && !scan->status; i++)
            scan->status = cp_mono_report_guess(walk, 0, vectors->words[number][i]);
    }
}

static void report_registers(struct stack_scan *scan)
{
    struct cp_mono_root_walk *walk = scan->walk;
    const struct cp_cpu *cpu = walk->mono->runtime.source->cpu;
    const struct cp_registers *registers = &scan->registers;
    for (unsigned number = 0; number < cpu->register_count && !scan->status; number++) {
        walk->like.register_name = cpu->register_names[number];
        if (cp_register_known(registers, number))
            scan->status = cp_mono_report_guess(walk, 0, registers->value[number]);
    }
    report_vector_registers(scan);
    walk->like.register_name = NULL;
    scan->has_registers = true;
}

/* With no frame, it reports all that is left. */
static cp_status report_frame(void *context, const struct cp_frame *frame)
{
    struct stack_scan *scan = context;
    struct cp_root *like = &scan->walk->like;
    like->frame = frame;
    if (!scan->has_registers)
        report_registers(scan);
    for (; scan->next_hit < scan->hits.count && !scan->status; scan->next_hit++) {
        const struct hit *hit = &scan->hits.items[scan->next_hit];
        if (frame && hit->frame != SIZE_MAX && hit->frame > scan->frame_count)
            break;
        like->frame = hit->frame == scan->frame_count ? frame : NULL;
        like->frame_kinds = like->frame && frame->method ? CLRPEEK_ROOT_IN_MANAGED : 0;
        scan->status = cp_mono_report_root(scan->walk, hit->slot, hit->value);
    }
    like->frame = NULL;
    like->frame_kinds = 0;
    scan->frame_count++;
    return scan->status || scan->next_hit == scan->hits.count ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

/* A walk that fails loses no root, only the frames of some. */
static void walk_frames(struct stack_scan *scan, cp_frame_visitor *visit)
{
    struct cp_runtime *runtime = &scan->walk->mono->runtime;
    struct clrpeek_error ignored;
    scan->next_hit = scan->frame_count = 0;
    runtime->backend->walk_stack(runtime, scan->thread, visit, scan, &ignored);
}

static bool is_on_stack(const struct stack_scan *scan, const struct cp_registers *registers)
{
    unsigned sp = scan->walk->mono->runtime.source->cpu->sp;
    return registers && cp_register_known(registers, sp) &&
           cp_range_contains(scan->stack, registers->value[sp]);
}

/* The handler of a crash runs on a stack of its own, and holds nothing. */
static cp_status find_interrupted(void *context, const struct cp_frame *frame)
{
    struct stack_scan *scan = context;
    if (frame->flags & CLRPEEK_FRAME_AFTER_GAP)
        return CLRPEEK_CANCELLED;
    if (!is_on_stack(scan, frame->registers))
        return CLRPEEK_OK;
    scan->registers = *frame->registers;
    return CLRPEEK_CANCELLED;
}

static cp_status find_hits(struct stack_scan *scan)
{
    struct cp_mono *mono = scan->walk->mono;
    const struct cp_cpu *cpu = mono->runtime.source->cpu;
    const struct cp_os_thread *thread = scan->thread;
    if (!is_on_stack(scan, &scan->registers))
        walk_frames(scan, find_interrupted);
    if (!is_on_stack(scan, &scan->registers)) {
        cp_note_gap(mono->runtime.notes, CP_ROOTS_MISSING,
                    "the stack of thread %d was not scanned: %s", thread->tid,
                    thread->problem ? thread->problem : "the thread runs on another stack");
        return CLRPEEK_OK;
    }
    struct cp_range stack = scan->stack;
    uint64_t sp = scan->registers.value[cpu->sp];
    uint64_t start = cp_align_down(sp - cp_min(cpu->red_zone, sp - stack.start), CP_POINTER_SIZE);
    struct cp_layout_reader reader = mono_reader(mono);
    cp_status status =
        cp_mono_words_visit(&reader, start, (stack.end - start) / CP_POINTER_SIZE, note_hit, scan);
    mono_check(mono, &reader, CP_ROOTS_MISSING, "a thread's stack");
    return status;
}

/* The runtime's native code keeps its objects in a stack of handles. */
static cp_status visit_handle_stack(struct cp_mono_root_walk *walk, uint64_t info)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    uint64_t stack = layout_read(&reader, info, MONO_SgenThread_HandleStack);
    uint64_t top = stack ? layout_read(&reader, stack, MONO_HandleStack_Top) : 0;
    uint64_t chunk = stack ? layout_read(&reader, stack, MONO_HandleStack_Bottom) : 0;
    struct cp_list_guard guard = {0};
    cp_status status = CLRPEEK_OK;
    walk->like.transition = "runtime handles";
    while (!status && layout_list_continues(&reader, &guard, chunk, CHUNK_MAX)) {
        uint64_t count = layout_read(&reader, chunk, MONO_HandleChunk_Count);
        if (count * CP_POINTER_SIZE > layout_value(&reader, MONO_SIZEOF_HandleChunk))
            layout_reject(&reader, chunk);
        status =
            cp_mono_words_visit(&reader, layout_address(&reader, chunk, MONO_HandleChunk_Slots),
                                count, cp_mono_report_guess, walk);
        chunk = chunk == top ? 0 : layout_read(&reader, chunk, MONO_HandleChunk_Next);
    }
    mono_check(walk->mono, &reader, CP_ROOTS_MISSING, "a thread's stack of handles");
    return status;
}

cp_status cp_mono_visit_stack(struct cp_mono_root_walk *walk, const struct cp_mono_thread *thread)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    if (layout_read(&reader, thread->info, MONO_SgenThread_Flags) &
        layout_value(&reader, MONO_ThreadFlagNoGc))
        return CLRPEEK_OK;
    walk->like = (struct cp_root){
        .kind = CLRPEEK_ROOT_STACK,
        .flags = CLRPEEK_ROOT_CONSERVATIVE | CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_PINNED,
        .thread = thread->os,
    };
    /* The snapshot has a copy of the stack itself. */
    if (walk->only_reads)
        return visit_handle_stack(walk, thread->info);
    struct stack_scan scan = {.walk = walk,
                              .thread = thread->os,
                              .stack = thread->stack,
                              .registers = thread->os->registers};
    scan.status = find_hits(&scan);
    if (!scan.status) {
        walk_frames(&scan, assign_hits);
        walk_frames(&scan, report_frame);
        report_frame(&scan, NULL);
    }
    cp_vector_deinit(&scan.hits);
    return scan.status ? scan.status : visit_handle_stack(walk, thread->info);
}
