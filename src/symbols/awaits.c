#include "symbols/awaits.h"

#include "base/text.h"
#include "format/il.h"

/* A generic state machine refers to its own fields through MemberRefs. */
static const char *field_name(const struct cp_metadata *metadata, uint32_t token)
{
    uint32_t reference = cp_token_row_in(token, CP_TABLE_MEMBER_REF);
    return reference ? cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, reference)
                     : cp_metadata_field_name(metadata, token);
}

static bool is_awaiter(const char *field)
{
    return cp_starts_with(field, "<>u__") || cp_starts_with(field, "$awaiter");
}

bool cp_await_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                   const char *state_field, struct cp_await *await)
{
    int32_t constant = -1;
    await->state = -1;
    for (struct cp_il_step step; cp_il_next_step(code, &step);) {
        if (step.kind == CP_IL_CONSTANT) {
            constant = (int32_t)step.operand;
            continue;
        }
        const char *field = field_name(metadata, step.operand);
        if (step.kind == CP_IL_STORE_FIELD && strcmp(field, state_field) == 0) {
            *await = (struct cp_await){.state = constant, .il_offset = step.offset};
        } else if (await->state >= 0 && is_awaiter(field)) {
            await->awaiter = field;
            return true;
        }
    }
    return false;
}
