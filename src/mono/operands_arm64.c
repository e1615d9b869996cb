/* On arm64 an address is built up in a register, in one of three ways:
 *
 *     adrp x0, page               adrp x0, page             adrp x0, page
 *     ldr w1, [x0, #rest]         add x0, x0, #rest         ldr x0, [x0, #slot]    in the GOT
 *                                 ldr w1, [x0, #more]       ldr w1, [x0]
 *
 * GCC reaches all the static variables of a file from one such sum, its section anchor, which is
 * the address of none in particular. So the registers are followed, and an address counts only
 * where it is read, written, taken from the GOT or passed to a function. */
#include "arch/arm64_operands.h"
#include "mono/operands_scan.h"

cp_mono_scanner cp_mono_scan_arm64;

enum {
    ARGUMENT_COUNT = 8,
    ADRP_SHIFT = 12,
    FORK_MAX = 32,
};

struct registers {
    uint64_t value[CP_ARM64_SP + 1]; /* 0 if unknown, as the last always is */
    uint32_t is_page;                /* a bit for each that is straight from an adrp */
    uint32_t is_used;                /* and for each that has served as a base since it was set */
};

struct tracker {
    struct cp_mono_scan *scan;
    struct registers now;
    /* What the registers held at branches to code that is still ahead. */
    struct fork {
        uint64_t target;
        struct registers registers;
    } forks[FORK_MAX];
    uint64_t found;
};

static void set(struct tracker *tracker, unsigned number, uint64_t value)
{
    tracker->now.value[number] = number == CP_ARM64_SP ? 0 : value;
    tracker->now.is_page &= ~(1U << number);
    tracker->now.is_used &= ~(1U << number);
}

static void offer(struct tracker *tracker, uint64_t address, unsigned width)
{
    if (!tracker->found && mono_scan_offer(tracker->scan, address, width))
        tracker->found = address;
}

static void follow_access(struct tracker *tracker, const struct cp_arm64_access *access)
{
    const struct cp_mono_operand_search *search = tracker->scan->search;
    uint64_t base = tracker->now.value[access->base], address = base + access->offset, loaded = 0;
    bool is_from_got = (tracker->now.is_page >> access->base & 1) && access->is_load &&
                       cp_range_contains(search->image->relro, address);
    tracker->now.is_used |= 1U << access->base;
    if (is_from_got) {
        struct cp_reader reader = cp_reader_over(search->memory);
        loaded = cp_read_pointer(&reader, address);
        offer(tracker, loaded, 0);
    }
    for (uint64_t i = 0; base && !is_from_got && i < access->count; i++)
        offer(tracker, address + i * access->size, access->size);

    if (access->movement)
        set(tracker, access->base, 0);
    bool changes_data = (access->is_load || access->is_atomic) && !access->is_vector;
    for (unsigned i = 0; changes_data && i < access->count; i++)
        set(tracker, access->data[i], loaded);
}

/* Whether an instruction that is no access and no branch may write to the general register in its
 * low five bits. Those that do not are hints, conditional comparisons and most vector work. */
static bool may_write(uint32_t word)
{
    bool is_vector_work = (word & 0x0e000000) == 0x0e000000;
    if (is_vector_work)
        return (word & 0x5f20fc00) == 0x1e200000 || (word & 0xbfe0ec00) == 0x0e002c00;
    return (word & 0x1fe00000) != 0x1a400000;
}

