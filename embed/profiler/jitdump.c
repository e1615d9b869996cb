/* perf's jitdump format, version 1. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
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

static FILE *out;
static uint64_t code_count;

void cp_jitdump_open(const char *folder)
{
    CP_AUTO_FREE char *path = NULL;
    cp_require_memory(asprintf(&path, "%s/jit-%d.dump", folder, getpid()) >= 0);
    /* The folder may be shared, so never write through what is already there. */
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct file_header header = {
        MAGIC, 1, sizeof(header), EM_X86_64, .pid = (uint32_t)getpid(), .time = cp_now()};
    out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out || fwrite(&header, sizeof(header), 1, out) != 1 || fflush(out))
        cp_die("cannot write %s: %s", path, strerror(errno));
    /* perf learns of the file from this mapping. */
    if (mmap(NULL, sizeof(header), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        cp_die("cannot map %s as code, as perf needs: %s; choose another jitdump=FOLDER", path,
               strerror(errno));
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
    fwrite(&record, sizeof(record), 1, out);
    for (size_t i = 0; i <= count; i++) {
        const struct cp_jit_line *line = &code->lines.items[cp_min(i, count - 1)];
        struct debug_entry entry = {record.code_address + (i < count ? line->offset : code->size),
                                    line->line, 0};
        fwrite(&entry, sizeof(entry), 1, out);
        fwrite(line->file, 1, strlen(line->file) + 1, out);
    }
}

void cp_jitdump_write(const struct cp_jit_code *code)
{
    if (ferror(out))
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
    fwrite(&record, sizeof(record), 1, out);
    fwrite(code->name, 1, name_size, out);
    fwrite(code->start, 1, code->size, out);
    /* The program may be killed at any time. */
    if (fflush(out) || ferror(out))
        cp_warn("the jitdump ends here, as it cannot be written: %s", strerror(errno));
}
