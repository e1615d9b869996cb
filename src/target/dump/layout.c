#include "target/dump/layout.h"

#include <stdio.h>

#include "format/core_notes.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"
#include "target/system/system.h"

enum {
    KILOBYTE = 1 << 10,
    MEGABYTE = 1 << 20,
    SIGNAL_STACK_MAX = 256 * KILOBYTE,
    REGISTER_SET_MAX = 1024,
};

/* How pieces become segments. None of the ways gives zeros for memory that is left out. */
struct packing {
    /* A hole costs nothing on disk, but a copy by scp or tar fills it in. So long runs of zeros
     * become segments of their own, which all share one hole at the end of the file. */
    uint32_t long_zeros, shared_hole_max;

    /* Anonymous memory that allows no access has no segment, and what is left out of a mapping
     * shares one with what comes before it. */
    bool is_tight;
    bool omits_unused_signal_stacks;
};

/* The first that needs few enough segments is used. A .NET thread takes five, three, two or one. */
static const struct packing PACKINGS[] = {
    {256 * KILOBYTE, 32 * MEGABYTE, false, false},  {256 * KILOBYTE, 32 * MEGABYTE, true, false},
    {256 * KILOBYTE, 1024 * MEGABYTE, true, false}, {256 * KILOBYTE, 1024 * MEGABYTE, true, true},
    {2 * MEGABYTE, 1024 * MEGABYTE, true, true},    {16 * MEGABYTE, 1024 * MEGABYTE, true, true},
};

struct note_writer {
    struct cp_core_layout *layout;
    size_t start; /* of the current note */
    bool failed;
};

static void append(struct note_writer *writer, const void *bytes, size_t size)
{
    __typeof__(writer->layout->notes) *notes = &writer->layout->notes;
    writer->failed = writer->failed || !cp_vector_reserve(notes, notes->count + size);
    if (writer->failed || !size)
        return;
    memcpy(notes->items + notes->count, bytes, size);
    notes->count += size;
}

struct note_head {
    Elf64_Nhdr header;
    char owner[8];
};

static void begin_note(struct note_writer *writer, uint32_t type)
{
    struct note_head head = {{.n_namesz = sizeof("CORE"), .n_type = type}, "CORE"};
    writer->start = writer->layout->notes.count;
    append(writer, &head, sizeof(head));
}

static void end_note(struct note_writer *writer)
{
    if (writer->failed)
        return;
    uint32_t size =
        (uint32_t)(writer->layout->notes.count - writer->start - sizeof(struct note_head));
    memcpy(writer->layout->notes.items + writer->start + offsetof(Elf64_Nhdr, n_descsz), &size,
           sizeof(size));
    const uint32_t padding = 0;
    append(writer, &padding, cp_align_up(size, sizeof(padding)) - size);
}

/* The kernel files the register sets that only some CPUs have under this name. */
static void note_register_set(struct note_writer *writer, uint32_t type, const void *bytes,
                              uint32_t size)
{
    struct note_head head = {{sizeof("LINUX"), size, type}, "LINUX"};
    if (!type)
        return;
    append(writer, &head, sizeof(head));
    append(writer, bytes, size);
}

static void note_vectors(struct note_writer *writer, const struct cp_cpu *cpu,
                         const struct cp_vector_registers *registers)
{
    uint8_t vectors[CP_VECTOR_SET_MAX];
    cpu->encode_vector_set(registers, vectors);
    begin_note(writer, NT_FPREGSET);
    append(writer, vectors, cpu->vector_set_size);
    end_note(writer);
}

