/* Whether a loop ends cannot be known. But a computation has to store what it computes, so a loop
 * that stores nothing of the kind is none. Whatever is not understood here counts as work. */
#include "diagnosis/method_code.h"

#include <clrpeek/stacks.h>
#include <string.h>

#include "base/compare.h"
#include "base/text.h"
#include "format/opcodes.h"

enum {
    CODE_MAX = 64 * 1024,
    STEPS_MAX = 512, /* in a loop; a longer one is taken to work */
    NESTING_MAX = 32,
    ARGUMENT = 1 << 16, /* marks its slot, which no local's slot and no field's token equals */
};

/* ---- Instructions ---- */

static const char *member_name(const struct cp_metadata *metadata, uint32_t token)
{
    if (!metadata || !cp_metadata_has(metadata, token))
        return "";
    if (cp_token_table(token) == CP_TABLE_METHOD_SPEC)
        token = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, cp_token_row(token));
    switch (cp_token_table(token)) {
    case CP_TABLE_MEMBER_REF:
        return cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, cp_token_row(token));
    case CP_TABLE_METHOD:
        return cp_metadata_method_name(metadata, token);
    case CP_TABLE_FIELD:
        return cp_metadata_field_name(metadata, token);
    default:
        return "";
    }
}

static bool is_within(enum cp_opcode opcode, enum cp_opcode first, enum cp_opcode last)
{
    return opcode >= first && opcode <= last;
}

static bool is_call(enum cp_opcode opcode)
{
    return opcode == CP_OP_CALL || opcode == CP_OP_CALLVIRT;
}

static bool is_jump(enum cp_opcode opcode)
{
    return opcode == CP_OP_BR || opcode == CP_OP_BR_S;
}

/* A local, an argument or a field. */
struct access {
    enum {
        NO_ACCESS,
        LOADS,
        STORES,
    } kind;
    uint32_t variable;
    bool is_field;
};

static struct access access_of(const struct cp_instruction *step)
{
    enum cp_opcode opcode = step->opcode;
    if (is_within(opcode, CP_OP_LDARG_0, CP_OP_LDARG_3))
        return (struct access){LOADS, .variable = ARGUMENT + opcode - CP_OP_LDARG_0};
    if (is_within(opcode, CP_OP_LDLOC_0, CP_OP_LDLOC_3))
        return (struct access){LOADS, .variable = opcode - CP_OP_LDLOC_0};
    if (is_within(opcode, CP_OP_STLOC_0, CP_OP_STLOC_3))
        return (struct access){STORES, .variable = opcode - CP_OP_STLOC_0};
    switch (opcode) {
    case CP_OP_LDARG_S:
    case CP_OP_LDARGA_S:
        return (struct access){LOADS, .variable = ARGUMENT + step->operand};
    case CP_OP_LDLOC_S:
    case CP_OP_LDLOCA_S:
        return (struct access){LOADS, .variable = step->operand};
    case CP_OP_STARG_S:
        return (struct access){STORES, .variable = ARGUMENT + step->operand};
    case CP_OP_STLOC_S:
        return (struct access){STORES, .variable = step->operand};
    case CP_OP_LDFLD:
    case CP_OP_LDFLDA:
    case CP_OP_LDSFLD:
    case CP_OP_LDSFLDA:
        return (struct access){LOADS, .variable = step->operand, .is_field = true};
    case CP_OP_STFLD:
    case CP_OP_STSFLD:
        return (struct access){STORES, .variable = step->operand, .is_field = true};
    default:
        return (struct access){.kind = NO_ACCESS};
    }
}

static bool is_arithmetic(enum cp_opcode opcode)
{
    return is_within(opcode, CP_OP_ADD, CP_OP_NOT) ||
           is_within(opcode, CP_OP_ADD_OVF, CP_OP_SUB_OVF_UN);
}

