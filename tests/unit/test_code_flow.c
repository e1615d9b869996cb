/* Reading code must find the same caller as its unwind information does. zlib has both. */
#include <dlfcn.h>
#include <fcntl.h>
#include <zlib.h>

#include "arch/host.h"
#include "base/file.h"
#include "unit.h"
#include "unwind/code_flow.h"
#include "unwind/elf_file.h"
#include "unwind/rules.h"

enum {
    STACK = 0x100000,
    FRAME_POINTER = STACK + 0x8000,
};

struct library {
    struct cp_memory memory;
    struct cp_range code;
    uint64_t bias;
    Dwarf_CFI *cfi;
    struct cp_arena arena;
    size_t tried, found;
    bool is_lr_in_both; /* the register and its slot, so that either may be named */
};

/* Our own code, and a stack on which each word holds its address. */
static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    const struct library *library = CP_CONTAINER_OF(memory, struct library, memory);
    bool is_code = cp_range_contains(library->code, address);
    *done = cp_min(size, is_code ? library->code.end - address : sizeof(address));
    memcpy(buffer, is_code ? (const void *)(uintptr_t)address : &address, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

static void compare_at(struct library *library, uint64_t pc, bool interrupted)
{
    const struct cp_cpu *cpu = CP_HOST_CPU;
    struct cp_frame_shape shape;
    library->tried++;
    if (!cp_frame_shape_ahead(cpu, &library->memory, library->code, pc, interrupted, &shape))
        return;
    library->found++;

    struct cp_registers callee = {0};
    for (unsigned number = 0; number < cpu->register_count; number++)
        cp_register_set(&callee, number, number, 0);
    callee.value[cpu->sp] = STACK;
    callee.value[cpu->fp] = FRAME_POINTER;
    callee.value[cpu->pc] = pc;

    const struct cp_frame_rules *rules;
    assert_int_equal(cp_frame_rules_find(library->cfi, library->bias, pc - !interrupted, cpu,
                                         &library->arena, &rules),
                     CLRPEEK_OK);
    struct cp_reader reader = cp_reader_over(&library->memory);
    struct cp_registers ours = callee, theirs = callee;
    cp_frame_shape_apply(cpu, &shape, &reader, &ours);
    cp_frame_rules_apply(rules, cpu, &reader, &callee, &theirs);
    assert_int_equal(reader.status, CLRPEEK_OK);

    /* Where both sp and fp lead to the caller, the two ways may go by different ones. */
    if ((ours.value[cpu->sp] > FRAME_POINTER) != (theirs.value[cpu->sp] > FRAME_POINTER))
        return;
    /* In an epilogue, the information still names the slot of a register that was popped. */
    uint64_t compared =
        CP_REGISTER_BIT(cpu->pc) | CP_REGISTER_BIT(cpu->sp) | (interrupted ? 0 : cpu->callee_saved);
    if (library->is_lr_in_both)
        compared &= ~CP_REGISTER_BIT(cpu->pc);
    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (compared >> number & 1 && ours.value[number] != theirs.value[number])
            fail_msg("%s differs at 0x%zx", cpu->register_names[number], pc - library->bias);
    }
}

static void compare_function(struct library *library, uint64_t pc, uint64_t size)
{
    bool may_be_padding = false;
    for (uint64_t end = pc + size; pc < end;) {
        struct cp_effect effect =
            CP_HOST_CPU->effect_of((struct cp_span){(const uint8_t *)(uintptr_t)pc, end - pc});
        assert_int_not_equal(effect.kind, CP_EFFECT_INVALID);
        /* Padding is never run, and leads into code with another frame. It ends where code is
         * aligned. */
        may_be_padding &= effect.kind == CP_EFFECT_NONE && pc % 16;
        if (!may_be_padding && pc % 8 == 0)
            compare_at(library, pc, true);
        pc += effect.size;
        if (effect.kind == CP_EFFECT_SAVE || effect.kind == CP_EFFECT_RESTORE)
            library->is_lr_in_both |=
                effect.number == CP_HOST_CPU->lr || effect.second == CP_HOST_CPU->lr;
        library->is_lr_in_both &= effect.kind < CP_EFFECT_CALL;
        may_be_padding |= effect.kind >= CP_EFFECT_CALL && effect.kind != CP_EFFECT_BRANCH;
        if (effect.kind == CP_EFFECT_CALL)
            compare_at(library, pc, false);
    }
}

static void test_agrees_with_unwind_information(CP_UNUSED void **state)
{
    Dl_info loaded;
    assert_true(dladdr(zlibVersion(), &loaded));
    CP_AUTO_CLOSE int fd = open(loaded.dli_fname, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    assert_int_equal(cp_file_copy_open(fd, loaded.dli_fname, NULL, &copy, NULL), CLRPEEK_OK);
    struct cp_elf_file *file = cp_elf_file_open(copy);
    struct cp_symbol_table table = {0};
    assert_true(cp_elf_file_symbols(file, SHT_DYNSYM, &table));
    struct library library = {
        {read_memory}, .bias = (uintptr_t)loaded.dli_fbase, .cfi = dwarf_getcfi_elf(file->elf)};

    const Elf64_Phdr *segments = elf64_getphdr(file->elf);
    for (size_t i = 0; i < elf64_getehdr(file->elf)->e_phnum; i++) {
        uint64_t start = library.bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            library.code = (struct cp_range){start, start + segments[i].p_filesz};
    }
    const Elf64_Sym *symbols = (const void *)table.symbols.data;
    for (size_t i = 0; i < table.symbols.size / sizeof(*symbols); i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF)
            compare_function(&library, library.bias + symbols[i].st_value, symbols[i].st_size);
    }
    print_message("%zu of %zu places led to a return\n", library.found, library.tried);
    assert_true(library.tried > 500 && library.found > library.tried * 8 / 10);

    cp_arena_deinit(&library.arena);
    dwarf_cfi_end(library.cfi);
    cp_elf_file_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_agrees_with_unwind_information)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
