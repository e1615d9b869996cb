/* perf's jitdump format, version 1: Linux's tools/perf/Documentation/jitdump-specification.txt.
 *
 * The file is a log that must outlive a crash, so it takes its name as soon as it has its header.
 * It then grows by one write for each method, and a write that fails is taken back. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/output.h"
#include "profiler/jit_events.h"

enum {
    MAGIC = 0x4A695444,
    CODE_LOAD = 0,
    CODE_DEBUG_INFO = 2,
};

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t kind, size;
    uint64_t time;
};

struct load_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t virtual_address, code_address, code_size, index;
    /* Then the name, and the code. */
};

struct debug_record {
    struct record_header header;
    uint64_t code_address, entry_count;
};

struct debug_entry {
    uint64_t address;
    uint32_t line, discriminator;
    /* Then the file's name. */
};

static struct cp_output out;
static uint64_t out_size, code_count;
static bool has_ended;
static CP_VECTOR(uint8_t) pending;

static void append(const void *bytes, size_t size)
{
    cp_require_memory(cp_vector_reserve(&pending, pending.count + size));
    memcpy(pending.items + pending.count, bytes, size);
    pending.count += size;
}

/* False, with errno set, on failure. */
static bool flush(void)
{
    bool is_whole =
        cp_file_write_at(out.fd, out_size, (struct cp_span){pending.items, pending.count});
    out_size += is_whole ? pending.count : 0;
    pending.count = 0;
    return is_whole;
}

/* perf learns the file's name from this mapping, and the draft's descriptor does not bear it. */
static void show_to_perf(void)
{
    struct stat written, named;
    CP_AUTO_CLOSE int entry =
        openat(out.place.folder, out.place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0 || fstat(entry, &named) != 0 || fstat(out.fd, &written) != 0 ||
        !cp_is_same_file(&written, &named))
        cp_die("something else has taken the name %s; choose another jitdump=FOLDER", out.path);
    CP_AUTO_CLOSE int fd = open(cp_descriptor_path(entry).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || mmap(NULL, out_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        cp_die("cannot map %s as code, as perf needs: %s; choose another jitdump=FOLDER", out.path,
               strerror(errno));
}

void cp_jitdump_open(const char *folder)
{
    static char *path;
    cp_require_memory(asprintf(&path, "%s/jit-%d.dump", folder, getpid()) >= 0);
    struct file_header header = {
        MAGIC,           1, sizeof(header), CP_HOST_CPU->elf_machine, .pid = (uint32_t)getpid(),
        .time = cp_now()};
    append(&header, sizeof(header));
    struct clrpeek_error error;
    if (cp_output_open(&out, path, CLRPEEK_OUTPUT_FIXED_NAME | CLRPEEK_OUTPUT_PRIVATE, getpid(),
                       &error) ||
        cp_output_begin(&out, &error) ||
        (flush() ? cp_output_publish(&out, &error) : cp_output_fail(&out, &error))) {
        cp_output_close(&out);
        cp_die("%s", error.message);
    }
    show_to_perf();
}

/* A last entry marks the end of the code, or perf would leave the last line empty. */
static void write_lines(const struct cp_jit_code *code, uint64_t time)
{
    size_t count = code->lines.count;
    struct debug_record record = {
        {CODE_DEBUG_INFO, sizeof(record), time}, (uintptr_t)code->start, count + 1};
    for (size_t i = 0; i <= count; i++)
        record.header.size +=
            sizeof(struct debug_entry) + strlen(code->lines.items[cp_min(i, count - 1)].file) + 1;
    append(&record, sizeof(record));
    for (size_t i = 0; i <= count; i++) {
        const struct cp_jit_line *line = &code->lines.items[cp_min(i, count - 1)];
        struct debug_entry entry = {record.code_address + (i < count ? line->offset : code->size),
                                    line->line, 0};
        append(&entry, sizeof(entry));
        append(line->file, strlen(line->file) + 1);
    }
}

void cp_jitdump_write(const struct cp_jit_code *code)
{
    if (has_ended)
        return;
    uint64_t time = cp_now(), address = (uintptr_t)code->start;
    if (code->lines.count)
        write_lines(code, time);
    size_t name_size = strlen(code->name) + 1;
    struct load_record record = {
        .header = {CODE_LOAD, (uint32_t)(sizeof(record) + name_size + code->size), time},
        .pid = (uint32_t)getpid(),
        .tid = (uint32_t)gettid(),
        .virtual_address = address,
        .code_address = address,
        .code_size = code->size,
        .index = code_count++,
    };
    append(&record, sizeof(record));
    append(code->name, name_size);
    append(code->start, code->size);
    if (flush())
        return;
    has_ended = true;
    cp_warn("the jitdump ends here, as it cannot be written: %s", strerror(errno));
    if (ftruncate(out.fd, (off_t)out_size) != 0)
        cp_warn("the jitdump's last record is cut short: %s", strerror(errno));
}
