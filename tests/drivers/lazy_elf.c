/* Compares what an ELF file says of some of its functions when it is loaded in parts, afresh for
 * each, and when it is loaded whole. Prints how many had a name, unwind rules and a line. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "unwind/debug_info.h"
#include "unwind/dwarf_parts.h"
#include "unwind/rules.h"

enum {
    SAMPLES = 100
};

struct reading {
    struct cp_elf_file *file;
    struct cp_frame_parts parts;
    Dwarf_CFI *frames;
    struct cp_symbol_table symbols;
    struct cp_debug_info info;
    struct cp_arena arena;
};

struct facts {
    const char *name, *file;
    uint32_t line;
    const struct cp_frame_rules *rules;
};

static void begin(struct reading *reading, const char *path, struct cp_file_watch *watch)
{
    CP_AUTO_CLOSE int fd = -1;
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    if (cp_file_open(AT_FDCWD, path, &fd, NULL) || cp_file_copy_open(fd, path, watch, &copy, NULL))
        abort();
    struct cp_elf_file *file = cp_elf_file_open(copy);
    *reading = (struct reading){file, .info.file = file};
    if (!cp_elf_file_symbols(file, SHT_SYMTAB, &reading->symbols) ||
        !cp_frame_parts_init(&reading->parts, file))
        abort();
    reading->frames = dwarf_getcfi_elf(file->elf);
}

static void end(struct reading *reading)
{
    cp_debug_info_deinit(&reading->info);
    cp_symbol_table_deinit(&reading->symbols);
    dwarf_cfi_end(reading->frames);
    cp_elf_file_close(reading->file);
    cp_arena_deinit(&reading->arena);
}

static struct facts ask(struct reading *reading, const struct cp_cpu *cpu, uint64_t address)
{
    struct facts facts = {0};
    uint64_t offset;
    if (cp_frame_parts_load(&reading->parts, address) ||
        cp_frame_rules_find(reading->frames, 0, address, cpu, &reading->arena, &facts.rules))
        facts.rules = NULL;
    facts.name = cp_symbol_table_find(&reading->symbols, address, &reading->arena, &offset);
    facts.file = cp_debug_info_line(&reading->info, address, &facts.line);
    return facts;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool are_same(struct facts a, struct facts b)
{
    bool has_same_frame = a.rules && b.rules
                              ? a.rules->cfa.ops->number == b.rules->cfa.ops->number &&
                                    a.rules->cfa.ops->number2 == b.rules->cfa.ops->number2
                              : a.rules == b.rules;
    return has_same_frame && is_same_text(a.name, b.name) && is_same_text(a.file, b.file) &&
           a.line == b.line;
}

int main(int argc, char **argv)
{
    const struct cp_cpu *cpu;
    if (argc != 2 || elf_version(EV_CURRENT) == EV_NONE ||
        cp_cpu_for_elf(EM_X86_64, ELFCLASS64, &cpu, NULL))
        return 2;
    struct cp_file_watch watch = {0};
    struct reading whole, parts;
    begin(&whole, argv[1], NULL);
    size_t count = whole.symbols.symbols.size / sizeof(Elf64_Sym), names = 0, rules = 0, lines = 0;
    for (size_t i = 0; i < count; i += count / SAMPLES + 1) {
        Elf64_Sym symbol;
        memcpy(&symbol, whole.symbols.symbols.data + i * sizeof(symbol), sizeof(symbol));
        uint64_t address = symbol.st_value + symbol.st_size / 2;
        begin(&parts, argv[1], &watch);
        struct facts facts = ask(&parts, cpu, address);
        if (!are_same(facts, ask(&whole, cpu, address)))
            fprintf(stderr, "they differ at %#zx\n", (size_t)address);
        names += facts.name != NULL;
        rules += facts.rules != NULL;
        lines += facts.file != NULL;
        end(&parts);
    }
    end(&whole);
    printf("%zu %zu %zu\n", names, rules, lines);
    return 0;
}
