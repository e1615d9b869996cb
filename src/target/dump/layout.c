#include "target/dump/layout.h"

#include <stdio.h>

#include "format/core_notes.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"

/* A hole costs nothing on disk, but a copy by scp or tar fills it in. So long runs of zeros become
 * segments of their own, which all share one hole at the end of the file. */
enum {
    LONG_ZEROS = 256 * 1024,
    SHARED_HOLE_MAX = 32 << 20,
    REGISTER_SET_MAX = 1024,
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
    const uint64_t has_floating_point = 0;

    begin_note(writer, NT_PRSTATUS);
    append(writer, &status, sizeof(status));
    append(writer, registers, cpu->register_set_size);
    append(writer, &has_floating_point, sizeof(has_floating_point));
    end_note(writer);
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

static bool is_stored(const struct cp_piece *piece)
{
    return cp_piece_is_copied(piece) ||
           (piece->origin == CP_PIECE_ZEROS && cp_range_size(piece->range) < LONG_ZEROS);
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

static bool add_long_zeros(struct cp_core_layout *layout, const struct cp_piece *piece)
{
    for (uint64_t at = piece->range.start; at < piece->range.end; at += SHARED_HOLE_MAX) {
        struct cp_range part = {at, cp_min(at + SHARED_HOLE_MAX, piece->range.end)};
        if (!add_segment(layout, piece, part, IN_SHARED_HOLE))
            return false;
    }
    return true;
}

/* Offsets count from the start of the memory, and `file_size` is that of the memory so far. */
static bool place_piece(struct cp_core_layout *layout, struct cp_piece *piece,
                        const struct cp_piece *previous)
{
    if (piece->origin == CP_PIECE_ZEROS && !is_stored(piece))
        return add_long_zeros(layout, piece);

    uint64_t size = is_stored(piece) ? cp_range_size(piece->range) : 0;
    if (size && previous && previous->region == piece->region && is_stored(previous)) {
        layout->segments.items[previous->segment].p_filesz += size;
        layout->segments.items[previous->segment].p_memsz += size;
    } else if (!add_segment(layout, piece, piece->range, layout->file_size)) {
        return false;
    }
    piece->segment = layout->segments.count - 1;
    piece->offset = layout->file_size;
    layout->file_size += size;
    layout->stored_size += cp_piece_is_copied(piece) ? size : 0;
    return true;
}

/* The section header is there only to hold a count of segments that passes 16 bits. */
static uint64_t table_offset(void)
{
    return sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr);
}

bool cp_core_lay_out(const struct cp_snapshot *snapshot, cp_pieces *pieces,
                     struct cp_core_layout *layout)
{
    if (!make_notes(snapshot, layout) || !cp_vector_push(&layout->segments, (Elf64_Phdr){0}))
        return false;
    CP_FOR_EACH(piece, pieces) {
        if (!place_piece(layout, piece, piece > pieces->items ? piece - 1 : NULL))
            return false;
    }

    uint64_t notes = table_offset() + layout->segments.count * sizeof(Elf64_Phdr);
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
