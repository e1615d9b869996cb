/* Finding a core's program and libraries from the dynamic loader's records, as a debugger does:
 * the program's DT_DEBUG leads to struct r_debug, and that to the list of struct link_map. glibc
 * and musl both keep to <link.h>. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "format/elf_notes.h"
#include "target/core_files.h"
#include "target/core_recovery.h"
#include "target/root.h"

enum {
    PROGRAM_HEADERS_MAX = 64,
    DYNAMIC_ENTRIES_MAX = 1024,
    LIBRARIES_MAX = 16 * 1024,
    ENVIRONMENT_MAX = 256 * 1024,
};

struct rendezvous {
    int32_t version;
    uint64_t first;
};

struct link {
    uint64_t bias, name, dynamic, next, previous;
};

struct module {
    const char *path;
    Elf64_Phdr segments[PROGRAM_HEADERS_MAX];
    size_t count;
};

static bool decode_headers(struct cp_span start, struct module *module)
{
    Elf64_Ehdr header = {0};
    if (start.size >= sizeof(header))
        memcpy(&header, start.data, sizeof(header));
    struct cp_span table =
        cp_span_slice(start, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    if (!cp_elf_is_program(&header) || !table.data || table.size > sizeof(module->segments))
        return false;
    memcpy(module->segments, table.data, table.size);
    module->count = header.e_phnum;
    return true;
}

/* A core has the first page of each ELF file, unless coredump_filter lacks 0x10. */
static bool read_module(struct cp_core *core, const char *name, uint64_t header,
                        struct module *module)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof(path), "%s%s%s", name[0] == '/' ? "" : core->recovery.folder,
             name[0] == '/' ? "" : "/", name);
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    module->path = cp_recovery_find_file(core, path, &copy);
    uint8_t page[CP_SMALLEST_PAGE];
    size_t size;
    cp_core_read_dumped(core, header, page, sizeof(page), &size);
    return module->path &&
           (decode_headers((struct cp_span){page, size}, module) ||
            (copy && decode_headers(cp_file_load_start(copy, copy->bytes, sizeof(page)), module)));
}

/* 0 if there is no such segment. */
static uint64_t address_of(const struct module *module, uint32_t type)
{
    for (size_t i = 0; i < module->count; i++) {
        if (module->segments[i].p_type == type)
            return module->segments[i].p_vaddr;
    }
    return 0;
}

static void add_module(struct cp_core *core, const struct module *module, uint64_t bias)
{
    for (const Elf64_Phdr *each = module->segments; each < module->segments + module->count;
         each++) {
        if (each->p_type == PT_LOAD)
            cp_recovery_add(core, module->path, bias + each->p_vaddr, each->p_offset,
                            each->p_filesz);
    }
}

/* Relative paths count from a working folder that only PWD may tell. The environment lies on the
 * stack, just below the program's name. "" if it is not known. */
static const char *read_folder(struct cp_core *core, uint64_t program_name)
{
    static const char KEY[] = "\0PWD=";
    const struct cp_region *stack = cp_source_find_region(&core->source, program_name);
    size_t size = stack ? cp_min(program_name - stack->range.start, ENVIRONMENT_MAX) : 0;
    CP_AUTO_FREE char *strings = calloc(size + 1, 1);
    if (!strings)
        return NULL;
    struct cp_reader reader = cp_reader_over(&core->source.memory);
    cp_read_bytes(&reader, program_name - size, strings, size);
    const char *found = memmem(strings, size, KEY, sizeof(KEY) - 1);
    const char *folder = found && found[sizeof(KEY) - 1] == '/' ? found + sizeof(KEY) - 1 : "";
    return cp_arena_strndup(&core->source.arena, folder, strnlen(folder, PATH_MAX - 1));
}