/* It changes only the evaluation stack, or where to go on. */
static bool is_pure(enum cp_opcode opcode)
{
    return opcode == CP_OP_NOP || is_within(opcode, CP_OP_LDNULL, CP_OP_POP) ||
           is_within(opcode, CP_OP_BR_S, CP_OP_LDIND_REF) ||
           is_within(opcode, CP_OP_ADD, CP_OP_CONV_U8) || is_arithmetic(opcode) ||
           is_within(opcode, CP_OP_LDLEN, CP_OP_LDELEM_REF) || opcode == CP_OP_LDSTR ||
           opcode == CP_OP_CASTCLASS || opcode == CP_OP_ISINST || opcode == CP_OP_VOLATILE ||
           is_within(opcode, CP_OP_CEQ, CP_OP_CLT_UN);
}

/* ---- What one instruction does for its loop ---- */

/* The first that fits counts. A name that ends in `*` is a prefix. */
static const struct {
    const char *name;
    enum cp_loop effect;
} CALLS[] = {
    /* A loop that watches the clock ends by itself. */
    {"get_Elapsed*", CP_LOOP_WORKS},  {"get_TickCount*", CP_LOOP_WORKS},
    {"get_Now", CP_LOOP_WORKS},       {"get_UtcNow", CP_LOOP_WORKS},
    {"get_*", CP_LOOP_WAITS},         {"op_Equality", CP_LOOP_WAITS},
    {"op_Inequality", CP_LOOP_WAITS}, {"Yield", CP_LOOP_WAITS},
    {"Sleep", CP_LOOP_WAITS},         {"SpinOnce", CP_LOOP_WAITS},
    {"SpinWait", CP_LOOP_WAITS},      {"MemoryBarrier", CP_LOOP_WAITS},
    {"VolatileRead", CP_LOOP_WAITS},  {"CompareExchange", CP_LOOP_WALKS},
    {"Exchange", CP_LOOP_WALKS},      {"TryDequeue", CP_LOOP_WALKS},
    {"TryTake", CP_LOOP_WALKS},       {"TryPop", CP_LOOP_WALKS},
    {"TryRead", CP_LOOP_WALKS},       {"TryEnter", CP_LOOP_WALKS},
};

struct loop {
    struct cp_method_code code;
    struct cp_instruction steps[STEPS_MAX];
    enum cp_loop effects[STEPS_MAX];
    size_t count;
};

static enum cp_loop effect_of_call(const struct loop *loop, size_t index)
{
    const char *name = member_name(loop->code.metadata, loop->steps[index].operand);
    /* Volatile.Read is given a field's address, as a stream's Read never is. */
    enum cp_opcode before = index ? loop->steps[index - 1].opcode : CP_OP_NOP;
    if (strcmp(name, "Read") == 0 && (before == CP_OP_LDFLDA || before == CP_OP_LDSFLDA))
        return CP_LOOP_WAITS;
    for (size_t i = 0; i < CP_COUNT_OF(CALLS); i++) {
        size_t length = strcspn(CALLS[i].name, "*");
        if (strncmp(name, CALLS[i].name, length) == 0 && (CALLS[i].name[length] || !name[length]))
            return CALLS[i].effect;
    }
    return CP_LOOP_WORKS;
}

static size_t count_loads(const struct loop *loop, size_t first, size_t end, uint32_t variable)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        struct access access = access_of(&loop->steps[i]);
        count += access.kind == LOADS && access.variable == variable;
    }
    return count;
}

/* Such as `turns++`, where nothing else in the loop reads `turns`. */
static bool is_mere_count(const struct loop *loop, size_t index, uint32_t variable)
{
    size_t at = index;
    if (!at || loop->steps[--at].opcode != CP_OP_ADD)
        return false;
    at -= at && loop->steps[at - 1].opcode == CP_OP_CONV_I8;
    return at >= 2 && loop->steps[at - 1].opcode == CP_OP_LDC_I4_1 &&
           count_loads(loop, at - 2, at - 1, variable) == 1 &&
           count_loads(loop, 0, loop->count, variable) == 1;
}

