#include "analysis/stacks.h"

#include "analysis/async/callers.h"
#include "analysis/frames.h"
#include "analysis/values/variables.h"

struct collector {
    struct cp_runtime *runtime;
    uint64_t flags;
    struct cp_value_reader values;
    cp_frame_records frames; /* of the current thread */
    struct cp_map described; /* the last frame seen at each pc, whose names serve again */

    struct cp_resumption resumption;
    cp_callers callers;
    struct cp_map suspensions; /* by pc */
};

/* Whether every frame with this pc has the same names. */
static bool follows_from_pc(const struct cp_frame *frame, uint64_t flags)
{
    if (frame->kind == CLRPEEK_FRAME_MANAGED)
        return !(flags & CLRPEEK_STACKS_ACTUAL_METHODS);
    return frame->kind == CLRPEEK_FRAME_NATIVE || frame->kind == CLRPEEK_FRAME_MANAGED_TO_NATIVE;
}

static bool add_registers(struct cp_runtime *runtime, const struct cp_registers *registers,
                          struct clrpeek_frame *record)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    size_t known = (size_t)__builtin_popcountll(registers->known), count = 0;
    struct clrpeek_register *items = cp_arena_new(runtime->arena, struct clrpeek_register, known);
    const struct clrpeek_register **list =
        cp_arena_new(runtime->arena, const struct clrpeek_register *, known);
    if (!items || !list)
        return false;
    for (unsigned i = 0; i < cpu->register_count; i++) {
        if (!cp_register_known(registers, i))
            continue;
        items[count] = (struct clrpeek_register){cpu->register_names[i], registers->value[i],
                                                 registers->saved_at[i]};
        list[count] = &items[count];
        count++;
    }
    record->registers = list;
    record->register_count = count;
    return true;
}

/* What differs between two frames at the same place. */
static cp_status add_state(struct collector *collector, const struct cp_frame *frame,
                           struct clrpeek_frame *record)
{
    record->registers = NULL;
    record->register_count = 0;
    record->variables = NULL;
    if ((collector->flags & CLRPEEK_STACKS_REGISTERS) && frame->registers &&
        !add_registers(collector->runtime, frame->registers, record))
        return CLRPEEK_NO_MEMORY;
    bool runs_il = frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_INTERPRETED;
    if ((collector->flags & CLRPEEK_STACKS_VARIABLES) && runs_il && frame->method)
        return cp_variables_read(&collector->values, frame, record);
    return CLRPEEK_OK;
}

static cp_status add_inlined(struct collector *collector, const struct cp_frame *frame)
{
    const struct cp_backend *backend = collector->runtime->backend;
    if (!(collector->flags & CP_STACK_INLINED) || frame->kind != CLRPEEK_FRAME_MANAGED ||
        !backend->describe_inlined)
        return CLRPEEK_OK;
    return backend->describe_inlined(collector->runtime, frame, &collector->frames);
}

/* Frames that are missing lie before the innermost inlined call. */
static void move_gap(struct clrpeek_frame *innermost, struct clrpeek_frame *record)
{
    innermost->flags |= record->flags & CLRPEEK_FRAME_AFTER_GAP;
    record->flags &= ~(uint32_t)CLRPEEK_FRAME_AFTER_GAP;
}

static const struct cp_suspension *suspension_at(struct collector *collector, uint64_t pc)
{
    struct cp_suspension *known = cp_map_get(&collector->suspensions, pc);
    if (known)
        return known;
    struct cp_suspension found = cp_suspension_at(collector->runtime, pc);
    found.frame.flags |= CLRPEEK_FRAME_AWAITING;
    if (collector->flags & CLRPEEK_STACKS_NO_IL_OFFSETS) {
        found.frame.il_offset = CLRPEEK_NO_OFFSET;
        found.frame.line = 0;
        found.frame.file = found.frame.line_problem = NULL;
    }
    known = cp_arena_copy(collector->runtime->arena, &found, sizeof(found));
    return known && cp_map_put(&collector->suspensions, pc, known) ? known : NULL;
}

