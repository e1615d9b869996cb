#include "coreclr/stack_roots/records.h"

#include "coreclr/gcinfo.h"
#include "coreclr/methods.h"
#include "coreclr/modules.h"
#include "coreclr/stack_roots/arguments.h"
#include "coreclr/stack_roots/loaders.h"
#include "coreclr/stack_roots/structs.h"
#include "coreclr/values/lookup.h"

enum {
    PROTECTED_MAX = 1024 * 1024, /* in one record, or records in one chain */
    RETURN_REGISTERS = 2,
    RETURN_KIND_BITS = 2,
    RETURN_KIND_MASK = 3,
    HELPER_ARGUMENTS = 2,
};

static void report_run(struct cp_clr_scan *scan, struct cp_layout_reader *reader, uint64_t first,
                       uint64_t count, uint32_t flags)
{
    if (count > PROTECTED_MAX)
        layout_reject(reader, first);
    for (uint64_t i = 0; i < count && layout_ok(reader); i++)
        cp_clr_report_slot(scan, first + i * CP_POINTER_SIZE, flags);
}

static void report_variables(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                             uint64_t frame, uint64_t count)
{
    uint64_t pointers = layout_address(reader, frame, CLR_HelperMethodFrame_Protected);
    for (uint64_t i = 0; i < count; i++)
        report_run(scan, reader, layout_pointer_at(reader, pointers, i), 1, 0);
}

static void report_structs(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                           uint64_t frame)
{
    uint64_t info = layout_read(reader, frame, CLR_ProtectValueClassFrame_First);
    for (unsigned seen = 0; info && layout_ok(reader); seen++) {
        if (seen == UINT16_MAX)
            layout_reject(reader, info);
        cp_clr_report_struct(scan, layout_read(reader, info, CLR_ValueClassInfo_MethodTable),
                             layout_read(reader, info, CLR_ValueClassInfo_Data));
        info = layout_read(reader, info, CLR_ValueClassInfo_Next);
    }
}

static void report_returned(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                            uint64_t frame)
{
    if (!clr_has(scan->clr, CLR_Thread_HijackReturnKind))
        return;
    uint64_t kinds = layout_read(reader, scan->thread->address, CLR_Thread_HijackReturnKind);
    uint64_t slot =
        layout_address(reader, layout_read(reader, frame, CLR_HijackFrame_HijackArgsPtr),
                       CLR_HijackArgs_ReturnRegisters);
    for (unsigned i = 0; i < RETURN_REGISTERS; i++, slot += CP_POINTER_SIZE) {
        uint64_t kind = kinds >> (i * RETURN_KIND_BITS) & RETURN_KIND_MASK;
        if (kind == CP_GCINFO_RETURN_OBJECT || kind == CP_GCINFO_RETURN_INTERIOR)
            report_run(scan, reader, slot, 1,
                       kind == CP_GCINFO_RETURN_INTERIOR ? CLRPEEK_ROOT_INTERIOR : 0);
    }
}

/* Sets the method that introduces or overrides a virtual slot, and the type that declares it. */
static void find_virtual(struct cp_clr *clr, struct cp_layout_reader *reader, uint64_t slot,
                         struct cp_clr_call *call)
{
    struct cp_clr_type *type;
    for (unsigned depth = 0; depth < CP_ANCESTOR_MAX; depth++, call->type = type->parent) {
        if (cp_clr_type_get(clr, call->type, &type, NULL) != CLRPEEK_OK)
            break;
        const struct cp_metadata *metadata = cp_clr_module_get(clr, type->module)->metadata;
        struct cp_rows rows =
            metadata ? cp_metadata_type_methods(metadata, type->token) : (struct cp_rows){0};
        for (uint32_t i = 0; i < rows.count && layout_ok(reader); i++) {
            uint32_t row = cp_token_row(cp_rows_token(&rows, i));
            call->method = cp_clr_lookup(reader, type->module, CLR_Module_MethodDefToDescMap, row);
            if (call->method && layout_read(reader, call->method, CLR_MethodDesc_Slot) == slot)
                return;
        }
        call->method = cp_clr_async_variant_in_slot(reader, type, slot);
        if (call->method)
            return;
    }
    layout_reject(reader, call->type);
}

static void report_dispatch(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                            uint64_t frame, struct cp_clr_call *call)
{
    uint64_t cell = layout_read(reader, frame, CLR_StubDispatchFrame_Indirection);
    if (cp_clr_report_by_import(scan, call->block, cell))
        return;
    call->is_unresolved = true;
    uint64_t type = layout_read(reader, frame, CLR_StubDispatchFrame_RepresentativeMethodTable);
    if (!call->method && type) {
        call->type = type;
        find_virtual(scan->clr, reader,
                     layout_read(reader, frame, CLR_StubDispatchFrame_RepresentativeSlot), call);
    }
    if (call->method && layout_ok(reader))
        cp_clr_report_by_signature(scan, call);
}

