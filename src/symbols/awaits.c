#include "symbols/awaits.h"

#include "base/text.h"
#include "format/il.h"
#include "format/opcodes.h"

/* A generic state machine refers to its own fields through MemberRefs. */
static const char *field_name(const struct cp_metadata *metadata, uint32_t token)
{
    uint32_t reference = cp_token_row_in(token, CP_TABLE_MEMBER_REF);
    return reference ? cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, reference)
                     : cp_metadata_field_name(metadata, token);
}

static bool is_awaiter(const char *field)
{
    return cp_starts_with(field, "<>u__") || cp_starts_with(field, "$awaiter") ||
           cp_starts_with(field, "$A");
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

bool cp_resumption_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                        const char *state_field, struct cp_await *await)
{
    int32_t constant = 0;
    for (struct cp_il_step step; cp_il_next_step(code, &step);) {
        if (step.kind == CP_IL_STORE_FIELD && constant > 0 &&
            strcmp(field_name(metadata, step.operand), state_field) == 0) {
            *await = (struct cp_await){.state = constant, .il_offset = step.offset};
            return true;
        }
        constant = step.kind == CP_IL_CONSTANT ? (int32_t)step.operand : 0;
    }
    return false;
}

bool cp_is_runtime_async(const struct cp_metadata *metadata, uint32_t method)
{
    enum {
        IMPLEMENTATION_IS_ASYNC = 0x2000
    };
    uint32_t row = cp_token_row_in(method, CP_TABLE_METHOD);
    return cp_metadata_cell(metadata, CP_COLUMN_METHOD_IMPL_FLAGS, row) & IMPLEMENTATION_IS_ASYNC;
}

struct callee {
    uint32_t owner;
    const char *name;
};

static struct callee callee_of(const struct cp_metadata *metadata, uint32_t token)
{
    uint32_t row = cp_token_row_in(token, CP_TABLE_METHOD_SPEC);
    if (row)
        token = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, row);
    row = cp_token_row_in(token, CP_TABLE_MEMBER_REF);
    if (!row)
        return (struct callee){cp_metadata_declaring_type(metadata, token),
                               cp_metadata_method_name(metadata, token)};
    return (struct callee){cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, row),
                           cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, row)};
}

bool cp_is_async_helpers(const struct cp_metadata *metadata, uint32_t type)
{
    return strcmp(cp_metadata_type_name(metadata, type), "AsyncHelpers") == 0 &&
           strcmp(cp_metadata_type_namespace(metadata, type), CP_COMPILER_SERVICES) == 0;
}

static uint32_t loaded_local(const struct cp_instruction *instruction)
{
    if (instruction->opcode >= CP_OP_LDLOC_0 && instruction->opcode <= CP_OP_LDLOC_3)
        return instruction->opcode - CP_OP_LDLOC_0;
    bool loads = instruction->opcode == CP_OP_LDLOC_S || instruction->opcode == CP_OP_LDLOC;
    return loads ? instruction->operand : CP_NO_LOCAL;
}

bool cp_runtime_await_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                           struct cp_runtime_await *await)
{
    uint32_t local = CP_NO_LOCAL;
    for (struct cp_instruction each; cp_instruction_read(code, &each);) {
        if (each.opcode != CP_OP_CALL && each.opcode != CP_OP_CALLVIRT) {
            local = loaded_local(&each);
            continue;
        }
        struct callee callee = callee_of(metadata, each.operand);
        if (strstr(callee.name, "Await") && cp_is_async_helpers(metadata, callee.owner)) {
            bool takes_task = strcmp(callee.name, "Await") == 0;
            *await = (struct cp_runtime_await){each.offset, takes_task ? CP_NO_LOCAL : local};
            return true;
        }
    }
    return false;
}
