/* Kinds of memory that are easy to leak from a core, to lose, or to wait for. Most have four pages,
 * of which only the second is written, with a pattern that no file holds. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    SIZE = 4 * PAGE,
    READ_WRITE = PROT_READ | PROT_WRITE,
    ISLANDS = 11000,
    THREADS = 5200,
    STACK_SIZE = 512 * 1024,
};

uint8_t *make_memory(const char *kind, const char *path);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static uint8_t *map(size_t size, int access, int flags, int fd)
{
    uint8_t *start = mmap(NULL, size, access, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    require(start != MAP_FAILED);
    return start;
}

static uint8_t *fill(uint8_t *start)
{
    volatile uint8_t *page = start + PAGE;
    for (int i = 0; i < PAGE; i++)
        page[i] = (uint8_t)(i * i + 7 * i + 1);
    return start;
}

static uint8_t *advise(uint8_t *start, int advice)
{
    require(madvise(start, SIZE, advice) == 0);
    return start;
}

/* A memory file if there is no path. */
static int new_file(const char *path)
{
    int fd = *path ? open(path, O_RDWR | O_CREAT, 0600) : memfd_create("data", 0);
    require(fd >= 0 && ftruncate(fd, SIZE) == 0);
    return fd;
}

/* It is written through one mapping, and the one that stays has touched nothing. */
static uint8_t *map_written_file(const char *path, int flags, bool stays_open)
{
    int fd = new_file(path);
    munmap(fill(map(SIZE, READ_WRITE, MAP_SHARED, fd)), SIZE);
    uint8_t *start = map(SIZE, READ_WRITE, flags, fd);
    if (!stays_open)
        close(fd);
    return start;
}

static uint8_t *attach_system_v(void)
{
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    uint8_t *start = shmat(id, NULL, 0);
    require(shmctl(id, IPC_RMID, NULL) == 0);
    return start;
}

/* Nobody reads the descriptor, so a missing page never comes. */
static uint8_t *await_pages(uint8_t *start, bool protects)
{
    struct uffdio_api api = {.api = UFFD_API,
                             .features = protects ? UFFD_FEATURE_WP_HUGETLBFS_SHMEM : 0};
    struct uffdio_register wanted = {.range = {(uintptr_t)start, SIZE},
                                     .mode = UFFDIO_REGISTER_MODE_MISSING |
                                             (protects ? UFFDIO_REGISTER_MODE_WP : 0)};
    struct uffdio_writeprotect protection = {wanted.range, UFFDIO_WRITEPROTECT_MODE_WP};
    int fd = (int)syscall(SYS_userfaultfd, 0);
    require(ioctl(fd, UFFDIO_API, &api) == 0 && ioctl(fd, UFFDIO_REGISTER, &wanted) == 0);
    require(!protects || ioctl(fd, UFFDIO_WRITEPROTECT, &protection) == 0);
    return start;
}

/* Written pages between pages that allow no access. Each needs a segment. */
static uint8_t *make_islands(void)
{
    uint8_t *start = map((size_t)2 * ISLANDS * PAGE, PROT_NONE, MAP_PRIVATE, -1);
    for (uint8_t *at = start; at < start + (size_t)2 * ISLANDS * PAGE; at += (size_t)2 * PAGE) {
        require(mprotect(at + PAGE, PAGE, READ_WRITE) == 0);
        fill(at);
    }
    return start;
}

static void *sleep_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* Each has a stack and a signal stack, and a guard page below both. The answer is their number. */
static uint8_t *start_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        require(pthread_create(&thread, &attributes, sleep_forever, NULL) == 0);
        require(mprotect(map(SIZE, READ_WRITE, MAP_PRIVATE, -1), PAGE, PROT_NONE) == 0);
    }
    return (uint8_t *)THREADS;
}

uint8_t *make_memory(const char *kind, const char *path)
{
    if (strcmp(kind, "plain") == 0)
        return fill(map(SIZE, READ_WRITE, MAP_PRIVATE, -1));
    if (strcmp(kind, "secret") == 0)
        return advise(fill(map(SIZE, READ_WRITE, MAP_PRIVATE, -1)), MADV_DONTDUMP);
    if (strcmp(kind, "secret-shared") == 0)
        return advise(map_written_file(path, MAP_SHARED, true), MADV_DONTDUMP);
    if (strcmp(kind, "secret-copy") == 0)
        return advise(fill(map(SIZE, READ_WRITE, MAP_PRIVATE, new_file(path))), MADV_DONTDUMP);
    /* MADV_DONTNEED takes shared pages out of the page table, as reclaim does. */
    if (strcmp(kind, "shared-anonymous") == 0)
        return advise(fill(map(SIZE, READ_WRITE, MAP_SHARED, -1)), MADV_DONTNEED);
    if (strcmp(kind, "system-v") == 0)
        return advise(fill(attach_system_v()), MADV_DONTNEED);
    if (strcmp(kind, "shared-closed") == 0)
        return map_written_file(path, MAP_SHARED, false);
    if (strcmp(kind, "shared-open") == 0)
        return map_written_file(path, MAP_SHARED, true);
    if (strcmp(kind, "private-closed") == 0)
        return map_written_file(path, MAP_PRIVATE, false);
    if (strcmp(kind, "private-open") == 0)
        return map_written_file(path, MAP_PRIVATE, true);
    if (strcmp(kind, "awaited") == 0)
        return await_pages(fill(map(SIZE, READ_WRITE, MAP_PRIVATE, -1)), false);
    if (strcmp(kind, "awaited-shared") == 0)
        return await_pages(map_written_file(path, MAP_SHARED, true), false);
    if (strcmp(kind, "awaited-protected") == 0)
        return await_pages(map_written_file(path, MAP_SHARED, true), true);
    if (strcmp(kind, "vast") == 0)
        return map((size_t)400 << 30, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, -1);
    if (strcmp(kind, "threads") == 0)
        return start_threads();
    require(strcmp(kind, "islands") == 0);
    return make_islands();
}
