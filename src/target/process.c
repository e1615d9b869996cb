#include "target/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "arch/host.h"
#include "base/clock.h"
#include "target/denial.h"
#include "target/procfs.h"

enum {
    COMMAND_MAX = 32 * 1024
};

cp_status cp_process_fail_gone(const struct cp_process *process, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_GONE, "process %d has exited", process->source.pid);
}

/* A read of address 0 fails with EFAULT only after the thread is found and access is granted. */
static int try_access(int32_t tid)
{
    char byte;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) >= 0 || errno == EFAULT ? 0 : errno;
}

cp_status cp_process_find_agent(struct cp_process *process, struct clrpeek_error *error)
{
    char name[sizeof("2147483647")];
    snprintf(name, sizeof(name), "%d", process->agent);
    if (faccessat(process->tasks, name, F_OK, 0) == 0 && try_access(process->agent) == 0)
        return CLRPEEK_OK;

    /* A listing of its own, since several threads may be here at once. */
    CP_AUTO_CLOSE int tasks = openat(process->tasks, ".", O_RDONLY | O_CLOEXEC);
    cp_ids tids = {0};
    bool listed = tasks >= 0 && cp_proc_list(tasks, &tids);
    CP_AUTO_FREE int32_t *list = tids.items;
    if (!listed && errno != ENOENT && errno != ESRCH)
        return cp_fail_errno(error, "cannot list the threads of process %d", process->source.pid);
    for (size_t i = 0; i < tids.count; i++) {
        int refusal = try_access(list[i]);
        if (refusal == ESRCH)
            continue;
        if (refusal)
            return cp_explain_denial(process->source.pid, list[i], error);
        process->agent = list[i];
        return CLRPEEK_OK;
    }
    return cp_process_fail_gone(process, error);
}

ssize_t cp_process_gather(struct cp_process *process, struct iovec buffer,
                          const struct iovec *pieces, size_t count)
{
    /* The threads of a dying process go one by one, and each may be tried in turn. */
    cp_status status;
    do {
        ssize_t done = process_vm_readv(process->agent, &buffer, 1, pieces, count, 0);
        if (done >= 0 || errno != ESRCH)
            return done;
    } while (!(status = cp_process_find_agent(process, NULL)));
    if (status == CLRPEEK_GONE)
        process->source.was_lost = true;
    errno = ESRCH;
    return -1;
}

cp_status cp_process_read(struct cp_process *process, uint64_t address, void *buffer, size_t size,
                          size_t *done)
{
    for (*done = 0; *done < size;) {
        struct iovec local = {(char *)buffer + *done, size - *done};
        struct iovec remote = cp_process_piece(address + *done, local.iov_len);
        ssize_t count = cp_process_gather(process, local, &remote, 1);
        if (count <= 0)
            return count == 0 || errno == EFAULT ? CLRPEEK_UNMAPPED : cp_fail_errno(NULL, "read");
        *done += (size_t)count;
    }
    return CLRPEEK_OK;
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_process *process = CP_CONTAINER_OF(memory, struct cp_process, source.memory);
    struct cp_memory *instant = process->source.instant;
    return instant ? instant->read(instant, address, buffer, size, done)
                   : cp_process_read(process, address, buffer, size, done);
}

/* Nothing is put in a new mapping without a page fault, and one that grows changes the total size.
 * If those cannot be read, no two stamps are equal. */
static uint64_t stamp_regions(const struct cp_process *process)
{
    CP_AUTO_CLOSE int fd = cp_proc_open(process->agent, "stat", O_RDONLY);
    struct cp_task_stat stat;
    if (!cp_proc_read_task_stat(fd, &stat))
        return cp_now();
    const uint64_t counts[] = {stat.faults, stat.mapped_bytes};
    return cp_hash_bytes(counts, sizeof(counts));
}

static cp_status refresh(struct cp_source *source, struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(source);
    uint64_t began = cp_now(), stamp = stamp_regions(process);
    cp_status status = cp_process_read_maps(process, &source->regions, error);
    if (!status) {
        source->regions_read_ns = began;
        process->regions_stamp = stamp;
    }
    return status;
}

static bool may_have_grown(struct cp_source *source)
{
    const struct cp_process *process = cp_process_of(source);
    return stamp_regions(process) != process->regions_stamp;
}

static void deinit(struct cp_source *source)
{
    cp_close_variable(&cp_process_of(source)->tasks);
    cp_file_servers_deinit(&cp_process_of(source)->servers);
}

static const struct cp_source_ops PROCESS_OPS = {
    .refresh = refresh,
    .may_have_grown = may_have_grown,
    .open_path = cp_process_open_path,
    .open_mapped = cp_process_open_mapped,
    .deinit = deinit,
};

