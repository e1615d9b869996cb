#include "mono/exceptions.h"

#include "mono/code.h"
#include "mono/frames.h"
#include "mono/lines.h"
#include "mono/names.h"
#include "mono/objects.h"
#include "runtime/objects.h"

enum {
    SEARCHED_FRAMES = 4,
    SEARCHED_BYTES_MAX = 16 * 1024,
};

/* Mono keeps no record of an exception in flight, so it is taken from the frames that throw or
 * catch it. */
struct search {
    struct cp_mono *mono;
    const struct cp_mono_thread *thread;
    /* The latest native frames, of which the last is the outermost. */
    struct cp_range native[SEARCHED_FRAMES];
    bool past_trampoline;
    uint64_t found;
};

static bool is_exception(struct cp_mono *mono, uint64_t object)
{
    return object % CP_POINTER_SIZE == 0 && cp_mono_is_writable(mono, object) &&
           cp_is_instance(cp_object_guess(&mono->runtime, object), CP_TYPE_EXCEPTION) &&
           mono_class_of_object(mono, object);
}

static bool was_thrown_in(struct cp_mono *mono, uint64_t object, const struct cp_mono_code *code)
{
    if (!is_exception(mono, object))
        return false;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t trace = layout_read(&reader, object, MONO_Exception_Trace);
    uint64_t first = layout_address(&reader, trace, MONO_Array_Elements);
    return cp_range_contains(code->range, layout_read(&reader, first, MONO_TraceEntry_Ip));
}

/* An exception that the runtime made itself is only in the variables of its native frames. */
static uint64_t search_native_frames(const struct search *search, const struct cp_mono_code *code)
{
    struct cp_layout_reader reader = mono_reader(search->mono);
    bool is_cut = false;
    for (size_t i = SEARCHED_FRAMES; i-- > 0;) {
        struct cp_range part = search->native[i];
        for (uint64_t slot = part.end; slot > part.start && part.end - slot < SEARCHED_BYTES_MAX;) {
            slot -= CP_POINTER_SIZE;
            uint64_t word = layout_pointer(&reader, slot);
            if (!cp_range_contains(search->thread->stack, word) &&
                was_thrown_in(search->mono, word, code))
                return word;
        }
        is_cut |= cp_range_size(part) > SEARCHED_BYTES_MAX;
    }
    if (is_cut)
        cp_note_gap(search->mono->runtime.notes, CP_LIMIT_REACHED,
                    "the search for the exception of thread %d stopped after %d bytes of a frame",
                    search->thread->os->tid, SEARCHED_BYTES_MAX);
    return 0;
}

static void search_trampoline(struct search *search, const struct cp_mono_frame *frame, uint64_t sp)
{
    struct cp_layout_reader reader = mono_reader(search->mono);
    const char *name = cp_mono_stub_name(search->mono, frame->code, frame->position);
    if (!name || !strstr(name, "throw") || frame->position->interrupted)
        return;
    uint64_t object = layout_read(&reader, sp, MONO_ThrowTrampoline_Exception);
    search->past_trampoline = strstr(name, "corlib") != NULL;
    if (!search->past_trampoline && is_exception(search->mono, object))
        search->found = object;
}

/* Each catch block keeps its exception in a variable of its own, for `throw;`. */
static uint64_t search_catch(struct cp_mono *mono, const struct cp_mono_frame *frame)
{
    uint64_t clause = cp_mono_catch_clause(mono, frame->code, mono_offset_in_code(mono, frame));
    if (!clause)
        return 0;
    struct cp_layout_reader reader = mono_reader(mono);
    int64_t variable = (int32_t)layout_read(&reader, clause, MONO_Clause_Variable);
    uint64_t base = frame->position->registers.value[mono->runtime.source->cpu->fp];
    uint64_t object = layout_pointer(&reader, base + (uint64_t)variable);
    return is_exception(mono, object) ? object : 0;
}

