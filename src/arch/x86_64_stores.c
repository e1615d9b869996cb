/* Reading the code around a watchpoint's hit. The CPU traps after the instruction that wrote, and
 * x86 cannot be decoded backwards. So each length is tried, and one counts only if its operand is
 * the watched address. */
#include "arch/x86_64.h"

enum {
    REX_W = 0x48,
    REX_W_MASK = 0xf8,
    REX_R = 4,
    REX_B = 1,
    ADD_TO_MEMORY = 0x01,
    SUBTRACT_FROM_MEMORY = 0x29,
    RM_HAS_SIB = 4,
    RM_IS_RELATIVE = 5,
    SIB_BASE_ALONE = 0x24,
    SHORTEST = 3,
    LONGEST = 8,
    /* A variable that a function uses as soon as a call has returned lies within these bytes. */
    NEARBY = 48,
};

static uint64_t register_at(const struct cp_registers *registers, unsigned low, bool is_extended)
{
    return registers->value[cp_cpu_x86_64.from_encoding[low + (is_extended ? 8 : 0)]];
}

/*   48 01 98 88 06 00 00    add [rax+0x688], rbx
 *   49 29 46 10             sub [r14+0x10], rax    */
static bool decode(struct cp_span code, const struct cp_registers *registers, uint64_t address,
                   int64_t *amount)
{
    uint8_t rex = code.data[0], opcode = code.data[1], modrm = code.data[2];
    unsigned mode = modrm >> 6, source = modrm >> 3 & 7, base = modrm & 7;
    bool is_plain = mode != 3 && !(mode == 0 && base == RM_IS_RELATIVE);
    size_t start = SHORTEST + (base == RM_HAS_SIB), width = mode == 2 ? sizeof(int32_t) : mode;
    if ((rex & REX_W_MASK) != REX_W || !is_plain || start + width != code.size ||
        (opcode != ADD_TO_MEMORY && opcode != SUBTRACT_FROM_MEMORY) ||
        (base == RM_HAS_SIB && code.data[SHORTEST] != SIB_BASE_ALONE))
        return false;
    int32_t displacement = 0;
    memcpy(&displacement, code.data + start, width);
    if (width == 1 && displacement > INT8_MAX)
        displacement -= UINT8_MAX + 1;
    if (register_at(registers, base, rex & REX_B) + (uint64_t)displacement != address)
        return false;
    uint64_t value = register_at(registers, source, rex & REX_R);
    *amount = (int64_t)(opcode == ADD_TO_MEMORY ? value : -value);
    return true;
}

bool cp_x86_64_find_addition(struct cp_memory *memory, const struct cp_registers *registers,
                             uint64_t address, int64_t *amount)
{
    uint8_t code[LONGEST];
    size_t done;
    if (memory->read(memory, registers->value[CP_RIP] - LONGEST, code, LONGEST, &done))
        return false;
    for (size_t size = SHORTEST; size <= LONGEST; size++) {
        if (decode((struct cp_span){code + LONGEST - size, size}, registers, address, amount))
            return true;
    }
    return false;
}

/*   48 8d 05 xx xx xx xx    lea rax, [rip+variable]
 *   48 8b 0d xx xx xx xx    mov rcx, [rip+variable]    */
bool cp_x86_64_soon_uses(struct cp_memory *memory, uint64_t pc, uint64_t variable)
{
    uint8_t code[NEARBY];
    size_t done;
    if (memory->read(memory, pc, code, NEARBY, &done))
        return false;
    for (size_t end = SHORTEST + sizeof(int32_t); end <= NEARBY; end++) {
        int32_t displacement;
        memcpy(&displacement, code + end - sizeof(displacement), sizeof(displacement));
        if (pc + end + (uint64_t)displacement == variable)
            return true;
    }
    return false;
}