/* Ids are those of the process's own namespace, since the runtime's records have those. */
static void note_thread(struct note_writer *writer, const struct cp_source *source,
                        const struct cp_os_thread *thread)
{
    const struct cp_cpu *cpu = source->cpu;
    struct cp_kernel_prstatus status;
    memset(&status, 0, sizeof(status));
    status.pid = thread->namespace_tid;
    status.held = cp_thread_blocked_signals(source, thread);
    uint8_t registers[REGISTER_SET_MAX];
    cpu->encode_register_set(&thread->registers, thread->thread_pointer, registers);
    const uint64_t has_floating_point = thread->vectors.known;

    begin_note(writer, NT_PRSTATUS);
    append(writer, &status, sizeof(status));
    append(writer, registers, cpu->register_set_size);
    append(writer, &has_floating_point, sizeof(has_floating_point));
    end_note(writer);
    if (thread->vectors.known)
        note_vectors(writer, cpu, &thread->vectors);

    note_register_set(writer, cpu->thread_pointer_note, &thread->thread_pointer,
                      sizeof(thread->thread_pointer));
    uint64_t signature_bits = cp_source_signature_bits(source);
    const uint64_t masks[] = {signature_bits, signature_bits}; /* for data, and for code */
    note_register_set(writer, cpu->signature_note, masks, sizeof(masks));
}

static void note_process(struct note_writer *writer, struct cp_source *source)
{
    int32_t agent = cp_process_of(source)->agent;
    struct cp_kernel_prpsinfo info;
    memset(&info, 0, sizeof(info));
    info.state_letter = 'R';
    info.pid = source->namespace_pid ? source->namespace_pid : source->pid;
    size_t size = 0;
    CP_AUTO_FREE char *name = cp_proc_read(source->pid, "comm", &size);
    if (name && size)
        memcpy(info.name, name, cp_min(size, sizeof(info.name)) - 1);
    snprintf(info.arguments, sizeof(info.arguments), "%s", source->command ? source->command : "");
    begin_note(writer, NT_PRPSINFO);
    append(writer, &info, sizeof(info));
    end_note(writer);

    CP_AUTO_FREE char *vector = cp_proc_read(agent, "auxv", &size);
    begin_note(writer, NT_AUXV);
    append(writer, vector, vector ? size : 0);
    end_note(writer);
}

static bool has_file(const struct cp_region *region)
{
    return region->path && region->path[0] == '/';
}

static void note_files(struct note_writer *writer, const cp_regions *regions)
{
    struct {
        uint64_t count, page_size;
    } head = {0, (uint64_t)getpagesize()};
    CP_FOR_EACH(region, regions)
        head.count += has_file(region);

    begin_note(writer, NT_FILE);
    append(writer, &head, sizeof(head));
    CP_FOR_EACH(region, regions) {
        uint64_t entry[] = {region->range.start, region->range.end,
                            region->file_offset / head.page_size};
        append(writer, entry, has_file(region) ? sizeof(entry) : 0);
    }
    CP_FOR_EACH(region, regions) {
        if (!has_file(region))
            continue;
        const char *suffix = region->flags & CP_REGION_DELETED ? " (deleted)" : "";
        append(writer, region->path, strlen(region->path));
        append(writer, suffix, strlen(suffix) + 1);
    }
    end_note(writer);
}

/* In the kernel's order. */
static bool make_notes(const struct cp_snapshot *snapshot, struct cp_core_layout *layout)
{
    struct note_writer writer = {.layout = layout};
    CP_FOR_EACH(thread, &snapshot->threads) {
        note_thread(&writer, snapshot->source, thread);
        if (thread == snapshot->threads.items) {
            note_process(&writer, snapshot->source);
            note_files(&writer, &snapshot->source->regions);
        }
    }
    return !writer.failed;
}

static bool is_stored(const struct packing *packing, const struct cp_piece *piece)
{
    return cp_piece_is_copied(piece) ||
           (piece->origin == CP_PIECE_ZEROS && cp_range_size(piece->range) < packing->long_zeros);
}

static bool add_segment(struct cp_core_layout *layout, const struct cp_piece *piece,
                        struct cp_range range, uint64_t offset)
{
    unsigned flags = piece->region->flags;
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = (flags & CP_REGION_READ ? PF_R : 0) | (flags & CP_REGION_WRITE ? PF_W : 0) |
                   (flags & CP_REGION_EXECUTE ? PF_X : 0),
        .p_offset = offset,
        .p_vaddr = range.start,
        .p_filesz = piece->origin == CP_PIECE_LEFT_OUT ? 0 : cp_range_size(range),
        .p_memsz = cp_range_size(range),
        .p_align = (uint64_t)getpagesize(),
    };
    return cp_vector_push(&layout->segments, segment);
}

