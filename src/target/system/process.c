/* A live process's descriptors, limits and children, from the files that proc(5) describes. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "target/cgroup.h"
#include "target/process.h"
#include "target/system/system.h"

enum {
    DESCRIPTORS_MAX = 200 * 1000,
    CHILDREN_MAX = 10 * 1000,
    SOUGHT_PEERS_MAX = 8,
    LINE_SIZE = 256,
};

static const char PIPE_PREFIX[] = "pipe:[", SOCKET_PREFIX[] = "socket:[";

struct reading {
    struct cp_source *source;
    struct cp_process *process;
    struct cp_arena *arena;
    struct clrpeek_system *system;
    struct cp_map by_number, sockets_by_inode, pipes_by_inode;
    CP_VECTOR(const struct clrpeek_child *) children;
    unsigned sought_peers;
};

static void reading_deinit(struct reading *reading)
{
    cp_map_deinit(&reading->by_number);
    cp_map_deinit(&reading->sockets_by_inode);
    cp_map_deinit(&reading->pipes_by_inode);
    cp_vector_deinit(&reading->children);
}

/* The file has the call's number, its arguments, and then sp and pc. */
struct cp_io cp_task_io(const struct cp_source *source, int32_t tid, uint64_t *sp)
{
    CP_AUTO_CLOSE int fd = cp_proc_open(tid, "syscall", O_RDONLY);
    char line[LINE_SIZE] = "", *rest = line;
    *sp = 0;
    if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0 || line[0] < '0' || line[0] > '9')
        return CP_NO_IO;
    uint64_t number = strtoull(rest, &rest, 10), arguments[CP_SYSTEM_CALL_ARGUMENTS];
    for (size_t i = 0; i < CP_SYSTEM_CALL_ARGUMENTS; i++)
        arguments[i] = strtoull(rest, &rest, 16);
    *sp = strtoull(rest, NULL, 16);
    return source->cpu->decode_io(number, arguments, NULL);
}

static enum clrpeek_descriptor_kind kind_of(const char *name)
{
    if (cp_starts_with(name, PIPE_PREFIX))
        return CLRPEEK_DESCRIPTOR_PIPE;
    if (cp_starts_with(name, SOCKET_PREFIX))
        return CLRPEEK_DESCRIPTOR_SOCKET;
    return name[0] == '/' ? CLRPEEK_DESCRIPTOR_FILE : CLRPEEK_DESCRIPTOR_OTHER;
}

/* Of a pipe or a socket. */
static uint64_t inode_in(const char *name)
{
    return strtoull(strchr(name, '[') + 1, NULL, 10);
}

static bool index_descriptor(struct reading *reading, struct clrpeek_descriptor *descriptor)
{
    if (!descriptor->name ||
        !cp_map_put(&reading->by_number, (uint32_t)descriptor->number, descriptor))
        return false;
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_SOCKET)
        return cp_map_put(&reading->sockets_by_inode, inode_in(descriptor->name), descriptor);
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_PIPE &&
        !cp_map_get(&reading->pipes_by_inode, inode_in(descriptor->name)))
        return cp_map_put(&reading->pipes_by_inode, inode_in(descriptor->name), descriptor);
    return true;
}

static bool list_descriptors(struct reading *reading, int folder, const cp_ids *numbers)
{
    struct clrpeek_system *system = reading->system;
    size_t room = cp_min(numbers->count, DESCRIPTORS_MAX);
    struct clrpeek_descriptor *all = cp_arena_new(reading->arena, struct clrpeek_descriptor, room);
    const struct clrpeek_descriptor **list = cp_arena_alloc(reading->arena, room, sizeof(*list));
    if (!all || !list)
        return false;
    system->descriptors = list;
    system->descriptor_total = numbers->count;
    for (size_t i = 0; i < room; i++) {
        char name[PATH_MAX];
        if (!cp_proc_read_descriptor(folder, numbers->items[i], name, sizeof(name)))
            continue;
        all[i] = (struct clrpeek_descriptor){numbers->items[i], kind_of(name),
                                             .name = cp_arena_strdup(reading->arena, name)};
        list[system->descriptor_count++] = &all[i];
        if (!index_descriptor(reading, &all[i]))
            return false;
    }
    return true;
}