/* What is stored comes from the instructions since the store before. */
static enum cp_loop effect_of_store(const struct loop *loop, size_t index, struct access store)
{
    size_t first = index;
    bool is_computed = false;
    while (first && access_of(&loop->steps[first - 1]).kind != STORES)
        is_computed |= is_arithmetic(loop->steps[--first].opcode);
    if (first == index)
        return CP_LOOP_WORKS;
    const struct cp_instruction *last = &loop->steps[index - 1];
    /* A build for debugging keeps each condition in a local. */
    if (!store.is_field && is_within(last->opcode, CP_OP_CEQ, CP_OP_CLT_UN))
        return CP_LOOP_WAITS;
    if (is_computed)
        return is_mere_count(loop, index, store.variable) ? CP_LOOP_WALKS : CP_LOOP_WORKS;
    struct access source = access_of(last);
    bool is_copy = last->opcode == CP_OP_DUP || (source.kind == LOADS && !source.is_field);
    return store.is_field || is_copy || count_loads(loop, first, index, store.variable)
               ? CP_LOOP_WALKS
               : CP_LOOP_WAITS;
}

static enum cp_loop effect_of(const struct loop *loop, size_t index)
{
    const struct cp_instruction *step = &loop->steps[index];
    struct access access = access_of(step);
    if (access.kind == STORES)
        return effect_of_store(loop, index, access);
    if (is_call(step->opcode))
        return effect_of_call(loop, index);
    return access.kind == LOADS || is_pure(step->opcode) ? CP_LOOP_WAITS : CP_LOOP_WORKS;
}

/* ---- Loops ---- */

/* Widens [*start, *end) by each branch backwards that overlaps it. False if there is none. */
static bool widen(struct cp_span il, uint32_t *start, uint32_t *end)
{
    bool is_loop = false;
    struct cp_cursor cursor = cp_cursor_at(il, 0);
    for (struct cp_instruction step; cp_instruction_read(&cursor, &step);) {
        for (uint32_t i = 0; i < cp_instruction_target_count(&step); i++) {
            uint32_t target = cp_instruction_target(&step, il, i);
            if (target > step.offset || target >= *end || step.end <= *start)
                continue;
            *start = cp_min(*start, target);
            *end = cp_max(*end, step.end);
            is_loop = true;
        }
    }
    return is_loop;
}

/* Takes the outermost loop around `offset`. False if it is too long. */
static bool read_loop(struct loop *loop, uint32_t offset)
{
    uint32_t start = offset, end = offset + 1, size = 0;
    for (unsigned i = 0; size != end - start; i++) {
        size = end - start;
        if (!widen(loop->code.il, &start, &end))
            return true;
        if (i == NESTING_MAX)
            return false;
    }
    struct cp_cursor cursor = cp_cursor_at(loop->code.il, start);
    while (cursor.position < end) {
        if (loop->count == STEPS_MAX || !cp_instruction_read(&cursor, &loop->steps[loop->count]))
            return false;
        loop->count++;
    }
    return true;
}

/* The count of steps if the offset is outside the loop. */
static size_t step_at(const struct loop *loop, uint32_t offset)
{
    size_t index;
    CP_BISECT(index, loop->count, loop->steps[index].end > offset);
    return index < loop->count && loop->steps[index].offset <= offset ? index : loop->count;
}

