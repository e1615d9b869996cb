/* bare_pause PID: the least that any stack reader must do. Stops every thread, copies its registers
 * and used stack, and resumes it. Prints the microseconds from the first stop to the last resume.
 */
#include <dirent.h>
#include <elf.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

#ifdef __aarch64__
#define STACK_POINTER sp
#else
#define STACK_POINTER rsp
#endif

enum {
    MAX_THREADS = 8192,
    MAX_MAPPINGS = 65536,
    MAX_STACK_BYTES = 64 * 1024
};

static pid_t threads[MAX_THREADS];
static size_t thread_count;
static uint64_t mapping_ends[MAX_MAPPINGS];
static size_t mapping_count;
static char stack_copy[MAX_STACK_BYTES];

static void read_mappings(pid_t pid)
{
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    if (!maps)
        err(1, "%s", line);
    while (mapping_count < MAX_MAPPINGS && fgets(line, sizeof line, maps))
        mapping_ends[mapping_count++] = strtoull(line + strcspn(line, "-") + 1, NULL, 16);
    fclose(maps);
}

static void seize_threads(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        err(1, "%s", path);
    for (struct dirent *task; thread_count < MAX_THREADS && (task = readdir(tasks));) {
        pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
        if (tid == 0)
            continue;
        if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
            err(1, "seize %d", tid);
        threads[thread_count++] = tid;
    }
    closedir(tasks);
}

static uint64_t end_of_mapping(uint64_t address)
{
    size_t low = 0;
    size_t high = mapping_count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mapping_ends[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return mapping_ends[low];
}

static void copy_thread(pid_t tid)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};
    if (waitpid(tid, NULL, __WALL) != tid || ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set) != 0)
        err(1, "stop %d", tid);
    uint64_t used = end_of_mapping(registers.STACK_POINTER) - registers.STACK_POINTER;
    struct iovec local = {stack_copy, used < sizeof stack_copy ? used : sizeof stack_copy};
    struct iovec remote = {(void *)registers.STACK_POINTER, local.iov_len};
    if (process_vm_readv(tid, &local, 1, &remote, 1, 0) < 0)
        err(1, "read %d", tid);
}

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bare_pause PID");
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    read_mappings(pid);
    memset(stack_copy, 1, sizeof stack_copy); /* takes the page faults before the clock starts */
    seize_threads(pid);

    double start = now_us();
    for (size_t i = 0; i < thread_count; i++)
        ptrace(PTRACE_INTERRUPT, threads[i], NULL, NULL);
    for (size_t i = 0; i < thread_count; i++)
        copy_thread(threads[i]);
    for (size_t i = 0; i < thread_count; i++)
        ptrace(PTRACE_DETACH, threads[i], NULL, NULL);
    printf("%.0f\n", now_us() - start);
    return 0;
}
