/* Taking in a core's segment table and notes. */
#include <inttypes.h>
#include <signal.h>

#include "format/core_notes.h"
#include "target/core.h"
#include "target/system/system.h"

enum {
    /* For the table of segments, and for the notes. Those of a thread take up to 12 KB. */
    HEADERS_MAX = 1 << 30
};

struct loader {
    struct cp_core *core;
    cp_regions segments;
    uint64_t full_size;   /* of the file, had it been written to the end */
    uint64_t notes_total; /* bounds the work on segments that repeat the same bytes */
    bool damaged, out_of_memory, has_file_list;
    bool in_crashed_thread; /* a thread's other notes follow its NT_PRSTATUS */
};

/* Writers also record the signal with which they stopped a healthy process. */
static bool is_fatal(int signal, enum cp_core_writer writer)
{
    switch (signal) {
    case 0:
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
        return false;
    case SIGSEGV:
    case SIGBUS:
    case SIGILL:
    case SIGFPE:
    case SIGABRT:
    case SIGSYS:
        return true;
    default:
        return writer != CP_CORE_BY_DEBUGGER && signal > 0 && signal < NSIG;
    }
}

/* The kernel and gdb give every thread the signal, and put the one that took it first. createdump
 * gives it to that one alone. */
static void load_thread(struct loader *loader, struct cp_span body)
{
    struct cp_core *core = loader->core;
    struct cp_core_prstatus status;
    loader->in_crashed_thread = false;
    if (!cp_core_decode_prstatus(body, &status)) {
        loader->damaged = true;
        return;
    }
    struct cp_os_thread thread = {
        .tid = status.tid, .namespace_tid = status.tid, .blocked_signals = status.blocked_signals};
    if (!core->source.cpu->decode_register_set(status.registers, &thread.registers,
                                               &thread.thread_pointer))
        thread.problem = "the core's record of its registers is damaged";
    loader->out_of_memory |= !cp_vector_push(&core->threads, thread);

    if (!core->source.crash.signal && is_fatal(status.signal, core->writer)) {
        core->source.crash = (struct cp_crash){.signal = status.signal, .tid = status.tid};
        loader->in_crashed_thread = true;
    }
}

static void load_vectors(struct cp_core *core, struct cp_span body)
{
    if (core->threads.count)
        core->source.cpu->decode_vector_set(body,
                                            &core->threads.items[core->threads.count - 1].vectors);
}

static void load_thread_pointer(struct cp_core *core, struct cp_span body)
{
    struct cp_cursor cursor = cp_cursor_at(body, 0);
    if (core->threads.count)
        core->threads.items[core->threads.count - 1].thread_pointer = cp_cursor_u64(&cursor);
}

static void load_signal(struct loader *loader, struct cp_span body)
{
    struct cp_crash *crash = &loader->core->source.crash;
    struct cp_core_siginfo info;
    if (!loader->in_crashed_thread || !cp_core_decode_siginfo(body, &info) ||
        info.signal != crash->signal)
        return;
    bool is_fault = info.signal == SIGSEGV || info.signal == SIGBUS || info.signal == SIGILL ||
                    info.signal == SIGFPE;
    crash->code = info.code;
    crash->has_address = is_fault && info.code > SI_USER && info.code != SI_KERNEL;
    crash->address = crash->has_address ? info.address : 0;
}

static void load_process(struct loader *loader, struct cp_span body)
{
    struct cp_source *source = &loader->core->source;
    struct cp_core_prpsinfo info;
    if (!cp_core_decode_prpsinfo(body, &info))
        return;
    source->pid = info.pid;
    if (info.command.size)
        source->command =
            cp_arena_strndup(&source->arena, (const char *)info.command.data, info.command.size);
}

static void load_mappings(struct loader *loader, struct cp_span body)
{
    struct cp_source *source = &loader->core->source;
    struct cp_core_file_list list = cp_core_file_list_over(body);
    struct cp_core_mapping mapping;
    loader->has_file_list = true;
    while (!loader->out_of_memory && cp_core_next_mapping(&list, &mapping)) {
        struct cp_region region = {.range = mapping.range, .file_offset = mapping.file_offset};
        loader->out_of_memory = !cp_source_name_region(source, &region, mapping.path) ||
                                !cp_vector_push(&source->regions, region);
    }
    loader->damaged |= list.remaining != 0;
}