/* Gives the address of its dynamic section, which is 0 for a static program. */
static bool add_program(struct cp_core *core, uint64_t *dynamic)
{
    struct cp_core_recovery *recovery = &core->recovery;
    char name[PATH_MAX];
    struct cp_reader reader = cp_reader_over(&core->source.memory);
    cp_read_string(&reader, recovery->program_name, name, sizeof(name));
    recovery->folder = read_folder(core, recovery->program_name);
    recovery->out_of_memory |= !recovery->folder;
    struct module program;
    uint64_t header = cp_align_down(recovery->program_headers, core->source.page_size);
    if (!*name || !recovery->folder || !read_module(core, name, header, &program))
        return false;
    uint64_t bias = header - cp_align_down(address_of(&program, PT_LOAD), core->source.page_size);
    add_module(core, &program, bias);
    recovery->program = program.path;
    *dynamic = address_of(&program, PT_DYNAMIC) ? bias + address_of(&program, PT_DYNAMIC) : 0;
    return true;
}

static uint64_t find_first_link(struct cp_reader *reader, uint64_t dynamic)
{
    for (size_t i = 0; i < DYNAMIC_ENTRIES_MAX; i++) {
        Elf64_Dyn entry;
        cp_read_bytes(reader, dynamic + i * sizeof(entry), &entry, sizeof(entry));
        if (entry.d_tag == DT_DEBUG)
            return cp_read_pointer(reader, entry.d_un.d_ptr + offsetof(struct rendezvous, first));
        if (entry.d_tag == DT_NULL)
            break;
    }
    return 0;
}

static void add_library(struct cp_core *core, const char *name, const struct link *link)
{
    struct module library;
    if (read_module(core, name, link->bias, &library) &&
        link->bias + address_of(&library, PT_DYNAMIC) == link->dynamic)
        add_module(core, &library, link->bias);
    else
        cp_note_gap(&core->source.notes, CP_CORE_INCOMPLETE,
                    "the core has no headers of %s, and that file is missing or another build; "
                    "give it with --sysroot",
                    name);
}

/* False unless the list was read to its end. */
static bool add_libraries(struct cp_core *core, uint64_t dynamic)
{
    struct cp_reader reader = cp_reader_over(&core->source.memory);
    uint64_t previous = 0;
    uint64_t address = find_first_link(&reader, dynamic);
    for (size_t count = 0; address; count++) {
        struct link link;
        char name[PATH_MAX];
        cp_read_bytes(&reader, address, &link, sizeof(link));
        if (reader.status || link.previous != previous || count == LIBRARIES_MAX)
            return false;
        /* The program is first. The vDSO has no file, and a name without a folder. */
        if (previous && link.bias != core->vdso) {
            cp_read_string(&reader, link.name, name, sizeof(name));
            if (strchr(name, '/'))
                add_library(core, name, &link);
        }
        previous = address;
        address = link.next;
    }
    return previous && !reader.status;
}

cp_status cp_core_recover_libraries(struct cp_core *core, struct clrpeek_error *error)
{
    /* The name of the loader itself is in the program's file, which may have to stand in. */
    uint64_t dynamic;
    bool is_whole = add_program(core, &dynamic) && cp_recovery_apply(core) &&
                    (!dynamic || add_libraries(core, dynamic));
    if (!cp_recovery_apply(core))
        return cp_fail_no_memory(error);
    if (is_whole)
        cp_note_warning(
            &core->source.notes, CP_CORE_INCOMPLETE,
            "the core has no list of mapped files (NT_FILE), so libraries and assemblies "
            "were found from records in its memory; sizes of memory by kind are rough");
    else
        cp_note_gap(
            &core->source.notes, CP_CORE_INCOMPLETE,
            "the core has no list of mapped files (NT_FILE), and the loader's own list "
            "cannot be read from it. The kernel leaves that out for a process with very many "
            "mappings: raise the sysctl kernel.core_file_note_size_limit, or take the core "
            "with `clrpeek dump` or DOTNET_DbgEnableMiniDump=1");
    return CLRPEEK_OK;
}

/* ---- Whether the libraries on disk are the very files that were loaded ---- */

/* The core's own bytes, since no file may stand in while it is being checked. */