/* From the file, since a program may have unmapped its header, unless that file is out of reach. */
static bool read_program_header(struct cp_process *process, Elf32_Ehdr *header)
{
    struct cp_source *source = &process->source;
    const struct cp_region *first = source->regions.items;
    size_t done;
    if (source->regions.count && cp_process_check_server(process, first, NULL))
        return !read_memory(&source->memory, first->range.start, header, sizeof(*header), &done);
    CP_AUTO_CLOSE int fd = cp_proc_open(process->agent, "exe", O_RDONLY);
    return fd >= 0 && read(fd, header, sizeof(*header)) == sizeof(*header);
}

static cp_status choose_cpu(struct cp_process *process, struct clrpeek_error *error)
{
    Elf32_Ehdr header; /* the fields that we need lie alike in both classes */
    if (!read_program_header(process, &header))
        return cp_fail_errno(error, "cannot read the program of process %d", process->source.pid);
    process->source.page_size = (uint64_t)getpagesize();
    cp_status status =
        cp_cpu_for_elf(header.e_machine, header.e_ident[EI_CLASS], &process->source.cpu, error);
    /* The kernel would give us the emulator's registers. */
    if (!status && process->source.cpu != CP_HOST_CPU)
        return cp_fail(
            error, CLRPEEK_UNSUPPORTED,
            "process %d is an %s program that is emulated on this %s machine, so it cannot be read",
            process->source.pid, process->source.cpu->name, CP_HOST_CPU->name);
    return status;
}

static const char *read_command(struct cp_process *process)
{
    size_t size = 0;
    CP_AUTO_FREE char *text = cp_proc_read(process->agent, "cmdline", &size);
    size = cp_min(size, COMMAND_MAX);
    while (size && !text[size - 1])
        size--;
    for (size_t i = 0; i < size; i++) {
        if (!text[i])
            text[i] = ' ';
    }
    return size ? cp_arena_strndup(&process->source.arena, text, size) : NULL;
}

/* Ids in /proc mean something else to system calls if it was mounted for another pid namespace. */
static bool proc_is_ours(void)
{
    char self[sizeof("2147483647")] = "";
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static cp_status look_up(int32_t id, struct cp_proc_status *status, struct clrpeek_error *error)
{
    if (!proc_is_ours())
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "/proc is missing or belongs to another pid namespace; mount it afresh");
    if (cp_proc_read_status(id, status))
        return CLRPEEK_OK;
    if (errno != ENOENT && errno != ESRCH)
        return cp_fail_errno(error, "cannot inspect process %d", id);
    if (id > 0 && kill(id, 0) != 0 && errno == EPERM)
        return cp_fail(error, CLRPEEK_PERMISSION,
                       "cannot inspect process %d: it belongs to another user, and /proc hides it; "
                       "run as that user, or as root",
                       id);
    return cp_fail(error, CLRPEEK_NOT_FOUND, "no such process: %d", id);
}

static cp_status identify(struct cp_process *process, int32_t id, struct clrpeek_error *error)
{
    struct cp_source *source = &process->source;
    struct cp_proc_status status;
    cp_status result = look_up(id, &status, error);
    if (!result && status.pid != id) {
        cp_note_warning(&source->notes, CP_REMARK, "%d is a thread; this is its process, %d", id,
                        status.pid);
        result = look_up(status.pid, &status, error);
    }
    if (result)
        return result;
    if (status.pid == getpid())
        return cp_fail(error, CLRPEEK_INVALID, "process %d cannot inspect itself", status.pid);

    if (!status.has_memory && !cp_proc_has_exited(&status))
        return cp_fail(error, CLRPEEK_NOT_MANAGED,
                       "process %d runs no program: it is a kernel thread, or is exiting", id);

    process->agent = source->pid = status.pid;
    process->nested = status.nested;
    source->namespace_pid = status.innermost_id != status.pid ? status.innermost_id : 0;
    process->tasks = cp_proc_open(source->pid, "task", O_RDONLY | O_DIRECTORY);
    if (process->tasks < 0)
        return cp_fail_errno(error, "cannot list the threads of process %d", source->pid);
    return CLRPEEK_OK;
}

cp_status cp_source_open_process(int32_t pid, struct cp_source **source,
                                 struct clrpeek_error *error)
{
    struct cp_process *process = calloc(1, sizeof(*process));
    if (!process)
        return cp_fail_no_memory(error);
    process->source =
        (struct cp_source){.memory = {read_memory}, .live = true, .ops = &PROCESS_OPS};
    process->tasks = -1;

    cp_status status = identify(process, pid, error);
    if (!status)
        status = refresh(&process->source, error);
    if (!status)
        status = choose_cpu(process, error);
    if (status) {
        cp_source_close(&process->source);
        return status;
    }
    process->source.command = read_command(process);
    *source = &process->source;
    return CLRPEEK_OK;
}