static void load_auxiliary_vector(struct cp_core *core, struct cp_span body)
{
    uint64_t page_size = cp_core_auxiliary_value(body, AT_PAGESZ);
    if (page_size >= CP_SMALLEST_PAGE && page_size <= CP_LARGEST_PAGE &&
        !(page_size & (page_size - 1)))
        core->source.page_size = page_size;
    core->vdso = cp_core_auxiliary_value(body, AT_SYSINFO_EHDR);
    core->recovery.program_name = cp_core_auxiliary_value(body, AT_EXECFN);
    core->recovery.program_headers = cp_core_auxiliary_value(body, AT_PHDR);
}

/* As much of `size` bytes as the file has. */
static struct cp_span read_part(const struct cp_core *core, uint64_t offset, void *buffer,
                                size_t size)
{
    size_t done;
    cp_core_reader_read(core->reader, offset, buffer, size, &done);
    return (struct cp_span){buffer, done};
}

static void load_note(struct loader *loader, const struct cp_elf_note *note)
{
    if (note->type == NT_PRSTATUS)
        load_thread(loader, note->body);
    else if (note->type == NT_FPREGSET)
        load_vectors(loader->core, note->body);
    else if (note->type == NT_SIGINFO)
        load_signal(loader, note->body);
    else if (note->type == NT_PRPSINFO)
        load_process(loader, note->body);
    else if (note->type == NT_FILE)
        load_mappings(loader, note->body);
    else if (note->type == NT_AUXV)
        load_auxiliary_vector(loader->core, note->body);
}

static void keep_system_note(struct loader *loader, struct cp_span body)
{
    struct cp_source *source = &loader->core->source;
    source->system_note =
        (struct cp_span){cp_arena_copy(&source->arena, body.data, body.size), body.size};
    loader->out_of_memory |= !source->system_note.data;
}

/* No writer signs its work in every version. The kernel's notes begin with a thread. The others
 * begin with the process, and only gdb puts them after the memory. */
static enum cp_core_writer identify_writer(const struct cp_core *core, const Elf64_Phdr *segment,
                                           struct cp_span notes)
{
    struct cp_cursor cursor = cp_cursor_at(notes, 0);
    struct cp_elf_note first;
    if (!cp_elf_next_note(&cursor, sizeof(uint32_t), &first) || first.type != NT_PRPSINFO)
        return CP_CORE_BY_KERNEL;
    return core->dumped.count && core->dumped.items[0].file_offset < segment->p_offset
               ? CP_CORE_BY_DEBUGGER
               : CP_CORE_BY_CREATEDUMP;
}

static void load_notes(struct loader *loader, const Elf64_Phdr *segment)
{
    struct cp_core *core = loader->core;
    uint64_t file_size = core->reader->size;
    uint64_t size = cp_min(segment->p_filesz, file_size - cp_min(segment->p_offset, file_size));
    uint64_t allowed = cp_min(file_size, HEADERS_MAX) - loader->notes_total;
    loader->damaged |= size > allowed;
    size = cp_min(size, allowed);
    CP_AUTO_FREE void *buffer = size ? malloc(size) : NULL;
    loader->out_of_memory |= size && !buffer;
    if (!buffer)
        return;
    struct cp_span notes = read_part(core, segment->p_offset, buffer, size);
    if (!loader->notes_total)
        core->writer = identify_writer(core, segment, notes);
    loader->notes_total += size;

    struct cp_cursor cursor = cp_cursor_at(notes, 0);
    struct cp_elf_note note;
    while (cp_elf_next_note(&cursor, sizeof(uint32_t), &note)) {
        if (cp_elf_note_is_from(&note, "CORE"))
            load_note(loader, &note);
        else if (cp_elf_note_is_from(&note, "LINUX") && note.type &&
                 note.type == core->source.cpu->thread_pointer_note)
            load_thread_pointer(core, note.body);
        else if (cp_elf_note_is_from(&note, CP_SYSTEM_NOTE_OWNER) &&
                 note.type == CP_SYSTEM_NOTE_TYPE)
            keep_system_note(loader, note.body);
    }
    loader->damaged |= cursor.failed && notes.size == segment->p_filesz;
}

static void load_memory(struct loader *loader, const Elf64_Phdr *segment)
{
    if (!cp_fits(segment->p_vaddr, segment->p_memsz, UINT64_MAX)) {
        loader->damaged = true;
        return;
    }
    struct cp_region region = {
        .range = {segment->p_vaddr, segment->p_vaddr + segment->p_memsz},
        .flags = (segment->p_flags & PF_R ? CP_REGION_READ : 0) |
                 (segment->p_flags & PF_W ? CP_REGION_WRITE : 0) |
                 (segment->p_flags & PF_X ? CP_REGION_EXECUTE : 0),
    };
    loader->out_of_memory |= !cp_vector_push(&loader->segments, region);
    region.range.end = region.range.start + cp_min(segment->p_filesz, segment->p_memsz);
    region.file_offset = segment->p_offset;
    if (segment->p_filesz)
        loader->out_of_memory |= !cp_vector_push(&loader->core->dumped, region);
}