static bool add_unknown_callers(struct collector *collector)
{
    struct clrpeek_frame frame = cp_blank_frame(CLRPEEK_FRAME_RUNTIME, 0);
    frame.flags = CLRPEEK_FRAME_AWAITING;
    frame.transition = CP_UNKNOWN_CALLERS;
    cp_note_gap(collector->runtime->notes, CP_STACK_PARTIAL,
                "the callers of some resumed async methods cannot be read");
    const struct clrpeek_frame *kept =
        cp_arena_copy(collector->runtime->arena, &frame, sizeof(frame));
    return kept && cp_vector_push(&collector->frames, kept);
}

static bool add_callers(struct collector *collector, const struct cp_dispatch *dispatch)
{
    if (!dispatch || (dispatch->caller && !dispatch->is_captured))
        return add_unknown_callers(collector);
    cp_status status =
        cp_callers_read(collector->runtime, dispatch->caller, CP_FRAME_MAX, &collector->callers);
    CP_FOR_EACH(caller, &collector->callers) {
        const struct cp_suspension *at = suspension_at(collector, caller->pc);
        if (!at || (!at->only_passes_on && !cp_vector_push(&collector->frames, &at->frame)))
            return false;
        if (!at->frame.method)
            cp_note_gap(collector->runtime->notes, CP_NAMES_MISSING, "some methods have no name");
    }
    return !status || (status != CLRPEEK_NO_MEMORY && add_unknown_callers(collector));
}

/* They come right after the resumed method, so the frames from its stub on are put back later. */
static bool insert_callers(struct collector *collector, const struct cp_frame *frame,
                           const struct clrpeek_frame *record)
{
    cp_frame_records *frames = &collector->frames;
    struct cp_resumption *resumption = &collector->resumption;
    enum cp_resumption_event event = cp_resumption_step(collector->runtime, resumption, frame,
                                                        record->method, frames->count - 1);
    if (event == CP_RESUMPTION_NONE)
        return true;
    size_t count = frames->count - resumption->stub;
    const struct clrpeek_frame **later = cp_arena_copy(
        collector->runtime->arena, frames->items + resumption->stub, count * sizeof(*later));
    frames->count = resumption->stub;
    bool has_room =
        later &&
        add_callers(collector, event == CP_RESUMPTION_FOUND ? &resumption->dispatch : NULL);
    for (size_t i = 0; has_room && i < count; i++)
        has_room = cp_vector_push(frames, later[i]);
    return has_room;
}

static cp_status collect(void *context, const struct cp_frame *frame)
{
    struct collector *collector = context;
    struct cp_runtime *runtime = collector->runtime;
    struct clrpeek_frame *record = cp_arena_new(runtime->arena, struct clrpeek_frame, 1);
    size_t first = collector->frames.count;
    if (!record || add_inlined(collector, frame) || !cp_vector_push(&collector->frames, record))
        return CLRPEEK_NO_MEMORY;

    bool reusable = follows_from_pc(frame, collector->flags);
    const struct clrpeek_frame *twin =
        reusable ? cp_map_get(&collector->described, frame->pc) : NULL;
    if (twin && !((twin->flags ^ frame->flags) & CLRPEEK_FRAME_INTERRUPTED)) {
        *record = *twin;
    } else {
        *record = cp_frame_describe(runtime, frame, collector->flags);
        if (reusable && !cp_map_put(&collector->described, frame->pc, record))
            return CLRPEEK_NO_MEMORY;
    }

    record->sp = frame->sp;
    record->flags = frame->flags | (record->flags & CLRPEEK_FRAME_IN_RUNTIME);
    if (collector->frames.items[first] != record)
        move_gap((struct clrpeek_frame *)collector->frames.items[first], record);
    if ((collector->flags & CP_STACK_AWAITING) && !insert_callers(collector, frame, record))
        return CLRPEEK_NO_MEMORY;
    return add_state(collector, frame, record);
}

