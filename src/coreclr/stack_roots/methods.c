#include "coreclr/stack_roots/methods.h"

#include "coreclr/frame_slots.h"
#include "coreclr/stack_roots/loaders.h"

struct slot_reporter {
    struct cp_clr_scan *scan;
    const struct cp_registers *registers;
};

static void report_live_slot(void *context, const struct cp_gcinfo_slot *slot)
{
    const struct slot_reporter *reporter = context;
    struct cp_clr_scan *scan = reporter->scan;
    uint32_t flags =
        (slot->interior ? CLRPEEK_ROOT_INTERIOR : 0) | (slot->pinned ? CLRPEEK_ROOT_PINNED : 0);
    if (slot->base != CP_GCINFO_IN_REGISTER) {
        cp_clr_report_slot(scan, slot->address, flags);
        return;
    }
    bool is_valid = slot->register_number < scan->cpu->encoding_count;
    cp_clr_report_register(
        scan, reporter->registers,
        is_valid ? scan->cpu->from_encoding[slot->register_number] : CP_REGISTER_MAX, flags);
}

static unsigned flags_of_stop(enum cp_clr_stop stop, enum cp_gcinfo_version version)
{
    switch (stop) {
    case CLR_STOP_THREW:
        return CP_GCINFO_ABORTED | (version > CP_GCINFO_V2 ? CP_GCINFO_AT_INSTRUCTION : 0);
    case CLR_STOP_FAULTED:
        return CP_GCINFO_ABORTED | CP_GCINFO_AT_INSTRUCTION;
    case CLR_STOP_SUSPENDED:
    case CLR_STOP_ANYWHERE:
        return CP_GCINFO_ACTIVE;
    default:
        return 0;
    }
}

/* Whether the GC information holds at this place. The runtime stops a thread only where it does. */
static bool is_described(const struct cp_gcinfo *info, enum cp_clr_stop stop, uint32_t offset)
{
    if (stop == CLR_STOP_IN_HELPER)
        return cp_gcinfo_is_safepoint(info, offset);
    return stop != CLR_STOP_ANYWHERE || cp_gcinfo_is_interruptible(info, offset) ||
           (info->version >= CP_GCINFO_V4 && cp_gcinfo_is_safepoint(info, offset));
}

static void report_generic_context(struct cp_clr_scan *scan, const struct cp_clr_gcinfo *info,
                                   const struct cp_gcinfo_frame *place)
{
    uint64_t slot = cp_clr_generic_context_slot(info, place);
    enum cp_gcinfo_context kind = info->decoded.header.context;
    struct cp_layout_reader reader = clr_reader(scan->clr);
    if (slot && kind == CP_GCINFO_CONTEXT_METHOD_DESC)
        cp_clr_report_method_loader(scan, layout_pointer(&reader, slot));
    if (slot && kind == CP_GCINFO_CONTEXT_METHOD_TABLE)
        cp_clr_report_type_loader(scan, layout_pointer(&reader, slot));
}

static void adjust_for_duty(const struct cp_clr_method_frame *frame, const struct cp_gcinfo *info,
                            struct cp_gcinfo_frame *place)
{
    const struct cp_clr_tracker *tracker = frame->tracker;
    if (frame->duty == CLR_REPORT_AS_PARENT)
        place->flags |= CP_GCINFO_PARENT_OF_FUNCLET;
    if (frame->duty == CLR_REPORT_AT_CATCH && info->header.reports_only_leaf &&
        cp_gcinfo_first_interruptible(info, tracker->catch_start, tracker->catch_end,
                                      &place->offset))
        place->flags |= CP_GCINFO_AT_INSTRUCTION;
}

/* The exception may have gone on since, so that the handler was of another method than this frame,
 * with other GC information; see GcStackCrawlCallBack in vm/gcenv.ee.common.cpp of .NET 9. */