static void load_segments(struct loader *loader, struct cp_span table, uint32_t type)
{
    for (size_t at = 0; at < table.size && !loader->out_of_memory; at += sizeof(Elf64_Phdr)) {
        Elf64_Phdr segment;
        memcpy(&segment, table.data + at, sizeof(segment));
        if (segment.p_type != type)
            continue;
        if (!cp_fits(segment.p_offset, segment.p_filesz, INT64_MAX)) {
            loader->damaged = true;
            continue;
        }
        if (segment.p_filesz)
            loader->full_size = cp_max(loader->full_size, segment.p_offset + segment.p_filesz);
        if (type == PT_LOAD)
            load_memory(loader, &segment);
        else
            load_notes(loader, &segment);
    }
}

static cp_status report_losses(const struct loader *loader, const char *path,
                               struct clrpeek_error *error)
{
    struct cp_core *core = loader->core;
    bool cut = core->source.is_cut_short = loader->full_size > core->reader->size;
    if (!core->threads.count && cut)
        return cp_fail(error, CLRPEEK_TRUNCATED,
                       "%s is cut short at %" PRIu64 " of %" PRIu64
                       " bytes, before its list of threads",
                       path, core->reader->size, loader->full_size);
    if (!core->threads.count)
        return cp_fail(error, CLRPEEK_CORRUPT, "%s is damaged: it lists no threads", path);
    if (cut)
        cp_note_gap(&core->source.notes, CP_CORE_INCOMPLETE,
                    "the core is cut short at %" PRIu64 " of %" PRIu64 " bytes", core->reader->size,
                    loader->full_size);
    if (loader->damaged)
        cp_note_gap(&core->source.notes, CP_CORE_INCOMPLETE,
                    "the core's headers are damaged; threads or mappings may be missing");
    return CLRPEEK_OK;
}

/* Gives the size of the table of segments. */
static cp_status read_header(struct cp_core *core, const char *path, Elf64_Ehdr *header,
                             uint64_t *table_size, struct clrpeek_error *error)
{
    uint8_t start[sizeof(*header)];
    cp_status status =
        cp_core_read_header(read_part(core, 0, start, sizeof(start)), path, header, error);
    if (!status)
        status =
            cp_cpu_for_elf(header->e_machine, header->e_ident[EI_CLASS], &core->source.cpu, error);
    if (status)
        return status;
    Elf64_Shdr section;
    Elf64_Phdr segment;
    uint64_t count;
    status = cp_core_count_segments(
        header, read_part(core, header->e_shoff, &section, sizeof(section)),
        read_part(core, header->e_phoff, &segment, sizeof(segment)), path, &count, error);
    if (status)
        return status;
    *table_size = count * sizeof(segment);
    if (!cp_fits(header->e_phoff, *table_size, core->reader->size))
        return cp_fail(error, CLRPEEK_TRUNCATED, "%s is cut short within its table of segments",
                       path);
    if (*table_size > HEADERS_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "%s has more than %zu segments", path,
                       HEADERS_MAX / sizeof(segment));
    return CLRPEEK_OK;
}

cp_status cp_core_load(struct cp_core *core, const char *path, struct clrpeek_error *error)
{
    Elf64_Ehdr header;
    uint64_t table_size;
    cp_status status = read_header(core, path, &header, &table_size, error);
    if (status)
        return status;
    CP_AUTO_FREE void *buffer = malloc(cp_max(table_size, 1));
    if (!buffer)
        return cp_fail_no_memory(error);
    struct cp_span table = read_part(core, header.e_phoff, buffer, table_size);

    struct loader loader = {.core = core};
    core->source.page_size = CP_SMALLEST_PAGE;
    load_segments(&loader, table, PT_LOAD);
    load_segments(&loader, table, PT_NOTE);
    bool loaded = !loader.out_of_memory && cp_core_arrange_regions(core, &loader.segments) &&
                  cp_core_index_files(core);
    core->source.lacks_file_list = !loader.has_file_list;
    if (loader.has_file_list)
        cp_vector_deinit(&loader.segments);
    else
        core->recovery.segments = loader.segments;
    return loaded ? report_losses(&loader, path, error) : cp_fail_no_memory(error);
}
