#include "unwind/code_flow.h"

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

static const place NOWHERE;

/* One way through the code. */
struct path {
    const struct cp_cpu *cpu;
    uint64_t pc;
    place sp, fp;
    place sp_at_call;              /* the last one */
    place pushed[CP_REGISTER_MAX]; /* on this path, so the stack does not hold it yet */
    bool has_loaded_blindly;       /* while sp was unknown */
    bool has_lost_lr;              /* to a call, and has not loaded it since */
    struct cp_frame_shape shape;
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS,
};

/* Moves `pc` past the instruction. */
static struct cp_effect decode(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t *pc)
{
    uint8_t buffer[CP_INSTRUCTION_MAX];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_effect effect = cpu->effect_of(cp_read_some(&reader, *pc, buffer, sizeof(buffer)));
    *pc += effect.size;
    return effect;
}

/* `number` if a function keeps that register for its caller, or else that of sp. */
static unsigned kept_register(const struct cp_cpu *cpu, unsigned number)
{
    return cpu->callee_saved & CP_REGISTER_BIT(number) || number == cpu->lr ? number : cpu->sp;
}

static place moved(place from, int64_t distance)
{
    return (place){from.base, (int64_t)((uint64_t)from.offset + (uint64_t)distance)};
}

static bool is_same(place a, place b)
{
    return a.base == b.base && a.offset == b.offset;
}

static void pop(struct path *path, unsigned number)
{
    if (number != path->cpu->sp && !is_same(path->pushed[number], path->sp))
        path->shape.saved[number] = path->sp;
    path->sp = moved(path->sp, CP_POINTER_SIZE);
}

/* A function's body may spill the same registers. So the first store counts, and the last load. */
static void transfer(struct path *path, struct cp_effect effect)
{
    const unsigned numbers[] = {effect.number, effect.second};
    for (int i = 0; i < (int)CP_COUNT_OF(numbers); i++) {
        unsigned number = kept_register(path->cpu, numbers[i]);
        place slot = moved(path->sp, effect.offset + (int64_t)i * CP_POINTER_SIZE);
        if (number == path->cpu->sp)
            continue;
        if (effect.kind == CP_EFFECT_RESTORE) {
            path->shape.saved[number] = is_same(path->pushed[number], slot) ? NOWHERE : slot;
            path->has_lost_lr &= number != path->cpu->lr;
            path->has_loaded_blindly |= !slot.base;
        } else if (!path->pushed[number].base) {
            path->pushed[number] = slot;
        }
    }
    path->sp = moved(path->sp, effect.amount);
}

static void follow_stack(struct path *path, struct cp_effect effect)
{
    switch (effect.kind) {
    case CP_EFFECT_PUSH:
        path->sp = moved(path->sp, -CP_POINTER_SIZE);
        path->pushed[kept_register(path->cpu, effect.number)] = path->sp;
        break;
    case CP_EFFECT_POP:
        pop(path, kept_register(path->cpu, effect.number));
        break;
    case CP_EFFECT_SAVE:
    case CP_EFFECT_RESTORE:
        transfer(path, effect);
        break;
    case CP_EFFECT_LEAVE:
        path->sp = path->fp;
        pop(path, path->cpu->fp);
        break;
    case CP_EFFECT_ADD_TO_SP:
        path->sp = moved(path->sp, effect.amount);
        break;
    case CP_EFFECT_SP_FROM_FP:
        path->sp = moved(path->fp, effect.amount);
        break;
    case CP_EFFECT_SP_UNKNOWN:
        path->sp = NOWHERE;
        break;
    case CP_EFFECT_FP_FROM_SP:
        path->fp = moved(path->sp, effect.amount);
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
        bool is_lost = !path->sp.base || path->has_lost_lr || path->has_loaded_blindly;
        return strayed || is_lost ? ENDS : RETURNS;
    }
    if (effect.kind == CP_EFFECT_JUMP) {
        path->pc += (uint64_t)effect.amount;
    } else if (effect.kind == CP_EFFECT_BRANCH) {
        *branch = path->pc + (uint64_t)effect.amount;
    } else if (effect.kind == CP_EFFECT_CALL) {
        path->has_lost_lr = path->cpu->lr != CP_NO_REGISTER;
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
            outcome = follow(&path, decode(path.cpu, memory, &path.pc), &branch);
            if (branch && search->waiting_count < BRANCH_MAX) {
                search->waiting[search->waiting_count] = path;
                search->waiting[search->waiting_count++].pc = branch;
            }
        }
        if (outcome == RETURNS) {
            *shape = path.shape;
            shape->sp = path.sp;
            return true;
        }
    }
    return false;
}

bool cp_frame_shape_ahead(const struct cp_cpu *cpu, struct cp_memory *memory, struct cp_range code,
                          uint64_t pc, bool interrupted, struct cp_frame_shape *shape)
{
    CP_AUTO_FREE struct search *search = cp_allocated(calloc(1, sizeof(*search)));
    if (!search)
        return false;
    search->waiting[search->waiting_count++] = (struct path){
        .cpu = cpu,
        .pc = pc,
        .has_lost_lr = !interrupted && cpu->lr != CP_NO_REGISTER,
        .sp = {CP_PLACE_FROM_SP, 0},
        .fp = {CP_PLACE_FROM_FP, 0},
        .sp_at_call = {interrupted ? CP_PLACE_NONE : CP_PLACE_FROM_SP, 0},
    };
    bool found = search_return(search, memory, code, shape);
    cp_map_deinit(&search->seen);
    return found;
}