static cp_status report_saved_funclet(struct cp_clr_scan *scan,
                                      const struct cp_clr_method_frame *frame,
                                      struct clrpeek_error *error)
{
    const struct cp_clr_tracker *tracker = frame->tracker;
    const struct cp_clr_code *code;
    cp_status status = cp_clr_code_find(scan->clr, tracker->saved_pc, &code, error);
    if (status || !clr_code_is_method(code))
        return status
                   ?: cp_fail(error, CLRPEEK_CORRUPT, "an exception's last handler is no method");
    CP_CLEANUP(cp_clr_gcinfo_close) struct cp_clr_gcinfo info = {0};
    if ((status = cp_clr_gcinfo_open(scan->clr, code, &info, error)))
        return status;

    struct cp_registers registers = frame->registers;
    registers.value[scan->cpu->pc] = tracker->saved_pc;
    struct cp_gcinfo_frame place = cp_clr_gcinfo_frame(&info, &registers, frame->caller_sp);
    place.bases[CP_GCINFO_FRAME_REGISTER] = tracker->saved_fp;
    place.flags = CP_GCINFO_FRAME_REGISTER_SLOTS_ONLY |
                  (tracker->saved_was_active ? CP_GCINFO_ACTIVE : 0) |
                  (tracker->saved_was_aborted ? CP_GCINFO_ABORTED : 0);
    enum cp_gcinfo_coverage coverage;
    struct slot_reporter reporter = {scan, &registers};
    return cp_clr_live_slots(&info, &place, report_live_slot, &reporter, &coverage, error);
}

/* CLRPEEK_NOT_FOUND if the information says nothing of where the frame is. */
static cp_status report_exactly(struct cp_clr_scan *scan, const struct cp_clr_method_frame *frame,
                                struct clrpeek_error *error)
{
    CP_CLEANUP(cp_clr_gcinfo_close) struct cp_clr_gcinfo info = {0};
    cp_status status = cp_clr_gcinfo_open(scan->clr, frame->code, &info, error);
    if (status)
        return status;
    const struct cp_gcinfo_frame own =
        cp_clr_gcinfo_frame(&info, &frame->registers, frame->caller_sp);
    if (!is_described(&info.decoded, frame->stop, own.offset))
        return CLRPEEK_NOT_FOUND;

    struct cp_gcinfo_frame place = own;
    place.flags = flags_of_stop(frame->stop, info.decoded.version) |
                  (frame->is_filter ? CP_GCINFO_NO_UNTRACKED : 0);
    adjust_for_duty(frame, &info.decoded, &place);
    enum cp_gcinfo_coverage coverage;
    struct slot_reporter reporter = {scan, &frame->registers};
    status = frame->duty == CLR_REPORT_SAVED_FUNCLET
                 ? report_saved_funclet(scan, frame, error)
                 : cp_clr_live_slots(&info, &place, report_live_slot, &reporter, &coverage, error);
    if (status)
        return status;

    uint64_t sp = own.bases[CP_GCINFO_SP];
    if (frame->callee_was_guessed)
        cp_clr_guess_slots(scan,
                           (struct cp_range){sp, sp + info.decoded.header.outgoing_area_size});
    report_generic_context(scan, &info, &own);
    return CLRPEEK_OK;
}

/* A funclet's variables lie in its parent's frame, which then reports them as well. */
static void guess(struct cp_clr_scan *scan, const struct cp_clr_method_frame *frame)
{
    uint64_t sp = frame->registers.value[scan->cpu->sp];
    cp_clr_guess_registers(scan, &frame->registers);
    cp_clr_guess_slots(scan, (struct cp_range){sp, frame->caller_sp});
}

bool cp_clr_report_method(struct cp_clr_scan *scan, const struct cp_clr_method_frame *frame)
{
    if (frame->duty == CLR_REPORT_NOTHING)
        return true;
    struct clrpeek_error error;
    cp_status status = CLRPEEK_OK;
    if (frame->duty == CLR_REPORT_GUESS)
        status = CLRPEEK_NOT_FOUND;
    else if (frame->duty != CLR_REPORT_CODE_ONLY)
        status = report_exactly(scan, frame, &error);
    if (status && status != CLRPEEK_NOT_FOUND)
        cp_clr_scan_gap(scan, &error);
    if (status)
        guess(scan, frame);
    cp_clr_report_method_loader(scan, frame->code->method);
    return !status;
}
