/* Preloaded into a program, so that a test can change a file at an exact point of its reading.
 *
 * MEDDLE_FILE  the file; each read or mapping of it is a step
 * MEDDLE_FROM  optional; only calls from a library with this in its name are steps
 * MEDDLE_LOG   a file that gets a line for each step, with its size in bytes
 * MEDDLE_AT    the number of a step, from 1
 * MEDDLE_DO    a shell command, which runs just after that step and before any other begins */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static struct stat watched;
static int log_file = -1;
static long countdown;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void read_orders(void)
{
    const char *path = getenv("MEDDLE_FILE"), *log = getenv("MEDDLE_LOG");
    const char *at = getenv("MEDDLE_AT");
    if (!path || !log || !at || stat(path, &watched) != 0)
        abort();
    countdown = strtol(at, NULL, 10);
    log_file = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    unsetenv("LD_PRELOAD");
}

static bool is_chosen_caller(void)
{
    enum {
        DEPTH = 5 /* our own frames, a sanitizer's, and the caller's */
    };
    const char *name = getenv("MEDDLE_FROM");
    void *frames[DEPTH];
    for (int i = name ? backtrace(frames, DEPTH) : 0; i--;) {
        Dl_info module;
        if (dladdr(frames[i], &module) && strstr(module.dli_fname, name))
            return true;
    }
    return !name;
}

static bool begin_step(int fd)
{
    struct stat info;
    if (log_file < 0 || fstat(fd, &info) != 0 || info.st_ino != watched.st_ino ||
        info.st_dev != watched.st_dev || !is_chosen_caller())
        return false;
    pthread_mutex_lock(&lock);
    return true;
}

static void end_step(size_t size)
{
    dprintf(log_file, "%zu\n", size);
    if (--countdown == 0 && system(getenv("MEDDLE_DO")) != 0) /* NOLINT(cert-env33-c) */
        abort();
    pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t read(int fd, void *buffer, size_t size)
{
    bool is_step = begin_step(fd);
    ssize_t result = REAL(read)(fd, buffer, size);
    if (is_step)
        end_step(size);
    return result;
}

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    bool is_step = begin_step(fd);
    ssize_t result = REAL(pread64)(fd, buffer, size, offset);
    if (is_step)
        end_step(size);
    return result;
}

/* A sanitizer maps memory before dlsym() can work. */
void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    bool is_step = fd >= 0 && begin_step(fd);
    long result = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    if (is_step)
        end_step(size);
    return (void *)result; /* NOLINT(performance-no-int-to-ptr) */
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Libraries that were built without large-file support call these by their short names. */
__asm__(".globl pread\n.set pread, pread64\n.globl mmap\n.set mmap, mmap64");
