#include "coreclr/frame_slots.h"

#include "arch/cpu_choice.h"
#include "coreclr/runtime_functions.h"

enum {
    FIRST_WINDOW = 512,
    GROWTH = 8,
    WINDOW_MAX = 16 * 1024 * 1024,
};

static struct cp_unwind_function main_function(struct cp_layout_reader *reader,
                                               const struct cp_clr_code *code)
{
    struct cp_clr_function_table table = {
        .entries = code->kind == CLR_CODE_JIT
                       ? layout_address(reader, code->header, CLR_RealCodeHeader_UnwindInfos)
                       : layout_read(reader, code->header, CLR_ReadyToRunInfo_RuntimeFunctions),
        .base = code->base,
    };
    return cp_clr_function_at(reader, &table, code->first_function);
}

static uint64_t find_blob(struct cp_clr *clr, struct cp_layout_reader *reader,
                          const struct cp_clr_code *code)
{
    layout_require(reader, CLR_CONTRACT_GCInfo);
    if (code->kind == CLR_CODE_JIT)
        return layout_read(reader, code->header, CLR_RealCodeHeader_GCInfo);
    return clr->runtime.source->cpu->unwind_info_end(&reader->bytes,
                                                     main_function(reader, code).unwind_info);
}

static cp_status widen(struct cp_clr_gcinfo *info, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_TRUNCATED;
    while (status == CLRPEEK_TRUNCATED) {
        if (info->size >= WINDOW_MAX)
            return cp_fail(error, CLRPEEK_CORRUPT, "the GC information at 0x%" PRIx64 " has no end",
                           info->address);
        info->size = info->size ? info->size * GROWTH : FIRST_WINDOW;
        free(info->window);
        info->window = malloc(info->size);
        if (!info->window)
            return cp_fail_no_memory(error);

        struct cp_layout_reader reader = clr_reader(info->clr);
        struct cp_span bytes = cp_read_some(&reader.bytes, info->address, info->window, info->size);
        enum cp_gcinfo_version version = layout_value(&reader, CLR_GCInfoVersion);
        status = layout_check(&reader, "a method's GC information", error);
        if (status)
            return status;
        if (bytes.size < info->size)
            info->size = WINDOW_MAX;
        status = cp_gcinfo_open(cp_cpu_gcinfo(info->clr->runtime.source->cpu), version, bytes,
                                &info->decoded, error);
    }
    return status;
}

cp_status cp_clr_gcinfo_open(struct cp_clr *clr, const struct cp_clr_code *code,
                             struct cp_clr_gcinfo *info, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    *info =
        (struct cp_clr_gcinfo){.clr = clr, .code = code, .address = find_blob(clr, &reader, code)};
    if (code->is_cold)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "a frame is in the cold part of a split method");
    cp_status status = layout_check(&reader, "a method's GC information", error);
    return status ? status : widen(info, error);
}

void cp_clr_gcinfo_close(struct cp_clr_gcinfo *info)
{
    free(info->window);
    info->window = NULL;
}

struct cp_gcinfo_frame cp_clr_gcinfo_frame(const struct cp_clr_gcinfo *info,
                                           const struct cp_registers *registers, uint64_t caller_sp)
{
    const struct cp_cpu *cpu = info->clr->runtime.source->cpu;
    const struct cp_gcinfo_header *header = &info->decoded.header;
    unsigned base = header->has_frame_register && header->frame_register < cpu->encoding_count
                        ? cpu->from_encoding[header->frame_register]
                        : cpu->sp;
    return (struct cp_gcinfo_frame){
        .offset = (uint32_t)(registers->value[cpu->pc] - info->code->start),
        .bases = {[CP_GCINFO_CALLER_SP] = caller_sp,
                  [CP_GCINFO_SP] = registers->value[cpu->sp],
                  [CP_GCINFO_FRAME_REGISTER] = registers->value[base]},
    };
}

cp_status cp_clr_live_slots(struct cp_clr_gcinfo *info, const struct cp_gcinfo_frame *frame,
                            cp_gcinfo_visitor *visit, void *context,
                            enum cp_gcinfo_coverage *coverage, struct clrpeek_error *error)
{
    for (;;) {
        cp_status status =
            cp_gcinfo_live_slots(&info->decoded, frame, visit, context, coverage, error);
        if (status != CLRPEEK_TRUNCATED)
            return status;
        status = widen(info, error);
        if (status)
            return status;
    }
}

/* A funclet notes in its PSPSym an sp of its parent: the caller's, or else the parent's own, from
 * which that frame can be unwound. See GetExactGenericsToken in vm/eetwain.cpp of .NET 9. */
static uint64_t parents_caller_sp(const struct cp_clr_gcinfo *info,
                                  const struct cp_gcinfo_frame *funclet)
{
    const struct cp_cpu *cpu = info->clr->runtime.source->cpu;
    struct cp_layout_reader reader = clr_reader(info->clr);
    if (!info->decoded.header.has_psp_sym)
        return 0;
    bool is_callers = cp_cpu_gcinfo(cpu)->psp_sym_is_callers_sp;
    uint64_t base = funclet->bases[is_callers ? CP_GCINFO_CALLER_SP : CP_GCINFO_SP];
    uint64_t noted = layout_pointer(&reader, base + (uint64_t)info->decoded.header.psp_sym_offset);
    if (is_callers)
        return noted;

    struct cp_unwind_function parent = main_function(&reader, info->code);
    struct cp_registers registers = {0};
    cp_register_set(&registers, cpu->pc, parent.code.end, 0);
    cp_register_set(&registers, cpu->sp, noted, 0);
    cp_register_set(&registers, cpu->fp, funclet->bases[CP_GCINFO_FRAME_REGISTER], 0);
    cpu->unwind_by_codes(&reader.bytes, &parent, false, &registers);
    return layout_ok(&reader) ? registers.value[cpu->sp] : 0;
}

uint64_t cp_clr_generic_context_slot(const struct cp_clr_gcinfo *info,
                                     const struct cp_gcinfo_frame *frame)
{
    const struct cp_gcinfo_header *header = &info->decoded.header;
    if (header->context == CP_GCINFO_CONTEXT_NONE || frame->offset < header->prologue_size)
        return 0;
    uint64_t base = frame->bases[CP_GCINFO_FRAME_REGISTER];
    if (info->decoded.version < CP_GCINFO_V4)
        base = info->code->is_funclet ? parents_caller_sp(info, frame)
                                      : frame->bases[CP_GCINFO_CALLER_SP];
    return base ? base + (uint64_t)header->context_offset : 0;
}
