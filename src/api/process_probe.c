#include "api/process_probe.h"

#include <errno.h>
#include <stdatomic.h>

#include "api/backends.h"
#include "base/allocation.h"
#include "base/clock.h"
#include "base/thread.h"

static bool keep_string(struct cp_arena *arena, const char **string)
{
    if (!*string)
        return true;
    *string = cp_arena_strdup(arena, *string);
    return *string != NULL;
}

static cp_status identify(struct cp_process_probe *probe, struct cp_source *source)
{
    struct cp_runtime_identity identity;
    const struct cp_backend *backend = cp_backend_find(source, &identity);
    if (!backend)
        return CLRPEEK_NOT_MANAGED;
    struct clrpeek_process *process = &probe->process;
    *process = cp_process_record(source, backend, &identity);
    bool is_kept = keep_string(&probe->arena, &process->version) &&
                   keep_string(&probe->arena, &process->command) &&
                   keep_string(&probe->arena, &process->program);
    return is_kept ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static void disown(struct cp_process_probe *probe)
{
    if (!atomic_exchange(&probe->has_one_owner, true))
        return;
    cp_arena_deinit(&probe->arena);
    free(probe);
}

static void *look(void *argument)
{
    struct cp_process_probe *probe = argument;
    /* We may outlive whatever handle we were started for. */
    cp_allocations_watch(NULL);
    struct cp_source *source;
    probe->status = cp_source_open_process(probe->pid, &source, NULL);
    if (!probe->status) {
        probe->status = identify(probe, source);
        cp_source_close(source);
    }
    disown(probe);
    return NULL;
}

struct cp_process_probe *cp_process_probe_start(int32_t pid)
{
    struct cp_process_probe *probe = calloc(1, sizeof(*probe));
    if (!probe)
        return NULL;
    probe->pid = pid;
    int failure = cp_thread_start(&probe->thread, look, probe);
    if (!failure)
        return probe;
    free(probe);
    errno = failure;
    return NULL;
}

bool cp_process_probe_await(struct cp_process_probe *probe, uint64_t deadline_ns)
{
    struct timespec deadline = cp_timespec(deadline_ns);
    if (!probe->has_ended)
        probe->has_ended = !pthread_clockjoin_np(probe->thread, NULL, CLOCK_MONOTONIC, &deadline);
    return probe->has_ended;
}

bool cp_process_probe_progresses(struct cp_process_probe *probe)
{
    clockid_t clock;
    struct timespec used;
    if (probe->has_ended || pthread_getcpuclockid(probe->thread, &clock) ||
        clock_gettime(clock, &used))
        return false;
    uint64_t former = probe->cpu_ns;
    probe->cpu_ns = (uint64_t)used.tv_sec * CP_SECOND + (uint64_t)used.tv_nsec;
    return probe->cpu_ns != former;
}

void cp_process_probe_release(struct cp_process_probe *probe)
{
    if (!probe->has_ended)
        pthread_detach(probe->thread);
    disown(probe);
}
