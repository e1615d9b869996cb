#include "unwind/code_flow.h"

#include "arch/x86_64_effects.h"
#include "base/allocation.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    STEP_MAX = 4096, /* instructions in one search */
    BRANCH_MAX = 64, /* that wait their turn */
    PROLOGUE_MAX = 32,
    FUNCTION_STEP_MAX = 32 * 1024,
};

typedef struct cp_frame_place place;

/* One way through the code. */
struct path {
    uint64_t pc;
    place sp, fp;
    place sp_at_call;              /* the last one */
    place pushed[CP_REGISTER_MAX]; /* on this path, so the stack does not hold it yet */
    struct cp_frame_shape shape;
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS,
};

/* Moves `pc` past the instruction. */
static struct cp_effect decode(struct cp_memory *memory, uint64_t *pc)
{
    uint8_t buffer[CP_X86_64_INSTRUCTION_MAX];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_effect effect =
        cp_x86_64_effect_of(cp_read_some(&reader, *pc, buffer, sizeof(buffer)));
    *pc += effect.size;
    return effect;
}

/* The number of the register that is pushed or popped if it survives calls, or else of sp. */
static unsigned kept_register(struct cp_effect effect)
{
    return cp_cpu_x86_64.callee_saved & CP_REGISTER_BIT(effect.number) ? effect.number : CP_RSP;
}

static place moved(place from, int64_t distance)
{
    return (place){from.base, (int64_t)((uint64_t)from.offset + (uint64_t)distance)};
}

static void pop(struct path *path, unsigned number)
{
    place pushed = path->pushed[number];
    if (number != CP_RSP && (pushed.base != path->sp.base || pushed.offset != path->sp.offset))
        path->shape.saved[number] = path->sp;
    path->sp = moved(path->sp, CP_POINTER_SIZE);
}

static void follow_stack(struct path *path, struct cp_effect effect)
{
    switch (effect.kind) {
    case CP_EFFECT_PUSH:
        path->sp = moved(path->sp, -CP_POINTER_SIZE);
        path->pushed[kept_register(effect)] = path->sp;
        break;
    case CP_EFFECT_POP:
        pop(path, kept_register(effect));
        break;
    case CP_EFFECT_LEAVE:
        path->sp = path->fp;
        pop(path, CP_RBP);
        break;
    case CP_EFFECT_ADD_TO_SP:
        path->sp = moved(path->sp, effect.amount);
        break;
    case CP_EFFECT_SP_FROM_FP:
        path->sp = moved(path->fp, effect.amount);
        break;
    case CP_EFFECT_SP_UNKNOWN:
        path->sp = (place){CP_PLACE_NONE, 0};
        break;
    case CP_EFFECT_FP_FROM_SP:
        path->fp = path->sp;
        break;
    default:
        break;
    }
}

/* `*branch` is set to the other way that a conditional jump may go. */
static enum outcome follow(struct path *path, struct cp_effect effect, uint64_t *branch)
{
    if (effect.kind == CP_EFFECT_INVALID || effect.kind == CP_EFFECT_DEAD_END)
        return ENDS;
    if (effect.kind == CP_EFFECT_RETURN) {
        /* A function that calls has a frame. Else that call never returned, and we have run on into
         * the next function. */
        bool strayed =
            path->sp_at_call.base == path->sp.base && path->sp.offset <= path->sp_at_call.offset;
        return strayed || path->sp.base == CP_PLACE_NONE ? ENDS : RETURNS;
    }
    if (effect.kind == CP_EFFECT_JUMP) {
        path->pc += (uint64_t)effect.amount;
    } else if (effect.kind == CP_EFFECT_BRANCH) {
        *branch = path->pc + (uint64_t)effect.amount;
    } else if (effect.kind == CP_EFFECT_CALL) {
        if (path->sp_at_call.base != path->sp.base || path->sp.offset > path->sp_at_call.offset)
            path->sp_at_call = path->sp;
    } else {
        follow_stack(path, effect);
    }
    return GOES_ON;
}

