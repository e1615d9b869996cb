#include "coreclr/transitions.h"

#include "coreclr/methods.h"
#include "coreclr/stubs.h"

static const uint64_t END_OF_CHAIN = UINT64_MAX;

#define KIND(name, state)                                                                          \
    {                                                                                              \
#name, CLR_##name##Identifier, CLR_STATE_##state                                           \
    }
static const struct cp_clr_transition_kind kinds[] = {
    KIND(InlinedCallFrame, INLINED_CALL),
    KIND(HelperMethodFrame, HELPER),
    KIND(HelperMethodFrame_1OBJ, HELPER),
    KIND(HelperMethodFrame_2OBJ, HELPER),
    KIND(HelperMethodFrame_3OBJ, HELPER),
    KIND(HelperMethodFrame_PROTECTOBJ, HELPER),
    KIND(PrestubMethodFrame, TRANSITION_BLOCK),
    KIND(StubDispatchFrame, TRANSITION_BLOCK),
    KIND(ExternalMethodFrame, TRANSITION_BLOCK),
    KIND(DynamicHelperFrame, TRANSITION_BLOCK),
    KIND(CallCountingHelperFrame, TRANSITION_BLOCK),
    KIND(PInvokeCalliFrame, TRANSITION_BLOCK),
    KIND(MulticastFrame, TRANSITION_BLOCK),
    KIND(FaultingExceptionFrame, FAULT_CONTEXT),
    KIND(SoftwareExceptionFrame, THROW_CONTEXT),
    KIND(ResumableFrame, CONTEXT_POINTER),
    KIND(RedirectedThreadFrame, CONTEXT_POINTER),
    KIND(HijackFrame, HIJACK_ARGUMENTS),
    KIND(ProtectByRefsFrame, NONE),
    KIND(ProtectValueClassFrame, NONE),
    KIND(ExceptionFilterFrame, NONE),
    KIND(FuncEvalFrame, NONE),
    KIND(DebuggerClassInitMarkFrame, NONE),
    KIND(DebuggerExitFrame, NONE),
    KIND(DebuggerU2MCatchHandlerFrame, NONE),
};

static const struct cp_clr_transition_kind *find_kind(const struct cp_clr *clr, uint64_t identifier)
{
    for (size_t i = 0; i < CP_COUNT_OF(kinds); i++) {
        if (identifier && clr->layout.value[kinds[i].identifier] == identifier)
            return &kinds[i];
    }
    return NULL;
}

cp_status cp_clr_transitions_read(struct cp_clr *clr, const struct cp_clr_thread *thread,
                                  struct cp_clr_transitions *chain, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    for (uint64_t address = thread->first_transition; address != END_OF_CHAIN;) {
        struct cp_clr_transition transition = {
            address, find_kind(clr, layout_read(&reader, address, CLR_Frame_Identifier))};
        /* A cycle comes back to the frame at half the length. */
        bool repeats = chain->count && chain->items[chain->count / 2].address == address;
        if (!transition.kind || repeats || chain->count == CP_FRAME_MAX)
            layout_reject(&reader, address);
        address = layout_read(&reader, address, CLR_Frame_Next);
        if (!layout_ok(&reader))
            break;
        if (!cp_vector_push(chain, transition))
            return cp_fail_no_memory(error);
    }
    return layout_check(&reader, "the runtime's chain of frames", error);
}

struct loader {
    struct cp_layout_reader reader;
    const struct cp_cpu *cpu;
    const struct cp_clr_stubs *stubs;
    struct cp_registers *registers;
};

static struct loader loader_into(const struct cp_clr *clr, struct cp_registers *registers)
{
    return (struct loader){clr_reader(clr), clr->runtime.source->cpu, clr_stubs(clr), registers};
}

static void load(struct loader *loader, unsigned number, uint64_t structure, enum cp_clr_item field)
{
    cp_register_load(loader->registers, number, &loader->reader.bytes,
                     layout_address(&loader->reader, structure, field));
}

static void load_in_order(struct loader *loader, struct cp_clr_register_list list,
                          uint64_t structure, enum cp_clr_item field)
{
    for (uint64_t i = 0; i < list.count; i++)
        load(loader, list.numbers[i], structure + i * CP_POINTER_SIZE, field);
}

static void load_context(struct loader *loader, uint64_t context)
{
    for (uint64_t i = 0; i < loader->cpu->encoding_count; i++)
        load(loader, loader->cpu->from_encoding[i], context + i * CP_POINTER_SIZE,
             CLR_Context_GeneralRegisters);
    load(loader, loader->cpu->pc, context, CLR_Context_ProgramCounter);
}

/* A collection updates a register where a callee saved it, and not the context's copy. */
static void follow_places(struct loader *loader, uint64_t places)
{
    unsigned first = loader->stubs->first_place;
    for (uint64_t i = first; i < loader->cpu->encoding_count; i++) {
        unsigned number = loader->cpu->from_encoding[i];
        bool survives = loader->cpu->callee_saved & CP_REGISTER_BIT(number);
        uint64_t place = survives ? layout_pointer_at(&loader->reader, places, i - first) : 0;
        if (place && number != loader->cpu->sp)
            cp_register_load(loader->registers, number, &loader->reader.bytes, place);
    }
}