/* Stands for the shared hole until its place is known. */
static const uint64_t IN_SHARED_HOLE = UINT64_MAX;

static bool add_long_zeros(struct cp_core_layout *layout, const struct packing *packing,
                           const struct cp_piece *piece)
{
    for (uint64_t at = piece->range.start; at < piece->range.end; at += packing->shared_hole_max) {
        struct cp_range part = {at, cp_min(at + packing->shared_hole_max, piece->range.end)};
        if (!add_segment(layout, piece, part, IN_SHARED_HOLE))
            return false;
    }
    return true;
}

static bool is_inaccessible(const struct cp_region *region)
{
    return !region->path &&
           !(region->flags & (CP_REGION_READ | CP_REGION_WRITE | CP_REGION_EXECUTE));
}

/* A small mapping that was never touched, above a guard page. */
static bool is_unused_signal_stack(const struct cp_piece *piece, const struct cp_piece *previous)
{
    uint64_t size = cp_range_size(piece->range);
    return piece->origin == CP_PIECE_ZEROS && !piece->region->path && size <= SIGNAL_STACK_MAX &&
           size == cp_range_size(piece->region->range) && previous &&
           is_inaccessible(previous->region) && previous->range.end == piece->range.start &&
           cp_range_size(previous->range) == (uint64_t)getpagesize();
}

/* Offsets count from the start of the memory, and `file_size` is that of the memory so far. */
static bool place_piece(struct cp_core_layout *layout, const struct packing *packing,
                        struct cp_piece *piece, const struct cp_piece *previous)
{
    if ((packing->is_tight && is_inaccessible(piece->region)) ||
        (packing->omits_unused_signal_stacks && is_unused_signal_stack(piece, previous)))
        return true;
    if (piece->origin == CP_PIECE_ZEROS && !is_stored(packing, piece))
        return add_long_zeros(layout, packing, piece);

    uint64_t size = is_stored(packing, piece) ? cp_range_size(piece->range) : 0;
    if ((size || packing->is_tight) && previous && previous->region == piece->region &&
        is_stored(packing, previous)) {
        layout->segments.items[previous->segment].p_filesz += size;
        layout->segments.items[previous->segment].p_memsz += cp_range_size(piece->range);
    } else if (!add_segment(layout, piece, piece->range, layout->file_size)) {
        return false;
    }
    piece->segment = layout->segments.count - 1;
    piece->offset = layout->file_size;
    layout->file_size += size;
    layout->stored_size += cp_piece_is_copied(piece) ? size : 0;
    return true;
}

/* The first segment is kept for the notes. */
static bool place_pieces(struct cp_core_layout *layout, const struct packing *packing,
                         cp_pieces *pieces)
{
    layout->segments.count = layout->file_size = layout->stored_size = 0;
    if (!cp_vector_push(&layout->segments, (Elf64_Phdr){0}))
        return false;
    CP_FOR_EACH(piece, pieces) {
        if (!place_piece(layout, packing, piece, piece > pieces->items ? piece - 1 : NULL))
            return false;
    }
    return true;
}

static bool pack(struct cp_core_layout *layout, cp_pieces *pieces)
{
    for (size_t i = 0; i < CP_COUNT_OF(PACKINGS); i++) {
        if (!place_pieces(layout, &PACKINGS[i], pieces))
            return false;
        if (layout->segments.count < CP_CORE_SEGMENTS_MAX)
            return true;
    }
    return place_pieces(layout, &PACKINGS[0], pieces);
}

/* The section header is there only to hold a count of segments that passes 16 bits. */
static uint64_t table_offset(void)
{
    return sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr);
}