/* Whether a way leads from a step back to it, on which nothing changes. */
static bool has_empty_turn(const struct loop *loop, size_t first)
{
    bool is_reached[STEPS_MAX + 1] = {false};
    size_t pending[STEPS_MAX + 2] = {first}, count = 1;
    while (count && !is_reached[first]) {
        size_t index = pending[--count];
        if (index == loop->count || loop->effects[index] != CP_LOOP_WAITS)
            continue;
        const struct cp_instruction *step = &loop->steps[index];
        uint32_t targets = cp_instruction_target_count(step);
        bool goes_on = !is_jump(step->opcode);
        for (uint32_t i = 0; i < targets + goes_on; i++) {
            size_t next = i < targets ? step_at(loop, cp_instruction_target(step, loop->code.il, i))
                                      : index + 1;
            if (!is_reached[next])
                pending[count++] = next;
            is_reached[next] = true;
        }
    }
    return is_reached[first];
}

static enum cp_loop loop_at(struct cp_method_code code, uint32_t offset)
{
    if (offset >= code.il.size)
        return CP_LOOP_NONE;
    struct loop loop = {.code = code};
    if (code.il.size > CODE_MAX || !read_loop(&loop, offset))
        return CP_LOOP_WORKS;
    if (!loop.count)
        return CP_LOOP_NONE;
    bool works = false;
    for (size_t i = 0; i < loop.count; i++) {
        loop.effects[i] = effect_of(&loop, i);
        works |= loop.effects[i] == CP_LOOP_WORKS;
    }
    return has_empty_turn(&loop, step_at(&loop, offset)) ? CP_LOOP_WAITS
           : works                                       ? CP_LOOP_WORKS
                                                         : CP_LOOP_WALKS;
}

/* A loop begins with a jump to its condition, and Mono gives some of the loop's code that offset.
 */
static uint32_t follow_jump(struct cp_span il, uint32_t offset)
{
    struct cp_cursor cursor = cp_cursor_at(il, offset);
    struct cp_instruction step;
    return cp_instruction_read(&cursor, &step) && is_jump(step.opcode) ? step.operand : offset;
}

/* Without an offset, all of the method's loops have to agree. */
enum cp_loop cp_method_loop_at(struct cp_method_code code, uint32_t offset)
{
    if (offset != CLRPEEK_NO_OFFSET)
        return loop_at(code, follow_jump(code.il, offset));
    enum cp_loop all = CP_LOOP_NONE;
    unsigned count = 0;
    struct cp_cursor cursor = cp_cursor_at(code.il, 0);
    for (struct cp_instruction step; all != CP_LOOP_WORKS && cp_instruction_read(&cursor, &step);) {
        if (step.opcode == CP_OP_SWITCH || !cp_instruction_target_count(&step) ||
            step.operand > step.offset)
            continue;
        enum cp_loop each = count++ < NESTING_MAX ? loop_at(code, step.offset) : CP_LOOP_WORKS;
        all = all == CP_LOOP_NONE || all == each ? each : CP_LOOP_WORKS;
    }
    return all;
}

/* ---- Semaphores and events ---- */

static bool calls_on(struct cp_method_code code, const char *field, bool must_be_static,
                     const char *method)
{
    const char *dot = strrchr(field, '.'), *name = dot ? dot + 1 : field;
    struct cp_cursor cursor = cp_cursor_at(code.il, 0);
    bool is_loaded = false;
    for (struct cp_instruction step;
         cursor.position < CODE_MAX && cp_instruction_read(&cursor, &step);) {
        bool is_field = step.opcode == CP_OP_LDFLD || step.opcode == CP_OP_LDSFLD;
        const char *member =
            is_field || is_call(step.opcode) ? member_name(code.metadata, step.operand) : "";
        if (is_loaded && !is_field && strcmp(member, method) == 0)
            return true;
        if (!is_field)
            member = cp_starts_with(member, "get_") ? member + strlen("get_") : "";
        is_loaded = *member && strcmp(member, name) == 0 &&
                    (!must_be_static || step.opcode == CP_OP_LDSFLD);
    }
    return false;
}

bool cp_method_releases(struct cp_method_code code, const char *field)
{
    return calls_on(code, field, false, "Release");
}

bool cp_method_sets_static(struct cp_method_code code, const char *field)
{
    return calls_on(code, field, true, "Set");
}