static void load_transition_block(struct loader *loader, uint64_t block)
{
    load_in_order(loader, loader->stubs->callee_saved, block,
                  CLR_TransitionBlock_CalleeSavedRegisters);
    load(loader, loader->cpu->pc, block, CLR_TransitionBlock_ReturnAddress);
    cp_register_set(loader->registers, loader->cpu->sp,
                    block + layout_value(&loader->reader, CLR_SIZEOF_TransitionBlock), 0);
}

static void load_hijack_arguments(struct loader *loader, uint64_t block)
{
    struct cp_layout_reader *reader = &loader->reader;
    struct cp_clr_register_list returned = loader->stubs->returned;
    returned.count = cp_min(returned.count, layout_value(reader, CLR_HijackReturnRegisterCount));
    load_in_order(loader, returned, block, CLR_HijackArgs_ReturnRegisters);
    load_in_order(loader, loader->stubs->callee_saved, block, CLR_HijackArgs_CalleeSavedRegisters);
    load(loader, loader->cpu->pc, block, CLR_HijackArgs_ReturnAddress);
    uint64_t size = cp_align_up(layout_value(reader, CLR_SIZEOF_HijackArgs),
                                layout_value(reader, CLR_HijackArgsAlignment));
    cp_register_set(loader->registers, loader->cpu->sp, block + size, 0);
}

bool cp_clr_context_registers(struct cp_clr *clr, uint64_t context, struct cp_registers *registers)
{
    struct loader loader = loader_into(clr, registers);
    *registers = (struct cp_registers){0};
    load_context(&loader, context);
    return layout_ok(&loader.reader);
}

bool cp_clr_pushed_registers(struct cp_clr *clr, struct cp_registers *caller)
{
    struct loader loader = loader_into(clr, caller);
    uint64_t size = layout_value(&loader.reader, CLR_SIZEOF_TransitionBlock);
    load_in_order(&loader, loader.stubs->callee_saved, caller->value[loader.cpu->sp] - size,
                  CLR_TransitionBlock_CalleeSavedRegisters);
    return layout_ok(&loader.reader);
}

bool cp_clr_transition_registers(struct cp_clr *clr, const struct cp_clr_transition *transition,
                                 struct cp_registers *registers)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct loader loader = loader_into(clr, registers);
    struct cp_layout_reader *reader = &loader.reader;
    uint64_t frame = transition->address;
    registers->known = 0;

    switch (transition->kind->state) {
    case CLR_STATE_NONE:
        return false;
    case CLR_STATE_INLINED_CALL:
        load(&loader, cpu->pc, frame, CLR_InlinedCallFrame_CallerReturnAddress);
        load(&loader, cpu->sp, frame, CLR_InlinedCallFrame_CallSiteSP);
        load(&loader, cpu->fp, frame, CLR_InlinedCallFrame_CalleeSavedFP);
        break;
    case CLR_STATE_TRANSITION_BLOCK:
        load_transition_block(&loader,
                              layout_read(reader, frame, CLR_FramedMethodFrame_TransitionBlockPtr));
        break;
    case CLR_STATE_FAULT_CONTEXT:
        load_context(&loader,
                     layout_address(reader, frame, CLR_FaultingExceptionFrame_TargetContext));
        break;
    case CLR_STATE_THROW_CONTEXT:
        load_context(&loader,
                     layout_address(reader, frame, CLR_SoftwareExceptionFrame_TargetContext));
        follow_places(&loader,
                      layout_address(reader, frame, CLR_SoftwareExceptionFrame_RegisterPlaces));
        break;
    case CLR_STATE_CONTEXT_POINTER:
        load_context(&loader, layout_read(reader, frame, CLR_ResumableFrame_TargetContextPtr));
        break;
    case CLR_STATE_HIJACK_ARGUMENTS:
        load_hijack_arguments(&loader, layout_read(reader, frame, CLR_HijackFrame_HijackArgsPtr));
        break;
    case CLR_STATE_HELPER:
        load_in_order(&loader, loader.stubs->captured, frame,
                      CLR_HelperMethodFrame_CapturedCalleeSavedRegisters);
        load(&loader, cpu->pc, frame, CLR_HelperMethodFrame_CapturedProgramCounter);
        load(&loader, cpu->sp, frame, CLR_HelperMethodFrame_CapturedStackPointer);
        break;
    }
    registers->value[cpu->pc] = cp_source_strip(clr->runtime.source, registers->value[cpu->pc]);
    return layout_ok(reader) && registers->value[cpu->pc] != 0;
}

/* The datum may also be a tagged function pointer, a marker, or left over from an earlier call. */
static uint64_t inlined_call_target(struct cp_clr *clr, uint64_t datum)
{
    struct cp_clr_method *method;
    if (!datum || datum % CP_POINTER_SIZE || cp_clr_method_get(clr, datum, &method, NULL))
        return 0;
    return method->kind == CLR_METHOD_PINVOKE ? datum : 0;
}

uint64_t cp_clr_transition_method(struct cp_clr *clr, const struct cp_clr_transition *transition)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t frame = transition->address;
    switch (transition->kind->state) {
    case CLR_STATE_INLINED_CALL:
        return inlined_call_target(clr, layout_read(&reader, frame, CLR_InlinedCallFrame_Datum));
    case CLR_STATE_TRANSITION_BLOCK:
        return layout_read(&reader, frame, CLR_FramedMethodFrame_MethodDescPtr);
    case CLR_STATE_HELPER:
        return cp_clr_method_of_fcall(
            clr, layout_read(&reader, frame, CLR_HelperMethodFrame_FCallEntry));
    default:
        return 0;
    }
}
