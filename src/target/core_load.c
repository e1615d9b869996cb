/* Taking in a core's segment table and notes. */
#include <inttypes.h>
#include <signal.h>

#include "format/core_notes.h"
#include "target/core.h"

struct loader {
    struct cp_core *core;
    cp_regions segments;
    uint64_t full_size;   /* of the file, had it been written to the end */
    uint64_t notes_total; /* bounds the work on segments that repeat the same bytes */
    bool damaged, out_of_memory;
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
    while (!loader->out_of_memory && cp_core_next_mapping(&list, &mapping)) {
        struct cp_region region = {.range = mapping.range, .file_offset = mapping.file_offset};
        loader->out_of_memory = !cp_source_name_region(source, &region, mapping.path) ||
                                !cp_vector_push(&source->regions, region);
    }
    loader->damaged |= list.remaining != 0;
}

static void load_notes(struct loader *loader, const Elf64_Phdr *segment)
{
    struct cp_core *core = loader->core;
    struct cp_span notes = cp_span_from(core->bytes, segment->p_offset);
    notes.size = cp_min(notes.size, segment->p_filesz);
    loader->notes_total += notes.size;
    if (loader->notes_total > core->bytes.size) {
        loader->damaged = true;
        return;
    }
    struct cp_cursor cursor = cp_cursor_at(notes, 0);
    struct cp_elf_note note;
    while (cp_elf_next_note(&cursor, sizeof(uint32_t), &note)) {
        if (!cp_elf_note_is_from(&note, "CORE"))
            continue;
        if (note.type == NT_PRSTATUS)
            load_thread(loader, note.body);
        else if (note.type == NT_SIGINFO)
            load_signal(loader, note.body);
        else if (note.type == NT_PRPSINFO)
            load_process(loader, note.body);
        else if (note.type == NT_FILE)
            load_mappings(loader, note.body);
        else if (note.type == NT_AUXV)
            core->vdso = cp_core_auxiliary_value(note.body, AT_SYSINFO_EHDR);
    }
    loader->damaged |= cursor.failed && notes.size == segment->p_filesz;
}

/* No writer signs its work in every version. The kernel's notes begin with a thread. The others
 * begin with the process, and only gdb puts them after the memory. */
static enum cp_core_writer identify_writer(const struct cp_core *core, const Elf64_Phdr *notes)
{
    struct cp_cursor cursor = cp_cursor_at(cp_span_from(core->bytes, notes->p_offset), 0);
    struct cp_elf_note first;
    if (!cp_elf_next_note(&cursor, sizeof(uint32_t), &first) || first.type != NT_PRPSINFO)
        return CP_CORE_BY_KERNEL;
    return core->dumped.count && core->dumped.items[0].file_offset < notes->p_offset
               ? CP_CORE_BY_DEBUGGER
               : CP_CORE_BY_CREATEDUMP;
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
        if (type == PT_LOAD) {
            load_memory(loader, &segment);
            continue;
        }
        if (!loader->notes_total)
            loader->core->writer = identify_writer(loader->core, &segment);
        load_notes(loader, &segment);
    }
}

static cp_status report_losses(const struct loader *loader, const char *path,
                               struct clrpeek_error *error)
{
    struct cp_core *core = loader->core;
    bool cut = core->source.is_cut_short = loader->full_size > core->bytes.size;
    if (!core->threads.count && cut)
        return cp_fail(error, CLRPEEK_TRUNCATED,
                       "%s is cut short at %zu of %" PRIu64 " bytes, before its list of threads",
                       path, core->bytes.size, loader->full_size);
    if (!core->threads.count)
        return cp_fail(error, CLRPEEK_CORRUPT, "%s is damaged: it lists no threads", path);
    if (cut)
        cp_note_gap(&core->source.notes, "the core is cut short at %zu of %" PRIu64 " bytes",
                    core->bytes.size, loader->full_size);
    if (loader->damaged)
        cp_note_gap(&core->source.notes,
                    "the core's headers are damaged; threads or mappings may be missing");
    return CLRPEEK_OK;
}

cp_status cp_core_load(struct cp_core *core, const char *path, struct clrpeek_error *error)
{
    Elf64_Ehdr header;
    struct cp_span table;
    cp_status status = cp_core_read_header(core->bytes, path, &header, error);
    if (!status)
        status =
            cp_cpu_for_elf(header.e_machine, header.e_ident[EI_CLASS], &core->source.cpu, error);
    if (!status)
        status = cp_core_find_segments(core->bytes, &header, path, &table, error);
    if (status)
        return status;

    struct loader loader = {.core = core};
    load_segments(&loader, table, PT_LOAD);
    load_segments(&loader, table, PT_NOTE);
    bool loaded = !loader.out_of_memory && cp_core_arrange_regions(core, &loader.segments) &&
                  cp_core_index_files(core);
    cp_vector_deinit(&loader.segments);
    return loaded ? report_losses(&loader, path, error) : cp_fail_no_memory(error);
}
