/* Any bytes as a native library on disk: its symbols, their demangling, and its unwind rules. */
#include "input_file.h"
#include "unwind/dwarf_parts.h"
#include "unwind/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    LOOKUPS = 48
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct cp_cpu *cpu;
    if (elf_version(EV_CURRENT) == EV_NONE || cp_cpu_for_elf(EM_X86_64, ELFCLASS64, &cpu, NULL))
        abort();
    CP_AUTO_CLOSE int fd = input_file(data, size);
    CP_CLEANUP(cp_file_watch_deinit) struct cp_file_watch watch = {0};
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    if (cp_file_copy_open(fd, "input", &watch, &copy, NULL))
        return 0;
    struct cp_elf_file *elf = cp_elf_file_open(copy);
    if (!elf)
        return 0;

    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_symbol_table table = {0};
    if (!cp_elf_file_has_section(elf, ".symtab") || !cp_elf_file_symbols(elf, SHT_SYMTAB, &table))
        cp_elf_file_symbols(elf, SHT_DYNSYM, &table);
    size_t position = 0;
    uint64_t address, offset;
    cp_symbol_table_next_variable(&table, "completed.0", &position, &address);

    struct cp_frame_parts parts = {0};
    Dwarf_CFI *frames = cp_frame_parts_init(&parts, elf) ? dwarf_getcfi_elf(elf->elf) : NULL;
    for (size_t i = 0; i < cp_min(table.symbols.size / sizeof(Elf64_Sym), LOOKUPS); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, table.symbols.data + i * sizeof(symbol), sizeof(symbol));
        address = symbol.st_value + symbol.st_size / 2;
        cp_symbol_table_find(&table, address, &arena, &offset);
        const struct cp_frame_rules *rules = NULL;
        if (!cp_frame_parts_load(&parts, address) &&
            !cp_frame_rules_find(frames, 0, address, cpu, &arena, &rules) && !rules)
            abort();
    }
    dwarf_cfi_end(frames);
    cp_symbol_table_deinit(&table);
    cp_elf_file_close(elf);
    return 0;
}