/* The soft one. "unlimited" reads as 0. */
static uint64_t limit_in(const char *limits, const char *label)
{
    const char *line = limits ? strstr(limits, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static void read_limits(struct reading *reading)
{
    struct clrpeek_system *system = reading->system;
    CP_AUTO_FREE char *limits = cp_proc_read(reading->process->agent, "limits", NULL);
    system->descriptor_limit = limit_in(limits, "Max open files");
    uint64_t own = limit_in(limits, "Max processes");
    uint64_t shared = cp_cgroup_task_limit_of(reading->source->pid);
    system->thread_limit = own && shared ? cp_min(own, shared) : own + shared;
    struct cp_cgroup_memory memory = cp_cgroup_memory_of(reading->source->pid);
    system->memory_limit = memory.limit;
    system->memory_usage = memory.usage - cp_min(memory.usage, memory.reclaimable);
}

/* The process's own descriptor for a child's pipe, or NULL. A child that has inherited a standard
 * stream is on the same side of that one. */
static struct clrpeek_descriptor *pipe_to_child(const struct reading *reading, int32_t child,
                                                int32_t number)
{
    CP_AUTO_CLOSE int folder = cp_proc_open(child, "fd", O_RDONLY | O_DIRECTORY);
    char name[LINE_SIZE];
    if (!cp_proc_read_descriptor(folder, number, name, sizeof(name)) ||
        kind_of(name) != CLRPEEK_DESCRIPTOR_PIPE)
        return NULL;
    struct clrpeek_descriptor *pipe = cp_map_get(&reading->pipes_by_inode, inode_in(name));
    return pipe && pipe->number > STDERR_FILENO ? pipe : NULL;
}

static void join_pipes(const struct reading *reading, struct clrpeek_child *child)
{
    for (int32_t stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct clrpeek_descriptor *pipe = pipe_to_child(reading, child->pid, stream);
        if (pipe) {
            pipe->peer_pid = child->pid;
            pipe->peer = child->name;
        }
    }
    uint64_t sp;
    struct cp_io io = cp_task_io(reading->source, child->pid, &sp);
    const struct clrpeek_descriptor *filled =
        io.kind == CLRPEEK_IO_WRITE ? pipe_to_child(reading, child->pid, io.subject) : NULL;
    child->filled_pipe = filled ? filled->number : -1;
}

static bool add_child(struct reading *reading, int32_t pid)
{
    struct cp_proc_status status;
    if (!cp_proc_read_status(pid, &status))
        return true;
    struct clrpeek_child child = {pid, status.innermost_id ?: pid,
                                  cp_proc_keep_name(pid, reading->arena),
                                  .is_zombie = cp_proc_has_exited(&status)};
    join_pipes(reading, &child);
    const struct clrpeek_child *kept = cp_arena_copy(reading->arena, &child, sizeof(child));
    return kept && cp_vector_push(&reading->children, kept);
}

/* A child is listed under the thread that started it. */
static bool read_thread(struct reading *reading, int32_t tid)
{
    uint64_t sp;
    struct cp_io io = cp_task_io(reading->source, tid, &sp);
    struct clrpeek_descriptor *pipe =
        io.kind == CLRPEEK_IO_WRITE ? cp_map_get(&reading->by_number, (uint32_t)io.subject) : NULL;
    if (pipe && pipe->kind == CLRPEEK_DESCRIPTOR_PIPE && !pipe->peer_pid &&
        reading->sought_peers++ < SOUGHT_PEERS_MAX)
        cp_pipe_find_peer(reading->source->pid, pipe, reading->arena);

    char name[sizeof("task/-2147483648/children")];
    snprintf(name, sizeof(name), "task/%d/children", tid);
    CP_AUTO_FREE char *children = cp_proc_read(reading->source->pid, name, NULL);
    char *rest = children;
    for (long pid;
         rest && reading->children.count < CHILDREN_MAX && (pid = strtol(rest, &rest, 10));) {
        if (!add_child(reading, (int32_t)pid))
            return false;
    }
    return true;
}

static bool read_threads(struct reading *reading, cp_ids *tids)
{
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < tids->count; i++)
        has_memory = read_thread(reading, tids->items[i]);
    struct clrpeek_system *system = reading->system;
    system->child_count = reading->children.count;
    system->children = cp_arena_copy(reading->arena, reading->children.items,
                                     system->child_count * sizeof(*system->children));
    return has_memory && system->children;
}

cp_status cp_system_read_process(struct cp_source *source, uint64_t instant_ns,
                                 struct cp_arena *arena, struct cp_notes *notes,
                                 struct clrpeek_system *system, struct clrpeek_error *error)
{
    CP_CLEANUP(reading_deinit)
    struct reading reading = {source, cp_process_of(source), arena, .system = system};
    cp_status status = cp_process_find_agent(reading.process, error);
    if (status)
        return status;
    CP_AUTO_CLOSE int folder = cp_proc_open(reading.process->agent, "fd", O_RDONLY | O_DIRECTORY);
    cp_ids numbers = {0}, tids = {0};
    if (folder < 0 || !cp_proc_list(folder, &numbers) ||
        !cp_proc_list(reading.process->tasks, &tids))
        status = cp_fail_errno(error, "cannot list the descriptors of process %d", source->pid);
    else if (!list_descriptors(&reading, folder, &numbers) || !read_threads(&reading, &tids))
        status = cp_fail_no_memory(error);
    cp_vector_deinit(&numbers);
    cp_vector_deinit(&tids);
    if (status)
        return status;
    if (reading.sockets_by_inode.count)
        cp_sockets_describe(reading.process->agent, &reading.sockets_by_inode, instant_ns, arena,
                            notes);
    read_limits(&reading);
    struct utsname machine;
    system->host = uname(&machine) ? NULL : cp_arena_strdup(arena, machine.nodename);
    return CLRPEEK_OK;
}
