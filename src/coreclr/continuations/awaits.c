#include "coreclr/continuations/awaits.h"

#include "coreclr/debug_info.h"
#include "coreclr/il_origin.h"
#include "coreclr/modules.h"
#include "format/pe.h"
#include "symbols/awaits.h"

enum {
    AWAITS_MAX = 256, /* in a method where one is inferred, as each takes a pass over the bounds */
    HEADERS_MAX = 4096,
};

static const struct cp_clr_await LOST = {CLRPEEK_NO_OFFSET,
                                         "the optimiser did not note which await this is"};

/* A ReadyToRun image keeps its ResumeInfos in pages that createdump may leave out. They are then
 * read from the file, where they are not relocated. */
static uint64_t relocate(struct cp_clr *clr, struct cp_layout_reader *reader, uint64_t resume_info,
                         uint64_t pc)
{
    const uint64_t *known = cp_cache_get(&clr->runtime, &clr->relocated, resume_info);
    if (known)
        return *known;
    CP_CACHE_SCOPE(scope, &clr->runtime);
    const struct cp_clr_code *code;
    if (!cp_clr_ready_to_run_module_at(reader, resume_info) ||
        cp_clr_code_find(clr, resume_info, &code, NULL) != CLRPEEK_OK)
        return pc;
    uint8_t bytes[HEADERS_MAX];
    struct cp_span start = cp_read_some(&reader->bytes, code->base, bytes, sizeof(bytes));
    struct cp_pe_headers headers;
    if (cp_pe_read_headers(start, NULL, &headers, NULL) != CLRPEEK_OK ||
        pc - headers.preferred_base >= headers.image_size)
        return pc;
    pc += code->base - headers.preferred_base;
    cp_cache_put(&scope, &clr->relocated, resume_info, &pc, sizeof(pc));
    return pc;
}

uint64_t cp_clr_suspension_pc(struct cp_clr *clr, struct cp_layout_reader *reader,
                              uint64_t resume_info)
{
    uint64_t pc = layout_read(reader, resume_info, CLR_AsyncResumeInfo_DiagnosticIP);
    uint64_t distance = cp_max(pc, resume_info) - cp_min(pc, resume_info);
    if (clr->runtime.source->live || distance <= UINT32_MAX || !layout_ok(reader))
        return pc;
    return relocate(clr, reader, resume_info, pc);
}

static struct cp_clr_await infer(const struct cp_assembly *assembly, uint32_t token,
                                 const struct cp_clr_debug_info *info)
{
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, token), 0);
    uint32_t count = 0, unplaced_count = 0, unplaced = 0;
    for (struct cp_runtime_await each;
         cp_runtime_await_next(&code, cp_assembly_metadata(assembly), &each);) {
        if (++count > AWAITS_MAX)
            return LOST;
        if (count == 1)
            unplaced = each.il_offset;
        if (!cp_clr_bounds_have(info->bounds, info->format, each.il_offset)) {
            unplaced = each.il_offset;
            unplaced_count++;
        }
    }
    if (count == 1)
        return (struct cp_clr_await){unplaced, NULL};
    if (unplaced_count == 1)
        return (struct cp_clr_await){unplaced, "it is inferred, as the optimiser did not note it"};
    return LOST;
}

struct cp_clr_await cp_clr_await_at(struct cp_clr *clr, const struct cp_clr_code *code,
                                    const struct cp_clr_method *method, uint64_t pc)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct cp_clr_debug_info info;
    struct clrpeek_error error;
    if (cp_clr_debug_info_read(clr, code, &scratch, &info, &error) != CLRPEEK_OK) {
        cp_note_failure(clr->runtime.notes, CP_LINES_MISSING, &error);
        return (struct cp_clr_await){CLRPEEK_NO_OFFSET, NULL};
    }
    uint32_t il_offset = CLRPEEK_NO_OFFSET;
    if (!code->is_cold)
        il_offset = cp_clr_bounds_at(info.bounds, info.format, (uint32_t)(pc - code->start));
    if (il_offset != CLRPEEK_NO_OFFSET || !method->token)
        return (struct cp_clr_await){il_offset, NULL};

    const struct cp_image *image = cp_clr_module_get(clr, method->type->module)->image;
    if (!image || !cp_is_runtime_async(cp_assembly_metadata(image->assembly), method->token))
        return (struct cp_clr_await){CLRPEEK_NO_OFFSET, NULL};
    struct cp_clr_il_origin origin = cp_clr_il_origin_of(clr, method, code);
    bool is_from_file = !origin.line_problem && !origin.locals_problem && !origin.map;
    return is_from_file ? infer(image->assembly, method->token, &info) : LOST;
}