struct search {
    struct path waiting[BRANCH_MAX];
    size_t waiting_count;
    struct cp_map seen;
};

static bool search_return(struct search *search, struct cp_memory *memory, struct cp_range code,
                          struct cp_frame_shape *shape)
{
    unsigned steps = 0;
    while (search->waiting_count) {
        struct path path = search->waiting[--search->waiting_count];
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON && cp_range_contains(code, path.pc) &&
               !cp_map_get(&search->seen, path.pc)) {
            if (++steps > STEP_MAX || !cp_map_put(&search->seen, path.pc, search))
                return false;
            uint64_t branch = 0;
            outcome = follow(&path, decode(memory, &path.pc), &branch);
            if (branch && search->waiting_count < BRANCH_MAX) {
                search->waiting[search->waiting_count] = path;
                search->waiting[search->waiting_count++].pc = branch;
            }
        }
        if (outcome == RETURNS) {
            *shape = path.shape;
            shape->saved[CP_RIP] = path.sp;
            return true;
        }
    }
    return false;
}

bool cp_frame_shape_ahead(struct cp_memory *memory, struct cp_range code, uint64_t pc,
                          bool interrupted, struct cp_frame_shape *shape)
{
    CP_AUTO_FREE struct search *search = cp_allocated(calloc(1, sizeof(*search)));
    if (!search)
        return false;
    search->waiting[search->waiting_count++] = (struct path){
        .pc = pc,
        .sp = {CP_PLACE_FROM_SP, 0},
        .fp = {CP_PLACE_FROM_FP, 0},
        .sp_at_call = {interrupted ? CP_PLACE_NONE : CP_PLACE_FROM_SP, 0},
    };
    bool found = search_return(search, memory, code, shape);
    cp_map_deinit(&search->seen);
    return found;
}

bool cp_frame_shape_from_prologue(struct cp_memory *memory, uint64_t function, uint64_t pc,
                                  struct cp_frame_shape *shape)
{
    struct path path = {.pc = function, .sp = {CP_PLACE_FROM_SP, 0}};
    for (unsigned steps = 0; path.pc != pc && steps < PROLOGUE_MAX; steps++) {
        struct cp_effect effect = decode(memory, &path.pc);
        if (effect.kind == CP_EFFECT_INVALID || path.pc > pc)
            return false;
        if (effect.kind >= CP_EFFECT_CALL)
            break;
        follow_stack(&path, effect);
    }
    path.pushed[CP_RSP] = (place){CP_PLACE_NONE, 0};
    path.pushed[CP_RIP] = (place){CP_PLACE_FROM_SP, 0};
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++)
        shape->saved[number] = moved(path.pushed[number], -path.sp.offset);
    return path.sp.base == CP_PLACE_FROM_SP;
}

/* Where sp is at each instruction of a function. One that two ways reach with different answers is
 * visited again with none, and so are those that follow it. */
struct depths {
    struct cp_map places; /* by address */
    struct cp_arena arena;
    CP_VECTOR(struct arrival {
        uint64_t pc;
        place sp;
    }) waiting;
    struct arrival dead_end; /* the last that was met */
};

static void depths_deinit(struct depths *depths)
{
    cp_map_deinit(&depths->places);
    cp_arena_deinit(&depths->arena);
    cp_vector_deinit(&depths->waiting);
}

/* False when memory runs out. */
static bool arrive(struct depths *depths, uint64_t pc, place sp)
{
    place *known = cp_map_get(&depths->places, pc);
    if (known && (!known->base || (known->base == sp.base && known->offset == sp.offset)))
        return true;
    if (known)
        sp = *known = (place){CP_PLACE_NONE, 0};
    else if (!(known = cp_arena_copy(&depths->arena, &sp, sizeof(sp))) ||
             !cp_map_put(&depths->places, pc, known))
        return false;
    return cp_vector_push(&depths->waiting, ((struct arrival){pc, sp}));
}