bool cp_frame_shape_from_prologue(const struct cp_cpu *cpu, struct cp_memory *memory,
                                  uint64_t function, uint64_t pc, struct cp_frame_shape *shape)
{
    struct path path = {cpu, .pc = function, .sp = {CP_PLACE_FROM_SP, 0}};
    for (unsigned steps = 0; path.pc != pc && steps < PROLOGUE_MAX; steps++) {
        struct cp_effect effect = decode(cpu, memory, &path.pc);
        if (effect.kind == CP_EFFECT_INVALID || path.pc > pc)
            return false;
        if (effect.kind >= CP_EFFECT_CALL)
            break;
        follow_stack(&path, effect);
    }
    path.pushed[cpu->sp] = NOWHERE;
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++)
        shape->saved[number] = moved(path.pushed[number], -path.sp.offset);
    shape->sp = moved((place){CP_PLACE_FROM_SP, 0}, -path.sp.offset);
    return path.sp.base == CP_PLACE_FROM_SP;
}

/* Where sp is at each instruction of a function. One that two ways reach with different answers is
 * visited again with none, and so are those that follow it. */
struct depths {
    const struct cp_cpu *cpu;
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
    if (known && (!known->base || is_same(*known, sp)))
        return true;
    if (known)
        sp = *known = NOWHERE;
    else if (!(known = cp_arena_copy(&depths->arena, &sp, sizeof(sp))) ||
             !cp_map_put(&depths->places, pc, known))
        return false;
    return cp_vector_push(&depths->waiting, ((struct arrival){pc, sp}));
}

/* The function is leaving, or we have run past a call that never returns, into the next one. */
static bool gives_up_fp(const struct cp_cpu *cpu, struct cp_effect effect)
{
    return effect.kind == CP_EFFECT_LEAVE || effect.kind == CP_EFFECT_FP_FROM_SP ||
           effect.kind == CP_EFFECT_FP_UNKNOWN ||
           (effect.kind == CP_EFFECT_POP && effect.number == cpu->fp) ||
           (effect.kind == CP_EFFECT_RESTORE &&
            (effect.number == cpu->fp || effect.second == cpu->fp));
}

/* False when memory runs out, or the function is too long. */
static bool explore(struct depths *depths, struct cp_memory *memory)
{
    const struct cp_cpu *cpu = depths->cpu;
    bool whole = true;
    for (unsigned steps = 0; whole && depths->waiting.count; steps++) {
        struct arrival next = depths->waiting.items[--depths->waiting.count];
        struct path path = {cpu, .pc = next.pc, .sp = next.sp, .fp = {CP_PLACE_FROM_FP, 0}};
        struct cp_effect effect = decode(cpu, memory, &path.pc);
        uint64_t branch = 0;
        if (effect.kind == CP_EFFECT_DEAD_END)
            depths->dead_end = next;
        if (follow(&path, effect, &branch) == GOES_ON && !gives_up_fp(cpu, effect))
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
        struct cp_effect effect = decode(depths->cpu, memory, &pc);
        if (effect.kind == CP_EFFECT_INVALID || effect.kind == CP_EFFECT_FP_FROM_SP)
            return true;
        bool runs_on = effect.kind <= CP_EFFECT_CALL || effect.kind == CP_EFFECT_BRANCH;
        if (!runs_on && !cp_map_get(&depths->places, pc) &&
            !(arrive(depths, pc, sp) && explore(depths, memory)))
            return false;
    }
    return false;
}

/* Where a call pushes, the caller's fp comes next, and fp is set to sp. Elsewhere fp may point into
 * the frame, and the instructions have one size, so that the one which set it can be read. */
static place sp_after_setup(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t setup)
{
    if (cpu->call_pushes)
        return (place){CP_PLACE_FROM_FP, 0};
    uint64_t pc = setup - cpu->instruction_alignment;
    struct cp_effect effect = decode(cpu, memory, &pc);
    return effect.kind == CP_EFFECT_FP_FROM_SP ? (place){CP_PLACE_FROM_FP, -effect.amount}
                                               : NOWHERE;
}

int64_t cp_frame_depth_at(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t setup,
                          uint64_t pc)
{
    CP_CLEANUP(depths_deinit) struct depths depths = {.cpu = cpu};
    bool whole =
        arrive(&depths, setup, sp_after_setup(cpu, memory, setup)) && explore(&depths, memory);
    /* The cases are a guess, and so can only take an answer away. */
    const place *sp = whole ? cp_map_get(&depths.places, pc) : NULL;
    if (!sp || (depths.dead_end.pc && !explore_cases(&depths, memory, setup)))
        return -1;
    return sp->base == CP_PLACE_FROM_FP && sp->offset > INT32_MIN ? -sp->offset : -1;
}

static uint64_t address_of(const struct cp_cpu *cpu, place at, const struct cp_registers *registers,
                           struct cp_reader *reader)
{
    unsigned base = at.base == CP_PLACE_FROM_FP ? cpu->fp : cpu->sp;
    if (!cp_register_known(registers, base))
        cp_reader_reject(reader, registers->value[cpu->pc]);
    return registers->value[base] + (uint64_t)at.offset;
}

void cp_frame_shape_apply(const struct cp_cpu *cpu, const struct cp_frame_shape *shape,
                          struct cp_reader *reader, struct cp_registers *registers)
{
    const struct cp_registers callee = *registers;
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++) {
        place saved = shape->saved[number];
        if (saved.base)
            cp_register_load(registers, number, reader, address_of(cpu, saved, &callee, reader));
    }
    cp_register_set(registers, cpu->sp, address_of(cpu, shape->sp, &callee, reader), 0);
    cpu->unwind_leaf(reader, registers);
}
