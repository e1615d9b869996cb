#include "unwind/debug_info.h"

#include <dwarf.h>
#include <setjmp.h>

#include "base/allocation.h"
#include "unwind/dwarf_parts.h"

enum {
    UNIT_RANGES_MAX = 4 * 1024 * 1024
};

/* libdw exits when memory runs out, unless a handler leaves by another way. The handler gets no
 * argument, so the way out is kept per thread. It means something only during a call. */
static _Thread_local jmp_buf *way_out;

__attribute__((noreturn)) static void leave_libdw(void)
{
    longjmp(*way_out, 1);
}

#define EMPTY_SECTION_NAMES "\0.debug_line"

struct empty_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[sizeof(EMPTY_SECTION_NAMES)];
};

/* Unless it is given a supplementary (dwz) file, libdw opens whatever path the DWARF names. */
static Dwarf *open_empty(struct cp_debug_info *info)
{
    struct empty_file *file = cp_arena_new(&info->arena, struct empty_file, 1);
    if (!file)
        return NULL;
    uint64_t names = offsetof(struct empty_file, names);
    *file = (struct empty_file){
        .header = cp_elf_file_header(EM_NONE),
        .sections[1] = {.sh_type = SHT_STRTAB, .sh_offset = names, .sh_size = sizeof(file->names)},
        .sections[2] = {.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = names, .sh_size = 1},
        .names = EMPTY_SECTION_NAMES,
    };
    file->header.e_shoff = offsetof(struct empty_file, sections);
    file->header.e_shnum = CP_COUNT_OF(file->sections);
    file->header.e_shstrndx = 1;
    info->empty_elf = elf_memory((char *)file, sizeof(*file));
    return info->empty_elf ? dwarf_begin_elf(info->empty_elf, DWARF_C_READ, NULL) : NULL;
}

static bool is_usable(struct cp_debug_info *info)
{
    if (info->file && !info->opened) {
        info->opened = true;
        info->empty_dwarf = open_empty(info);
        if (info->empty_dwarf && cp_dwarf_load_compressed(info->file))
            info->dwarf = dwarf_begin_elf(info->file->elf, DWARF_C_READ, NULL);
        if (info->dwarf) {
            dwarf_new_oom_handler(info->dwarf, leave_libdw);
            dwarf_setalt(info->dwarf, info->empty_dwarf);
        }
    }
    return info->dwarf && !info->out_of_memory;
}

/* Every libdw call that can allocate for the DWARF is made inside `work`. */
static void guarded(struct cp_debug_info *info, void (*work)(struct cp_debug_info *, void *),
                    void *argument)
{
    CP_WATCH_FOR_ENOMEM();
    if (!is_usable(info))
        return;
    jmp_buf here;
    way_out = &here;
    if (setjmp(here))
        info->out_of_memory = true;
    else
        work(info, argument);
    way_out = NULL;
}

static void get_frames(struct cp_debug_info *info, void *result)
{
    *(Dwarf_CFI **)result = dwarf_getcfi(info->dwarf);
}

Dwarf_CFI *cp_debug_info_frames(struct cp_debug_info *info)
{
    Dwarf_CFI *cfi = NULL;
    struct cp_span frames = cp_elf_file_section(info->file, ".debug_frame").bytes;
    if (frames.data && cp_file_load(info->file->copy, frames).data)
        guarded(info, get_frames, &cfi);
    return cfi;
}

static int compare_starts(const void *left, const void *right)
{
    const struct cp_unit_range *a = left;
    const struct cp_unit_range *b = right;
    return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

/* libdw's own index comes from .debug_aranges, which clang does not write. */
static void index_units(struct cp_debug_info *info)
{
    info->indexed = true;
    size_t seen = 0;
    Dwarf_Off offset = 0;
    struct cp_unit_range entry;
    while (cp_dwarf_next_unit(info->file, info->dwarf, &offset, &entry.unit)) {
        Dwarf_Addr base;
        ptrdiff_t next = 0;
        while (seen++ < UNIT_RANGES_MAX &&
               (next = dwarf_ranges(&entry.unit, next, &base, &entry.range.start,
                                    &entry.range.end)) > 0) {
            /* Linkers move the code that they discard to address 0. */
            bool real = entry.range.start && entry.range.start < entry.range.end;
            if (real && !cp_vector_push(&info->units, entry))
                leave_libdw();
        }
    }
    cp_vector_sort(&info->units, compare_starts);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct cp_unit_range *entry = item;
    return (address >= entry->range.end) - (address < entry->range.start);
}

struct line_query {
    uint64_t address;
    const char *file;
    int line;
};

static void find_line(struct cp_debug_info *info, void *argument)
{
    struct line_query *query = argument;
    if (!info->indexed)
        index_units(info);
    if (!info->units.count)
        return;
    struct cp_unit_range *entry = bsearch(&query->address, info->units.items, info->units.count,
                                          sizeof(*entry), compare_address);
    bool is_loaded = entry && cp_dwarf_load_lines(info->file, &entry->unit);
    Dwarf_Line *row = is_loaded ? dwarf_getsrc_die(&entry->unit, query->address) : NULL;
    if (!row || dwarf_lineno(row, &query->line) != 0 || query->line <= 0)
        return;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&entry->unit, DW_AT_comp_dir, &attribute));
    const char *file = dwarf_linesrc(row, NULL, NULL);
    bool relative = file && file[0] != '/' && folder && folder[0] == '/';
    query->file = relative ? cp_arena_printf(&info->arena, "%s/%s", folder, file) : file;
}

const char *cp_debug_info_line(struct cp_debug_info *info, uint64_t address, uint32_t *line)
{
    struct line_query query = {.address = address};
    guarded(info, find_line, &query);
    *line = query.file ? (uint32_t)query.line : 0;
    return query.file;
}

void cp_debug_info_deinit(struct cp_debug_info *info)
{
    dwarf_end(info->dwarf);
    dwarf_end(info->empty_dwarf);
    elf_end(info->empty_elf);
    cp_vector_deinit(&info->units);
    cp_arena_deinit(&info->arena);
}