static void report_call(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                        const struct cp_clr_transition *transition)
{
    uint64_t frame = transition->address;
    struct cp_clr_call call = {
        .block = layout_read(reader, frame, CLR_FramedMethodFrame_TransitionBlockPtr),
        .method = layout_read(reader, frame, CLR_FramedMethodFrame_MethodDescPtr),
    };
    switch (transition->kind->identifier) {
    case CLR_StubDispatchFrameIdentifier:
        report_dispatch(scan, reader, frame, &call);
        break;
    case CLR_ExternalMethodFrameIdentifier: {
        uint64_t cell = layout_read(reader, frame, CLR_ExternalMethodFrame_Indirection);
        if (cell && !cp_clr_report_by_import(scan, call.block, cell))
            layout_reject(reader, cell);
        break;
    }
    case CLR_DynamicHelperFrameIdentifier: {
        uint64_t objects = layout_read(reader, frame, CLR_DynamicHelperFrame_ObjectArguments);
        uint64_t first = layout_address(reader, call.block, CLR_TransitionBlock_ArgumentRegisters);
        for (uint64_t i = 0; i < HELPER_ARGUMENTS; i++)
            report_run(scan, reader, first + i * CP_POINTER_SIZE, objects >> i & 1, 0);
        break;
    }
    case CLR_PInvokeCalliFrameIdentifier:
        /* Its arguments are on their way to native code, once a stub has been made for them. */
        cp_clr_guess_argument_registers(scan, call.block);
        break;
    default:
        cp_clr_report_by_signature(scan, &call);
    }
}

void cp_clr_report_transition(struct cp_clr_scan *scan, const struct cp_clr_transition *transition)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t frame = transition->address;
    switch (transition->kind->identifier) {
    case CLR_HelperMethodFrame_1OBJIdentifier:
        report_variables(scan, &reader, frame, 1);
        break;
    case CLR_HelperMethodFrame_2OBJIdentifier:
        report_variables(scan, &reader, frame, 2);
        break;
    case CLR_HelperMethodFrame_3OBJIdentifier:
        report_variables(scan, &reader, frame, 3);
        break;
    case CLR_HelperMethodFrame_PROTECTOBJIdentifier:
        report_run(scan, &reader,
                   layout_pointer(&reader,
                                  layout_address(&reader, frame, CLR_HelperMethodFrame_Protected)),
                   layout_read(&reader, frame, CLR_HelperMethodFrame_ProtectedCount), 0);
        break;
    case CLR_ProtectValueClassFrameIdentifier:
        report_structs(scan, &reader, frame);
        break;
    case CLR_HijackFrameIdentifier:
        report_returned(scan, &reader, frame);
        break;
    default:
        if (transition->kind->state == CLR_STATE_TRANSITION_BLOCK)
            report_call(scan, &reader, transition);
    }
    cp_clr_scan_check(scan, &reader, "a transition frame");
}

/* A Boolean up to .NET 10, and then the collector's GC_CALL flags, whose first means the same. */
static uint32_t root_flags_of(uint64_t flags)
{
    enum {
        INTERIOR = 1,
        PINNED = 2
    };
    return (flags & INTERIOR ? CLRPEEK_ROOT_INTERIOR : 0) |
           (flags & PINNED ? CLRPEEK_ROOT_PINNED : 0);
}

static const char IN_FLIGHT[] = "an exception in flight";

static bool is_tracked_exception(struct cp_layout_reader *reader, const cp_clr_trackers *trackers,
                                 uint64_t slot)
{
    CP_FOR_EACH(tracker, trackers) {
        if (tracker->is_on_stack &&
            slot == layout_address(reader, tracker->address, CLR_ExceptionInfo_Exception))
            return true;
    }
    return false;
}

/* Where no handle holds a tracker's exception, the collector visits the tracker's own slot, even if
 * a GCFrame covers that too. */
static void report_thrown_objects(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                                  const cp_clr_trackers *trackers)
{
    if (layout_value(reader, CLR_ThrownObjectIsHandle))
        return;
    scan->origin.name = IN_FLIGHT;
    scan->origin.frame_kinds = CLRPEEK_ROOT_IN_EXCEPTION_TRACKER;
    CP_FOR_EACH(tracker, trackers) {
        uint64_t slot = layout_address(reader, tracker->address, CLR_ExceptionInfo_ThrownObject);
        report_run(scan, reader, slot, 1, 0);
    }
}

void cp_clr_report_gc_frames(struct cp_clr_scan *scan, const cp_clr_trackers *trackers)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t frame = layout_read(&reader, scan->thread->address, CLR_Thread_GCFrame);
    struct cp_list_guard guard = {0};
    while (frame != UINT64_MAX && layout_list_continues(&reader, &guard, frame, PROTECTED_MAX)) {
        uint64_t first = layout_read(&reader, frame, CLR_GCFrame_References);
        bool is_exception = is_tracked_exception(&reader, trackers, first);
        scan->origin.name = is_exception ? IN_FLIGHT : "a variable of the runtime";
        scan->origin.frame_kinds =
            is_exception ? CLRPEEK_ROOT_IN_EXCEPTION_TRACKER : CLRPEEK_ROOT_IN_GC_FRAME;
        report_run(scan, &reader, first, layout_read(&reader, frame, CLR_GCFrame_Count),
                   root_flags_of(layout_read(&reader, frame, CLR_GCFrame_MayBeInterior)));
        frame = layout_read(&reader, frame, CLR_GCFrame_Next);
    }
    report_thrown_objects(scan, &reader, trackers);
    cp_clr_scan_check(scan, &reader, "the runtime's variables");
}
