/* The input is a core. The sysroot is an empty folder, so its paths lead nowhere. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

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
        struct cp_span view = cp_source_view(source, region->range.start, sizeof(bytes));
        if (view.size > done || (view.size && memcmp(view.data, bytes, view.size) != 0))
            abort();
        struct cp_elf_image image;
        cp_elf_image_containing(source, region->range.start, &image);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char sysroot[32];
    if (!*sysroot)
        snprintf(sysroot, sizeof(sysroot), "/proc/self/fd/%d", open_empty_folder());
    CP_AUTO_CLOSE int fd = memfd_create("core", 0);
    if (write(fd, data, size) != (ssize_t)size)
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
    return 0;
}