bool cp_core_lay_out(const struct cp_snapshot *snapshot, cp_pieces *pieces,
                     struct cp_core_layout *layout)
{
    if (!make_notes(snapshot, layout) || !pack(layout, pieces))
        return false;

    /* The table has room for the segment of cp_core_append_note(). */
    uint64_t notes = table_offset() + (layout->segments.count + 1) * sizeof(Elf64_Phdr);
    uint64_t memory = cp_align_up(notes + layout->notes.count, (uint64_t)getpagesize());
    uint64_t hole = layout->file_size += memory;
    layout->stored_size += memory;
    CP_FOR_EACH(piece, pieces)
        piece->offset += memory;
    CP_FOR_EACH(segment, &layout->segments) {
        segment->p_offset = segment->p_offset == IN_SHARED_HOLE ? hole : segment->p_offset + memory;
        layout->file_size = cp_max(layout->file_size, segment->p_offset + segment->p_filesz);
    }
    layout->segments.items[0] = (Elf64_Phdr){
        .p_type = PT_NOTE, .p_offset = notes, .p_filesz = layout->notes.count, .p_align = 4};
    return true;
}

cp_status cp_core_append_note(struct cp_core_layout *layout, const struct cp_output *output,
                              const char *text, struct clrpeek_error *error)
{
    static const uint32_t padding = 0;
    size_t size = strlen(text), padded = cp_align_up(size, sizeof(padding));
    const struct note_head head = {
        {sizeof(CP_SYSTEM_NOTE_OWNER), (uint32_t)size, CP_SYSTEM_NOTE_TYPE}, CP_SYSTEM_NOTE_OWNER};
    uint64_t body = layout->file_size + sizeof(head);
    Elf64_Phdr segment = {.p_type = PT_NOTE,
                          .p_offset = layout->file_size,
                          .p_filesz = sizeof(head) + padded,
                          .p_align = sizeof(padding)};
    if (!cp_vector_push(&layout->segments, segment))
        return cp_fail_no_memory(error);
    layout->file_size = body + padded;
    return cp_output_write(output, segment.p_offset, &head, sizeof(head), error)
               ?: cp_output_write(output, body, text, size, error)
               ?: cp_output_write(output, body + size, &padding, padded - size, error);
}

void cp_core_layout_drop(struct cp_core_layout *layout, const struct cp_piece *piece,
                         uint64_t address)
{
    Elf64_Phdr *segment = &layout->segments.items[piece->segment];
    segment->p_filesz = cp_min(segment->p_filesz, address - segment->p_vaddr);
}

cp_status cp_core_write_head(const struct cp_core_layout *layout, const struct cp_cpu *cpu,
                             const struct cp_output *output, struct clrpeek_error *error)
{
    size_t count = layout->segments.count;
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr section;
    } head = {
        .file = {
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_type = ET_CORE,
            .e_machine = cpu->elf_machine,
            .e_version = EV_CURRENT,
            .e_phoff = table_offset(),
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_phentsize = sizeof(Elf64_Phdr),
            .e_phnum = (uint16_t)cp_min(count, PN_XNUM),
        }};
    if (count >= PN_XNUM) {
        head.file.e_shoff = sizeof(Elf64_Ehdr);
        head.file.e_shentsize = sizeof(Elf64_Shdr);
        head.file.e_shnum = 1;
        head.section = (Elf64_Shdr){.sh_size = 1, .sh_info = (uint32_t)count};
    }
    cp_status status = cp_output_write(output, 0, &head, sizeof(head), error);
    if (!status)
        status = cp_output_write(output, table_offset(), layout->segments.items,
                                 count * sizeof(Elf64_Phdr), error);
    return status ? status
                  : cp_output_write(output, layout->segments.items[0].p_offset, layout->notes.items,
                                    layout->notes.count, error);
}

void cp_core_layout_deinit(struct cp_core_layout *layout)
{
    cp_vector_deinit(&layout->segments);
    cp_vector_deinit(&layout->notes);
}