/* The function is leaving, or we have run past a call that never returns, into the next one. */
static bool gives_up_fp(struct cp_effect effect)
{
    return effect.kind == CP_EFFECT_LEAVE || effect.kind == CP_EFFECT_FP_FROM_SP ||
           effect.kind == CP_EFFECT_FP_UNKNOWN ||
           (effect.kind == CP_EFFECT_POP && effect.number == CP_RBP);
}

/* False when memory runs out, or the function is too long. */
static bool explore(struct depths *depths, struct cp_memory *memory)
{
    bool whole = true;
    for (unsigned steps = 0; whole && depths->waiting.count; steps++) {
        struct arrival next = depths->waiting.items[--depths->waiting.count];
        struct path path = {.pc = next.pc, .sp = next.sp, .fp = {CP_PLACE_FROM_FP, 0}};
        struct cp_effect effect = decode(memory, &path.pc);
        uint64_t branch = 0;
        if (effect.kind == CP_EFFECT_DEAD_END)
            depths->dead_end = next;
        if (follow(&path, effect, &branch) == GOES_ON && !gives_up_fp(effect))
            whole = steps < FUNCTION_STEP_MAX && arrive(depths, path.pc, path.sp) &&
                    (!branch || arrive(depths, branch, path.sp));
    }
    return whole;
}

/* A switch jumps through a table, and one of its cases may call alloca(). So any code that has not
 * been reached is taken for a case, up to where the next function sets up its frame. */
static bool explore_cases(struct depths *depths, struct cp_memory *memory, uint64_t pc)
{
    place sp = depths->dead_end.sp;
    for (unsigned steps = 0; steps < FUNCTION_STEP_MAX; steps++) {
        struct cp_effect effect = decode(memory, &pc);
        if (effect.kind == CP_EFFECT_INVALID || effect.kind == CP_EFFECT_FP_FROM_SP)
            return true;
        bool runs_on = effect.kind <= CP_EFFECT_CALL || effect.kind == CP_EFFECT_BRANCH;
        if (!runs_on && !cp_map_get(&depths->places, pc) &&
            !(arrive(depths, pc, sp) && explore(depths, memory)))
            return false;
    }
    return false;
}

int64_t cp_frame_depth_at(struct cp_memory *memory, uint64_t setup, uint64_t pc)
{
    CP_CLEANUP(depths_deinit) struct depths depths = {0};
    bool whole = arrive(&depths, setup, (place){CP_PLACE_FROM_FP, 0}) && explore(&depths, memory);
    /* The cases are a guess, and so can only take an answer away. */
    const place *sp = whole ? cp_map_get(&depths.places, pc) : NULL;
    if (!sp || (depths.dead_end.pc && !explore_cases(&depths, memory, setup)))
        return -1;
    return sp->base == CP_PLACE_FROM_FP && sp->offset > INT32_MIN ? -sp->offset : -1;
}

void cp_frame_shape_apply(const struct cp_frame_shape *shape, struct cp_reader *reader,
                          struct cp_registers *registers)
{
    const struct cp_registers callee = *registers;
    registers->known &= cp_cpu_x86_64.callee_saved;
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++) {
        place saved = shape->saved[number];
        unsigned base = saved.base == CP_PLACE_FROM_FP ? CP_RBP : CP_RSP;
        if (saved.base == CP_PLACE_NONE)
            continue;
        if (!cp_register_known(&callee, base))
            cp_reader_reject(reader, callee.value[CP_RIP]);
        cp_register_load(registers, number, reader, callee.value[base] + (uint64_t)saved.offset);
    }
    cp_register_set(registers, CP_RSP, registers->saved_at[CP_RIP] + CP_POINTER_SIZE, 0);
}

bool cp_code_runs_thread(struct cp_memory *memory, uint64_t pc)
{
    enum {
        DIRECT_CALL_SIZE = 5
    };
    uint64_t at = pc - DIRECT_CALL_SIZE;
    if (decode(memory, &at).kind == CP_EFFECT_CALL && at == pc)
        return false;
    struct cp_effect first = decode(memory, &pc), second = decode(memory, &pc);
    return first.kind == CP_EFFECT_COPY_RESULT && second.kind == CP_EFFECT_CALL;
}
