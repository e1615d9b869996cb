#include "target/sampling/roster.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "target/sampling/descriptors.h"
#include "target/sleeper.h"

enum {
    /* glibc's list of robust mutexes is less than this far into a thread's control block. */
    CONTROL_BLOCK_WORDS = 128,
    SECOND_SELF_POINTER = 2,
    BRIEF = 50 * CP_MILLISECOND,
    LINKS_OF_EMPTY_FOLDER = 2,
};

static bool add(struct cp_roster *roster, int32_t tid)
{
    bool has_room = cp_vector_reserve(&roster->threads, roster->threads.count + 1);
    struct cp_listed_thread *thread = has_room ? calloc(1, roster->record_size) : NULL;
    if (!thread || !cp_map_put(&roster->by_tid, (uint64_t)tid, thread)) {
        free(thread);
        return false;
    }
    struct cp_proc_status status;
    bool is_nested = roster->process->nested && cp_proc_read_status(tid, &status);
    *thread = (struct cp_listed_thread){
        .tid = tid,
        .namespace_tid = is_nested ? status.innermost_id : tid,
        .found_ns = roster->listing > 1 ? cp_now() : 0,
        .schedstat = cp_proc_open_task(roster->process->tasks, tid, "schedstat"),
        .listing = roster->listing};
    if (thread->schedstat >= roster->descriptor_ceiling) {
        close(thread->schedstat);
        thread->schedstat = -1;
    }
    roster->threads.items[roster->threads.count++] = thread;
    return true;
}

static void drop(const struct cp_roster *roster, struct cp_listed_thread *thread)
{
    if (roster->forget)
        roster->forget(thread);
    cp_close_variable(&thread->schedstat);
    free(thread);
}

static bool is_listed(void *context, CP_UNUSED uint64_t tid, const void *record)
{
    const struct cp_roster *roster = context;
    const struct cp_listed_thread *thread = record;
    return thread->listing == roster->listing;
}

static void drop_exited(struct cp_roster *roster)
{
    cp_map_retain(&roster->by_tid, is_listed, roster);
    size_t kept = 0;
    CP_FOR_EACH(thread, &roster->threads) {
        if (cp_map_get(&roster->by_tid, (uint64_t)(*thread)->tid)) {
            roster->threads.items[kept++] = *thread;
        } else {
            roster->brief_count += cp_now() - (*thread)->found_ns < BRIEF;
            drop(roster, *thread);
        }
    }
    roster->threads.count = kept;
}

cp_status cp_roster_update(struct cp_roster *roster, bool *changed, struct clrpeek_error *error)
{
    if (!cp_proc_list(roster->process->tasks, &roster->listed))
        return errno == ENOMEM ? cp_fail_no_memory(error)
                               : cp_process_fail_gone(roster->process, error);
    /* Half of a sampler's descriptors are left for its events. */
    if (!roster->listing++)
        roster->descriptor_ceiling = cp_descriptor_ceiling() / 2;
    size_t before = roster->threads.count;
    CP_FOR_EACH(tid, &roster->listed) {
        struct cp_listed_thread *known = cp_map_get(&roster->by_tid, (uint64_t)*tid);
        if (known)
            known->listing = roster->listing;
        else if (!add(roster, *tid))
            return cp_fail_no_memory(error);
    }
    bool has_lost = roster->threads.count != roster->listed.count;
    if (changed)
        *changed = has_lost || roster->threads.count != before;
    if (has_lost)
        drop_exited(roster);
    return CLRPEEK_OK;
}

bool cp_roster_looks_stale(const struct cp_roster *roster)
{
    struct stat info;
    return fstat(roster->process->tasks, &info) != 0 ||
           info.st_nlink != roster->threads.count + LINKS_OF_EMPTY_FOLDER;
}

bool cp_roster_read_usage(const struct cp_roster *roster, const struct cp_listed_thread *thread,
                          struct cp_schedstat *usage)
{
    if (thread->schedstat >= 0)
        return cp_proc_read_schedstat(thread->schedstat, usage);
    CP_AUTO_CLOSE int fd = cp_proc_open_task(roster->process->tasks, thread->tid, "schedstat");
    return cp_proc_read_schedstat(fd, usage);
}

/* Where the thread pointer is the pthread_t, a control block begins with two pointers to itself,
 * with another word between them. Elsewhere nothing marks its start, and any part of it will do. */
uint64_t cp_roster_thread_pointer(const struct cp_roster *roster, struct cp_listed_thread *thread)
{
    uint64_t words[CONTROL_BLOCK_WORDS];
    uint64_t end = thread->thread_pointer ? 0 : cp_thread_stack_top(thread->tid);
    if (end && roster->process->source.cpu->pthread_reach)
        return thread->thread_pointer = end;
    size_t done;
    if (!end || cp_process_read(roster->process, end - sizeof(words), words, sizeof(words), &done))
        return thread->thread_pointer;
    for (size_t i = 0; i + SECOND_SELF_POINTER < CONTROL_BLOCK_WORDS; i++) {
        uint64_t address = end - sizeof(words) + i * sizeof(*words);
        if (words[i] == address && words[i + SECOND_SELF_POINTER] == address)
            thread->thread_pointer = address;
    }
    return thread->thread_pointer;
}

void cp_roster_deinit(struct cp_roster *roster)
{
    CP_FOR_EACH(thread, &roster->threads)
        drop(roster, *thread);
    cp_vector_deinit(&roster->threads);
    cp_vector_deinit(&roster->listed);
    cp_map_deinit(&roster->by_tid);
}