static cp_status search_frame(void *context, const struct cp_mono_frame *frame)
{
    struct search *search = context;
    if (!frame->code)
        return CLRPEEK_OK;
    uint64_t sp = frame->position->registers.value[search->mono->runtime.source->cpu->sp];
    struct cp_range part = {sp, cp_max(sp, frame->caller_sp)};

    if (frame->code->kind == MONO_CODE_NONE) {
        memmove(search->native, search->native + 1, sizeof(search->native) - sizeof(part));
        search->native[SEARCHED_FRAMES - 1] = part;
    } else if (!mono_code_is_method(frame->code)) {
        search_trampoline(search, frame, sp);
    } else {
        if (search->past_trampoline || frame->position->faulted)
            search->found = search_native_frames(search, frame->code);
        if (!search->found && frame->code->clauses && frame->code->clause_count &&
            !frame->is_handler)
            search->found = search_catch(search->mono, frame);
        search->past_trampoline = false;
    }
    return search->found ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

static const char *read_message(struct cp_mono *mono, uint64_t object)
{
    struct cp_datum string = cp_object_at(&mono->runtime, object);
    const char *start = cp_datum_string(string, CP_EXCEPTION_MESSAGE_MAX);
    if (!start || cp_datum_length(string) <= CP_EXCEPTION_MESSAGE_MAX)
        return start;
    return cp_arena_printf(mono->runtime.arena, "%s…", start);
}

static const struct clrpeek_exception *describe(struct cp_mono *mono, uint64_t object,
                                                unsigned depth)
{
    if (!is_exception(mono, object))
        return NULL;
    if (depth == CP_INNER_EXCEPTION_MAX) {
        cp_note_inner_exceptions_cut(&mono->runtime);
        return NULL;
    }
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t message = layout_read(&reader, object, MONO_Exception_Message);
    struct clrpeek_exception record = {
        .object = object,
        .type = cp_mono_class_name(mono, mono_class_of_object(mono, object)),
        .message = read_message(mono, message),
        .inner = describe(mono, layout_read(&reader, object, MONO_Exception_Inner), depth + 1),
    };
    if (message && !record.message)
        layout_reject(&reader, message);
    mono_check(mono, &reader, CP_VALUES_MISSING, "an exception");
    return cp_arena_copy(mono->runtime.arena, &record, sizeof(record));
}

const struct clrpeek_exception *cp_mono_exception_in_flight(struct cp_mono *mono,
                                                            const struct cp_mono_thread *thread)
{
    /* Most threads have never thrown, and are spared a second walk. */
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t last_throw = layout_address(&reader, thread->jit_data, MONO_JitTlsData_ThrowContext);
    bool has_thrown = thread->jit_data && layout_read(&reader, last_throw, MONO_Context_Sp);
    if (!mono_check(mono, &reader, CP_VALUES_MISSING, "a thread's last exception") || !has_thrown)
        return NULL;
    struct search search = {.mono = mono, .thread = thread};
    bool ended = cp_mono_walk(mono, thread->os, search_frame, &search, NULL) == CLRPEEK_CANCELLED;
    return ended ? describe(mono, search.found, 0) : NULL;
}

struct tracer {
    struct cp_mono *mono;
    struct cp_layout_reader reader;
    cp_trace_visitor *visit;
    void *context;
    uint64_t budget;
    uint64_t domain; /* the exception's */
};

/* The length of an array, which may be null, as far as the budget allows. */
static uint64_t length_of(struct tracer *tracer, uint64_t array)
{
    uint64_t length = array ? layout_read(&tracer->reader, array, MONO_Array_Length) : 0;
    if (length > tracer->budget)
        layout_reject(&tracer->reader, array);
    tracer->budget -= cp_min(length, tracer->budget);
    return layout_ok(&tracer->reader) ? length : 0;
}

static uint64_t element_at(struct tracer *tracer, uint64_t array, uint64_t index)
{
    struct cp_layout_reader *reader = &tracer->reader;
    return layout_pointer_at(reader, layout_address(reader, array, MONO_Array_Elements), index);
}

/* A trace has an address in the last unit of a call, or the first of an instruction that faulted.
 */
static bool ends_call(struct cp_mono *mono, uint64_t address)
{
    const struct cp_cpu *cpu = mono->runtime.source->cpu;
    return cpu->follows_call(&mono->runtime.snapshot->memory,
                             cp_align_up(address + 1, cpu->instruction_alignment));
}

/* A StackFrame has the IL offset that Mono found, and still knows the code that it found it for. */
static void settle_captured_line(struct tracer *tracer, uint64_t frame,
                                 struct clrpeek_frame *record)
{
    uint64_t start = layout_read(&tracer->reader, frame, MONO_StackFrame_MethodAddress);
    uint64_t offset = layout_read(&tracer->reader, frame, MONO_StackFrame_NativeOffset);
    const struct cp_mono_code *code;
    if (!record->line || cp_mono_code_find(tracer->mono, start, &code, NULL) ||
        !mono_code_is_method(code))
        return;
    struct cp_mono_il_place place = cp_mono_il_place(tracer->mono, code, (uint32_t)offset);
    if (place.offset == record->il_offset)
        cp_mono_settle_line(tracer->mono, code, place, ends_call(tracer->mono, start + offset),
                            record);
}

/* What ExceptionDispatchInfo saved before it threw again: an array of StackTrace objects. */
static cp_status visit_captured(struct tracer *tracer, uint64_t traces)
{
    struct cp_layout_reader *reader = &tracer->reader;
    cp_status status = CLRPEEK_OK;
    for (uint64_t i = 0, count = length_of(tracer, traces); i < count && !status; i++) {
        uint64_t frames =
            layout_read(reader, element_at(tracer, traces, i), MONO_StackTrace_Frames);
        for (uint64_t j = 0, length = length_of(tracer, frames); j < length && !status; j++) {
            uint64_t frame = element_at(tracer, frames, j);
            uint64_t method = layout_read(reader, frame, MONO_StackFrame_Method);
            if (!method)
                continue;
            struct clrpeek_frame record = cp_blank_frame(CLRPEEK_FRAME_MANAGED, 0);
            record.il_offset = (uint32_t)layout_read(reader, frame, MONO_StackFrame_IlOffset);
            method = layout_read(reader, method, MONO_ReflectionMethod_Method);
            cp_mono_describe_method(tracer->mono, cp_mono_method_get(tracer->mono, method),
                                    &record);
            settle_captured_line(tracer, frame, &record);
            status = tracer->visit(tracer->context, &record);
        }
    }
    return status;
}

/* Each address lies inside the instruction that called or threw. */
static cp_status visit_entry(struct tracer *tracer, uint64_t entry)
{
    struct cp_mono *mono = tracer->mono;
    struct clrpeek_frame record = cp_blank_frame(
        CLRPEEK_FRAME_MANAGED, layout_read(&tracer->reader, entry, MONO_TraceEntry_Ip));
    record.flags = CLRPEEK_FRAME_INTERRUPTED;
    struct cp_layout_reader optional = tracer->reader;
    uint64_t jit_info = layout_read(&optional, entry, MONO_TraceEntry_JitInfo);
    const struct cp_mono_code *code;
    if (!cp_mono_code_find(mono, record.pc, &code, NULL) && mono_code_is_method(code)) {
        cp_mono_describe_code(mono, code, 0, ends_call(mono, record.pc), &record);
    } else if (layout_read(&optional, jit_info, MONO_JitInfo_IsInterpreted)) {
        struct cp_mono_interpreted frame = {
            .method = layout_read(&optional, jit_info, MONO_JitInfo_Owner),
            .domain = tracer->domain,
            .code = layout_read(&optional, jit_info, MONO_JitInfo_CodeStart),
            .ip = record.pc,
            .jit_info = jit_info,
        };
        record.kind = CLRPEEK_FRAME_INTERPRETED;
        cp_mono_describe_interpreted(mono, &frame, 0, &record);
    }
    return layout_ok(&tracer->reader) ? tracer->visit(tracer->context, &record) : CLRPEEK_OK;
}

cp_status cp_mono_exception_trace(struct cp_runtime *runtime, uint64_t exception,
                                  cp_trace_visitor *visit, void *context,
                                  struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    struct tracer tracer = {mono, mono_reader(mono), visit, context, .budget = CP_FRAME_MAX};
    struct cp_layout_reader *reader = &tracer.reader;
    uint64_t vtable = layout_read(reader, exception, MONO_Object_VTable) & ~(uint64_t)CP_MONO_TAGS;
    tracer.domain = layout_read(reader, vtable, MONO_VTable_Domain);
    cp_status status =
        visit_captured(&tracer, layout_read(reader, exception, MONO_Exception_CapturedTraces));

    uint64_t trace = layout_read(reader, exception, MONO_Exception_Trace);
    uint64_t size = length_of(&tracer, trace) * CP_POINTER_SIZE;
    uint64_t step = layout_value(reader, MONO_SIZEOF_TraceEntry);
    for (uint64_t offset = 0; offset + step <= size && !status && layout_ok(reader); offset += step)
        status = visit_entry(&tracer, layout_address(reader, trace, MONO_Array_Elements) + offset);
    return status ? status : layout_check(reader, "an exception's stack trace", error);
}
