/* The input is a core. The sysroot is an empty folder, so its paths lead nowhere. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "target/elf_image.h"
#include "target/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_empty_folder(void)
{
    char path[] = "/tmp/clrpeek-fuzz-XXXXXX";
    int fd = mkdtemp(path) ? open(path, O_PATH) : -1;
    if (fd < 0 || rmdir(path) != 0)
        abort();
    return fd;
}

static void explore(struct cp_snapshot *snapshot)
{
    struct cp_source *source = snapshot->source;
    uint64_t end = 0;
    CP_FOR_EACH(region, &source->regions) {
        if (region->range.start < end || region->range.end <= region->range.start)
            abort();
        end = region->range.end;

        uint8_t bytes[64];
        size_t done;
        snapshot->memory.read(&snapshot->memory, region->range.start, bytes, sizeof(bytes), &done);
        struct cp_elf_image image;
        cp_elf_image_containing(source, region->range.start, &image);
    }
}

static void try_core(struct iovec parts[2])
{
    static char sysroot[32];
    if (!*sysroot)
        snprintf(sysroot, sizeof(sysroot), "/proc/self/fd/%d", open_empty_folder());
    CP_AUTO_CLOSE int fd = memfd_create("core", 0);
    if (writev(fd, parts, 2) < 0)
        abort();
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    struct cp_source *source = NULL;
    struct cp_snapshot *snapshot = NULL;
    if (!cp_source_open_core(path, sysroot, &source, NULL) &&
        !cp_snapshot_take(source, &snapshot, NULL))
        explore(snapshot);
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
}

/* Mutation seldom finds a valid start, so the input also follows one: as notes, and as segments. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct start {
        Elf64_Ehdr header;
        Elf64_Nhdr note;
        char owner[12];
        uint8_t thread[392]; /* room for the registers of either CPU */
        Elf64_Phdr segments[2];
    } start = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                   .e_type = ET_CORE,
                   .e_machine = size % 2 ? EM_AARCH64 : EM_X86_64,
                   .e_phoff = offsetof(struct start, segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2 + cp_min(size / sizeof(Elf64_Phdr), 8)},
        .note = {sizeof("CORE"), sizeof(start.thread), NT_PRSTATUS},
        .owner = "CORE",
        .segments = {{.p_type = PT_NOTE,
                      .p_offset = sizeof(Elf64_Ehdr),
                      .p_filesz = offsetof(struct start, segments) - sizeof(Elf64_Ehdr)},
                     {.p_type = PT_NOTE, .p_offset = sizeof(start), .p_filesz = size}},
    };
    try_core((struct iovec[]){{&start, 0}, {(void *)data, size}});
    try_core((struct iovec[]){{&start, sizeof(start)}, {(void *)data, size}});
    return 0;
}
