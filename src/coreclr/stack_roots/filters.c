#include "coreclr/stack_roots/filters.h"

#include "coreclr/ready_to_run.h"

enum {
    CLAUSE_MAX = 64 * 1024
};

struct clauses {
    uint64_t first, count, size;
    enum cp_clr_item filter_offset;
};

static struct clauses jit_clauses(struct cp_layout_reader *reader, const struct cp_clr_code *code)
{
    uint64_t list = layout_read(reader, code->header, CLR_RealCodeHeader_EHInfo);
    return (struct clauses){layout_address(reader, list, CLR_JitClauses_First),
                            list ? layout_pointer(reader, list - CP_POINTER_SIZE) : 0,
                            layout_value(reader, CLR_SIZEOF_JitClause), CLR_JitClause_FilterOffset};
}

/* The section is sorted pairs of a method and its clauses, which end where the next pair's begin.
 */
static struct clauses ready_to_run_clauses(struct cp_layout_reader *reader,
                                           const struct cp_clr_code *code)
{
    const uint64_t pair_size = 2 * sizeof(uint32_t);
    struct cp_range table =
        cp_clr_ready_to_run_section(reader, code->header, code->base, CLR_SECTION_EXCEPTION_INFO);
    uint64_t size = cp_max(layout_value(reader, CLR_SIZEOF_ReadyToRunClause), 1);
    uint64_t low = 0, high = cp_range_size(table) / pair_size;
    while (low < high && layout_ok(reader)) {
        uint64_t middle = low + (high - low) / 2, pair = table.start + middle * pair_size;
        uint64_t method = code->base + cp_read_u32(&reader->bytes, pair);
        if (method == code->start) {
            uint32_t first = cp_read_u32(&reader->bytes, pair + sizeof(uint32_t));
            uint32_t end = cp_read_u32(&reader->bytes, pair + pair_size + sizeof(uint32_t));
            return (struct clauses){code->base + first, (end - first) / size, size,
                                    CLR_ReadyToRunClause_FilterOffset};
        }
        if (method < code->start)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct clauses){0};
}

bool cp_clr_code_is_filter(struct cp_layout_reader *reader, const struct cp_clr_code *code)
{
    if (!code->is_funclet)
        return false;
    struct clauses clauses =
        code->kind == CLR_CODE_JIT ? jit_clauses(reader, code) : ready_to_run_clauses(reader, code);
    if (clauses.count > CLAUSE_MAX)
        layout_reject(reader, clauses.first);
    for (uint64_t i = 0; i < clauses.count && layout_ok(reader); i++) {
        uint64_t clause = clauses.first + i * clauses.size;
        if ((layout_read(reader, clause, CLR_Clause_Flags) &
             layout_value(reader, CLR_ClauseIsFilter)) &&
            code->start + layout_read(reader, clause, clauses.filter_offset) ==
                code->function.code.start)
            return true;
    }
    return false;
}