static void follow_arithmetic(struct tracker *tracker, uint32_t word, uint64_t pc)
{
    unsigned target = cp_arm64_bits(word, 0, 5);
    const uint64_t *value = tracker->now.value;
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t distance =
            cp_arm64_extend_sign(cp_arm64_bits(word, 5, 19) << 2 | cp_arm64_bits(word, 29, 2), 21);
        bool is_page = cp_arm64_bits(word, 31, 1);
        set(tracker, target,
            is_page ? ((pc >> ADRP_SHIFT) + distance) << ADRP_SHIFT : pc + distance);
        tracker->now.is_page |= is_page ? 1U << target : 0;
    } else if ((word & 0xbf800000) == 0x91000000) { /* add or sub xD, xN, #number */
        uint64_t base = value[cp_arm64_bits(word, 5, 5)];
        uint64_t number = cp_arm64_bits(word, 10, 12) << (12 * cp_arm64_bits(word, 22, 1));
        uint64_t sum = cp_arm64_bits(word, 30, 1) ? base - number : base + number;
        tracker->now.is_used |= 1U << cp_arm64_bits(word, 5, 5);
        set(tracker, target, base ? sum : 0);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov xD, xM */
        set(tracker, target, value[cp_arm64_bits(word, 16, 5)]);
    } else if (may_write(word)) {
        set(tracker, target, 0);
    }
}

/* A register that has served as a base is merely left over. */
static void follow_call(struct tracker *tracker)
{
    uint32_t left_over = tracker->now.is_page | tracker->now.is_used;
    for (unsigned number = 0; number < ARGUMENT_COUNT; number++) {
        if (!(left_over >> number & 1))
            offer(tracker, tracker->now.value[number], 0);
    }
    for (unsigned number = 0; number < CP_X19; number++)
        set(tracker, number, 0);
}

static void note_fork(struct tracker *tracker, uint64_t pc, uint64_t target)
{
    for (size_t i = 0; target > pc && i < FORK_MAX; i++) {
        if (tracker->forks[i].target <= pc) {
            tracker->forks[i] = (struct fork){target, tracker->now};
            return;
        }
    }
}

/* The code after a jump or a return is reached only by a branch. */
static void resume_at(struct tracker *tracker, uint64_t pc)
{
    tracker->now = (struct registers){0};
    for (size_t i = 0; i < FORK_MAX; i++) {
        if (tracker->forks[i].target == pc)
            tracker->now = tracker->forks[i].registers;
    }
}

/* Whether control can pass to the next instruction. */
static bool follow_branch(struct tracker *tracker, struct cp_arm64_branch branch, uint64_t pc)
{
    uint64_t target = pc + branch.distance;
    switch (branch.kind) {
    case CP_ARM64_RETURN:
    case CP_ARM64_TRAP:
    case CP_ARM64_JUMP_REGISTER:
        return false;
    case CP_ARM64_CALL:
        mono_scan_branch(tracker->scan, target, false);
        follow_call(tracker);
        return true;
    case CP_ARM64_CALL_REGISTER:
        follow_call(tracker);
        return true;
    default:
        mono_scan_branch(tracker->scan, target, true);
        if (cp_range_contains(tracker->scan->inside, target))
            note_fork(tracker, pc, target);
        else if (branch.kind == CP_ARM64_JUMP)
            follow_call(tracker);
        return branch.kind != CP_ARM64_JUMP;
    }
}

uint64_t cp_mono_scan_arm64(struct cp_mono_scan *scan)
{
    struct tracker tracker = {.scan = scan};
    struct cp_cursor code = cp_cursor_at(scan->code, 0);
    while (!tracker.found && cp_cursor_remaining(&code) >= CP_ARM64_INSTRUCTION_SIZE) {
        uint64_t pc = scan->inside.start + code.position, next = pc + CP_ARM64_INSTRUCTION_SIZE;
        uint32_t word = cp_cursor_u32(&code);
        struct cp_arm64_access access;
        struct cp_arm64_branch branch = cp_arm64_branch_of(word);
        if (cp_arm64_access_of(word, &access)) {
            follow_access(&tracker, &access);
        } else if (branch.kind == CP_ARM64_NO_BRANCH) {
            follow_arithmetic(&tracker, word, pc);
        } else if (!follow_branch(&tracker, branch, pc)) {
            if (next > scan->reach)
                break;
            resume_at(&tracker, next);
        }
    }
    return tracker.found;
}
