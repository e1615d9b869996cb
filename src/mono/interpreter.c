#include "mono/interpreter.h"

enum {
    /* The evaluation stack lies this near a native frame's sp, and the frame is named this near its
     * other end. */
    EVALUATION_STACK_SLACK = 64,
    FIXED_PART_MAX = 1024,
};

static bool is_method(struct cp_layout_reader *reader, uint64_t record)
{
    uint64_t jit_info = layout_read(reader, record, MONO_InterpMethod_JitInfo);
    return jit_info && layout_read(reader, jit_info, MONO_JitInfo_IsInterpreted) &&
           layout_read(reader, jit_info, MONO_JitInfo_CodeStart) ==
               layout_read(reader, record, MONO_InterpMethod_Code);
}

struct cp_mono_interpreted cp_mono_interpreted_read(struct cp_layout_reader *reader, uint64_t frame)
{
    struct cp_mono_interpreted found = {
        .address = frame,
        .parent = layout_read(reader, frame, MONO_InterpFrame_Parent),
        .native_stack = layout_has(reader->layout, MONO_InterpFrame_NativeStack)
                            ? layout_read(reader, frame, MONO_InterpFrame_NativeStack)
                            : frame,
    };
    /* A call of native code has no method, and a method has no record until it is translated. */
    uint64_t record = layout_read(reader, frame, MONO_InterpFrame_Method);
    if (!record || !layout_read(reader, record, MONO_InterpMethod_JitInfo))
        return found;
    if (!is_method(reader, record))
        layout_reject(reader, frame);
    found.method = layout_read(reader, record, MONO_InterpMethod_Method);
    found.domain = layout_read(reader, record, MONO_InterpMethod_Domain);
    found.code = layout_read(reader, record, MONO_InterpMethod_Code);
    found.ip = layout_read(reader, frame, MONO_InterpFrame_Ip);

    found.jit_info = layout_read(reader, record, MONO_InterpMethod_JitInfo);
    if (found.ip - found.code > mono_interpreted_units(reader, found.jit_info) * sizeof(uint16_t))
        found.ip = 0;
    return found;
}

cp_status cp_mono_interpreter_capture(struct cp_mono *mono, struct cp_mono_thread *thread)
{
    if (!thread->jit_data || !layout_has(&mono->layout, MONO_InterpContext_FirstFragment))
        return CLRPEEK_OK;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t context = layout_read(&reader, thread->jit_data, MONO_JitTlsData_InterpContext);
    uint64_t fragment =
        context ? layout_read(&reader, context, MONO_InterpContext_FirstFragment) : 0;
    uint64_t last = context ? layout_read(&reader, context, MONO_InterpContext_CurrentFragment) : 0;
    uint64_t size = layout_value(&reader, MONO_SIZEOF_InterpFrame);

    CP_VECTOR(uint64_t) frames = {0};
    bool has_room = true;
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, fragment, CP_FRAME_MAX);
         fragment = fragment == last ? 0
                                     : layout_read(&reader, fragment, MONO_StackFragment_Next)) {
        uint64_t end = layout_read(&reader, fragment, MONO_StackFragment_Position);
        for (uint64_t frame = layout_address(&reader, fragment, MONO_StackFragment_Data);
             frame + size <= end && has_room && layout_ok(&reader); frame += size) {
            layout_read(&reader, frame, MONO_InterpFrame_Parent);
            layout_read(&reader, frame, MONO_InterpFrame_Ip);
            if (frames.count == CP_FRAME_MAX)
                layout_reject(&reader, fragment);
            has_room = cp_vector_push(&frames, frame);
        }
    }
    if (mono_check(mono, &reader, CP_STACK_PARTIAL, "the interpreter's frames") && has_room) {
        thread->interpreter_frames =
            cp_arena_copy(mono->runtime.arena, frames.items, frames.count * sizeof(uint64_t));
        has_room = thread->interpreter_frames != NULL;
        thread->interpreter_frame_count = has_room ? frames.count : 0;
    }
    cp_vector_deinit(&frames);
    return has_room ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static uint64_t find_on_heap(struct cp_layout_reader *reader, const struct cp_mono_thread *thread,
                             struct cp_mono_interpreter_search *search, struct cp_range part)
{
    for (; search->passed < thread->interpreter_frame_count; search->passed++) {
        uint64_t frame =
            thread->interpreter_frames[thread->interpreter_frame_count - 1 - search->passed];
        uint64_t place = layout_read(reader, frame, MONO_InterpFrame_NativeStack);
        if (place >= part.start)
            return place < part.end ? frame : 0;
    }
    return 0;
}

/* The native frame holds a pointer to the frame that it runs, which lies further up the stack. It
 * also holds that frame's evaluation stack, which it allocated last. */
static uint64_t find_on_stack(struct cp_layout_reader fresh, const struct cp_mono_thread *thread,
                              struct cp_range part)
{
    struct cp_range above = {part.end, thread->stack.end};
    for (uint64_t slot = cp_max(part.start, part.end - FIXED_PART_MAX); slot < part.end;
         slot += CP_POINTER_SIZE) {
        struct cp_layout_reader reader = fresh;
        uint64_t frame = layout_pointer(&reader, slot);
        if (!cp_range_contains(above, frame))
            continue;
        uint64_t stack = layout_read(&reader, frame, MONO_InterpFrame_Stack);
        if (stack - part.start > EVALUATION_STACK_SLACK)
            continue;
        uint64_t record = layout_read(&reader, frame, MONO_InterpFrame_Method);
        if (is_method(&reader, record) &&
            stack + layout_read(&reader, record, MONO_InterpMethod_StackSize) <= slot)
            return frame;
    }
    return 0;
}

uint64_t cp_mono_interpreter_find(struct cp_layout_reader *reader,
                                  const struct cp_mono_thread *thread,
                                  struct cp_mono_interpreter_search *search, struct cp_range part)
{
    return layout_has(reader->layout, MONO_InterpFrame_NativeStack)
               ? find_on_heap(reader, thread, search, part)
               : find_on_stack(*reader, thread, part);
}