/* NULL if memory runs out, or the reading of values was given up. */
static const struct clrpeek_thread *walk_thread(struct collector *collector,
                                                const struct cp_os_thread *thread)
{
    struct cp_runtime *runtime = collector->runtime;
    struct clrpeek_thread record = {.tid = thread->tid};
    cp_snapshot_turn_to(runtime->snapshot, thread);
    if (runtime->source->namespace_pid || thread->namespace_tid != thread->tid)
        record.namespace_tid = thread->namespace_tid;
    if (!(collector->flags & CP_STACK_FRAMES_ONLY)) {
        runtime->backend->describe_thread(runtime, thread, &record);
        if (!record.name)
            record.name = cp_snapshot_thread_name(runtime->snapshot, thread->tid);
    }

    struct clrpeek_error error;
    collector->frames.count = 0;
    collector->resumption = (struct cp_resumption){0};
    cp_status status = runtime->backend->walk_stack(runtime, thread, collect, collector, &error);
    if (status == CLRPEEK_NO_MEMORY || collector->values.status)
        return NULL;
    if (status) {
        cp_note_gap(runtime->notes, CP_STACK_PARTIAL, "the stack of thread %d is partial: %s",
                    thread->tid, error.message);
        record.problem = cp_arena_strdup(runtime->arena, error.message);
    }

    record.frame_count = collector->frames.count;
    record.frames = cp_arena_copy(runtime->arena, collector->frames.items,
                                  record.frame_count * sizeof(*record.frames));
    if (!record.frames || (status && !record.problem))
        return NULL;
    return cp_arena_copy(runtime->arena, &record, sizeof(record));
}

static bool walk_threads(struct collector *collector, const struct clrpeek_thread **records)
{
    const struct cp_snapshot *snapshot = collector->runtime->snapshot;
    const struct cp_crash *crash = &snapshot->source->crash;
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        const struct clrpeek_thread *record = walk_thread(collector, &snapshot->threads.items[i]);
        if (!record)
            return false;
        size_t place = crash->signal && record->tid == crash->tid ? 0 : i;
        memmove(&records[place + 1], &records[place], (i - place) * sizeof(*records));
        records[place] = record;
    }
    return true;
}

cp_status cp_stacks_walk(struct cp_runtime *runtime, uint64_t flags,
                         const struct clrpeek_stacks **stacks, struct clrpeek_error *error)
{
    size_t count = runtime->snapshot->threads.count;
    struct clrpeek_stacks *answer = cp_arena_new(runtime->arena, struct clrpeek_stacks, 1);
    const struct clrpeek_thread **records =
        cp_arena_new(runtime->arena, const struct clrpeek_thread *, count);

    struct collector collector = {runtime, flags, .values = cp_variable_reader(runtime)};
    bool done = answer && records && walk_threads(&collector, records);
    cp_vector_deinit(&collector.frames);
    cp_map_deinit(&collector.described);
    cp_vector_deinit(&collector.callers);
    cp_map_deinit(&collector.suspensions);
    cp_value_reader_deinit(&collector.values);
    if (collector.values.status && error)
        *error = collector.values.error;
    if (collector.values.status)
        return collector.values.status;
    if (!done)
        return cp_fail_no_memory(error);

    *answer = (struct clrpeek_stacks){.threads = records, .thread_count = count};
    *stacks = answer;
    return CLRPEEK_OK;
}

bool cp_stacks_have_resumed_method(const struct cp_runtime *runtime,
                                   const struct clrpeek_stacks *stacks)
{
    for (size_t i = 0; i < stacks->thread_count; i++) {
        const struct clrpeek_thread *thread = stacks->threads[i];
        for (size_t j = 0; j < thread->frame_count; j++) {
            if (cp_is_resume_stub(runtime, thread->frames[j]->method))
                return true;
        }
    }
    return false;
}
