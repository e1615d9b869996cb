#include "unwind/symbol_table.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"

enum {
    SCANS_BEFORE_SORTING = 64, /* about what a sort costs */
    ALIASES_MAX = 1024,
    NAME_MAX_LENGTH = 4096,
};

struct match {
    Elf64_Sym symbol;
    const char *name; /* NULL while there is none */
    size_t length;
};

static bool read_function(const struct cp_symbol_table *table, size_t index, Elf64_Sym *symbol)
{
    memcpy(symbol, table->symbols.data + index * sizeof(*symbol), sizeof(*symbol));
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (type == STT_FUNC || (type == STT_NOTYPE && symbol->st_size));
}

/* Of several names for one function, the public one is exported, unadorned and short. */
static bool is_better(const struct match *a, const struct match *b)
{
    bool a_local = ELF64_ST_BIND(a->symbol.st_info) == STB_LOCAL;
    bool b_local = ELF64_ST_BIND(b->symbol.st_info) == STB_LOCAL;
    if (a_local != b_local)
        return b_local;
    if ((a->name[0] == '_') != (b->name[0] == '_'))
        return b->name[0] == '_';
    return a->length != b->length ? a->length < b->length : memcmp(a->name, b->name, a->length) < 0;
}

static void consider(const struct cp_symbol_table *table, const Elf64_Sym *symbol, uint64_t address,
                     struct match *best)
{
    /* A symbol without a size vouches for its first byte alone. */
    if (address < symbol->st_value || address - symbol->st_value >= cp_max(symbol->st_size, 1))
        return;
    struct cp_span rest = cp_span_from(table->strings, symbol->st_name);
    rest.size = cp_min(rest.size, NAME_MAX_LENGTH);
    struct cp_cursor cursor = cp_cursor_at(rest, 0);
    cursor.failed |= !cp_file_load_string(table->file, rest);
    struct match match = {*symbol, cp_cursor_string(&cursor), 0};
    match.length = strcspn(match.name, "@");
    if (match.length && (!best->name || is_better(&match, best)))
        *best = match;
}

/* Both searches consider only the symbols that start last at or before the address. */
static struct match scan(const struct cp_symbol_table *table, uint64_t address)
{
    struct match best = {0};
    uint64_t start = 0;
    for (size_t i = 0; i < table->symbols.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        if (!read_function(table, i, &symbol) || symbol.st_value - start > address - start)
            continue;
        if (symbol.st_value > start)
            best.name = NULL;
        start = symbol.st_value;
        consider(table, &symbol, address, &best);
    }
    return best;
}

static struct match search_sorted(const struct cp_symbol_table *table, uint64_t address)
{
    const Elf64_Sym *symbols = table->sorted.items;
    size_t end = 0;
    for (size_t high = table->sorted.count; end < high;) {
        size_t middle = end + (high - end) / 2;
        if (symbols[middle].st_value <= address)
            end = middle + 1;
        else
            high = middle;
    }
    struct match best = {0};
    for (size_t i = end;
         i > 0 && end - i < ALIASES_MAX && symbols[i - 1].st_value == symbols[end - 1].st_value;
         i--)
        consider(table, &symbols[i - 1], address, &best);
    return best;
}

static int compare_symbols(const void *left, const void *right)
{
    const Elf64_Sym *a = left;
    const Elf64_Sym *b = right;
    return (a->st_value > b->st_value) - (a->st_value < b->st_value);
}

/* If memory runs out, lookups go on scanning. */
static void sort(struct cp_symbol_table *table)
{
    size_t count = table->symbols.size / sizeof(Elf64_Sym);
    if (!cp_vector_reserve(&table->sorted, count))
        return;
    for (size_t i = 0; i < count; i++)
        table->sorted.count += read_function(table, i, &table->sorted.items[table->sorted.count]);
    cp_vector_sort(&table->sorted, compare_symbols);
}

struct demangling {
    struct cp_text text;
    jmp_buf give_up;
};

/* A short name can expand exponentially. The demangler allocates nothing, so leaving is safe. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    cp_text_append_bytes(&demangling->text, piece, length);
    if (demangling->text.failed)
        longjmp(demangling->give_up, 1);
}

static bool demangle(const char *name, struct demangling *demangling)
{
    if (setjmp(demangling->give_up))
        return false;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, demangling);
}

const char *cp_symbol_table_find(struct cp_symbol_table *table, uint64_t address,
                                 struct cp_arena *arena, uint64_t *offset)
{
    if (table->scans++ == SCANS_BEFORE_SORTING)
        sort(table);
    struct match match = table->sorted.items ? search_sorted(table, address) : scan(table, address);
    const char *name = match.name ? cp_arena_strndup(arena, match.name, match.length) : NULL;
    if (!name)
        return NULL;
    *offset = address - match.symbol.st_value;

    struct demangling demangling = {0};
    if (demangle(name, &demangling))
        name = cp_text_keep(&demangling.text, arena);
    cp_text_deinit(&demangling.text);
    return name;
}

bool cp_symbol_table_next_variable(const struct cp_symbol_table *table, const char *name,
                                   size_t *position, uint64_t *address)
{
    size_t size = strlen(name) + 1;
    while (*position < table->symbols.size / sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, table->symbols.data + (*position)++ * sizeof(symbol), sizeof(symbol));
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF)
            continue;
        struct cp_span text =
            cp_file_load(table->file, cp_span_slice(table->strings, symbol.st_name, size));
        if (text.data && memcmp(text.data, name, size) == 0) {
            *address = symbol.st_value;
            return true;
        }
    }
    return false;
}

void cp_symbol_table_deinit(struct cp_symbol_table *table)
{
    cp_vector_deinit(&table->sorted);
}
