#include "child.h"

#include <fcntl.h>
#include <sched.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
};

static uint64_t word_at(struct cp_memory *memory, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(memory);
    uint64_t word = cp_read_pointer(&reader, address);
    assert_int_equal(reader.status, CLRPEEK_OK);
    return word;
}

static volatile uint64_t counter;

static void *count_on_stack(CP_UNUSED void *argument)
{
    volatile uint64_t *local = __builtin_alloca(sizeof(*local));
    *local = 0;
    shared->address = (uintptr_t)local;
    for (shared->ready = 1;; usleep(100))
        shared->progress = (long)(counter = ++*local);
    return NULL;
}

static void count_in_thread(void)
{
    start_thread(count_on_stack);
    idle(NULL);
}

/* Resumes, and checks that the counter on the child's stack was copied in the pause. */
static void assert_stack_is_copied(struct cp_snapshot *snapshot)
{
    struct cp_memory *live = &snapshot->source->memory;
    uint64_t paused = word_at(live, shared->address);
    cp_snapshot_resume(snapshot);
    WAIT_UNTIL(word_at(live, shared->address) != paused);
    assert_int_equal(word_at(&snapshot->memory, shared->address), paused);
}

TEST(stacks_and_words_keep_their_paused_values)
{
    pid_t pid = spawn_ready(count_in_thread);
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    assert_int_equal(snapshot->threads.count, 2);
    assert_int_equal(snapshot->threads.items[0].tid, pid);
    assert_true(cp_snapshot_is_frozen(snapshot));
    uint64_t paused = word_at(&snapshot->memory, (uintptr_t)&counter);
    assert_stack_is_copied(snapshot);
    WAIT_UNTIL(word_at(&source->memory, (uintptr_t)&counter) != paused);
    assert_int_equal(word_at(&snapshot->memory, (uintptr_t)&counter), paused);
    assert_false(cp_snapshot_is_frozen(snapshot) || snapshot->was_stopped);
    assert_true(snapshot->source->stops.total_ns > 0);
    assert_string_equal(cp_snapshot_thread_name(snapshot, pid), "test_pause");
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
    end_child(pid);
}

static volatile uint64_t *interrupted_local;

static void count_in_handler(CP_UNUSED int signal)
{
    for (shared->ready = 1;; usleep(100))
        ++*interrupted_local;
}

static void *count_on_alternate_stack(CP_UNUSED void *argument)
{
    stack_t stack = {.ss_size = 64 * KIB};
    stack.ss_sp =
        mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    interrupted_local = __builtin_alloca(sizeof(*interrupted_local));
    shared->address = (uintptr_t)interrupted_local;
    raise(SIGUSR1);
    abort();
}

static void handle_signal_in_thread(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    start_thread(count_on_alternate_stack);
    idle(NULL);
}

static bool is_page_present(pid_t pid, uint64_t address)
{
    CP_AUTO_CLOSE int fd = cp_proc_open(pid, "pagemap", O_RDONLY);
    uint64_t entry;
    assert_int_equal(pread(fd, &entry, sizeof(entry), address / getpagesize() * sizeof(entry)),
                     sizeof(entry));
    return entry >> 63;
}

TEST(the_real_stack_is_copied_under_an_alternate_one)
{
    pid_t pid = spawn_ready(handle_signal_in_thread);
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    assert_null(snapshot->threads.items[1].problem);
    assert_stack_is_copied(snapshot);
    assert_true(is_page_present(pid, shared->address));
    assert_false(is_page_present(pid, shared->address - MIB));
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
    end_child(pid);
}

static void *park_deep(CP_UNUSED void *argument)
{
    shared->address = (uintptr_t)__builtin_alloca(70 * MIB);
    park();
    return NULL;
}

static void park_on_huge_stack(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 80 * MIB);
    pthread_create(&(pthread_t){0}, &attributes, park_deep, NULL);
    idle(NULL);
}

TEST(a_stack_past_the_limit_is_labelled)
{
    pid_t pid = spawn_ready(park_on_huge_stack);
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    assert_null(snapshot->threads.items[0].problem);
    assert_non_null(strstr(snapshot->threads.items[1].problem, "64 MiB"));
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
    end_child(pid);
}

TEST(a_stopped_child_stays_stopped_and_keeps_its_status)
{
    pid_t pid = spawn_ready(park_two_threads);
    kill(pid, SIGSTOP);
    WAIT_UNTIL(status_of(pid).state == 'T' && status_of(shared->tid).state == 'T');
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    assert_true(snapshot->was_stopped);
    cp_snapshot_destroy(snapshot);
    WAIT_UNTIL(status_of(pid).state == 'T' && status_of(shared->tid).state == 'T');
    int status;
    assert_int_equal(waitpid(pid, &status, WUNTRACED | WNOHANG), pid);
    assert_int_equal(WSTOPSIG(status), SIGSTOP);
    kill(pid, SIGCONT);
    WAIT_UNTIL(status_of(pid).state == 'S');
    cp_source_close(source);
    end_child(pid);
}

TEST(a_child_killed_in_the_pause_keeps_its_status)
{
    pid_t pid = spawn_ready(park_two_threads);
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    kill(pid, SIGKILL);
    cp_snapshot_destroy(snapshot);
    assert_int_equal(WTERMSIG(reap(pid)), SIGKILL);
    assert_int_equal(cp_snapshot_take(source, &snapshot, NULL), CLRPEEK_GONE);
    size_t done;
    assert_int_equal(source->memory.read(&source->memory, (uintptr_t)&counter, &pid, 1, &done),
                     CLRPEEK_GONE);
    cp_source_close(source);
}

static int hold_parent(CP_UNUSED void *argument)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (shared->ready = 1; !shared->go;)
        usleep(200);
    return 0;
}

static void *wait_in_vfork(CP_UNUSED void *argument)
{
    static _Alignas(16) char stack[64 * KIB];
    shared->tid = gettid();
    clone(hold_parent, stack + sizeof(stack), CLONE_VFORK, NULL);
    shared->progress = 1;
    return idle(NULL);
}

static void vfork_in_thread(void)
{
    start_thread(wait_in_vfork);
    idle(NULL);
}

TEST(a_thread_that_cannot_stop_costs_only_itself)
{
    pid_t pid = spawn_ready(vfork_in_thread);
    WAIT_UNTIL(status_of(shared->tid).state == 'D');
    struct cp_source *source = open_process(pid);
    for (int i = 0; i < 2; i++) {
        struct cp_snapshot *snapshot = take(source);
        const struct cp_os_thread *stuck = &snapshot->threads.items[1];
        assert_null(snapshot->threads.items[0].problem);
        assert_non_null(strstr(stuck->problem, "uninterruptible"));
        const struct cp_region *code =
            cp_source_find_region(source, stuck->registers.value[source->cpu->pc]);
        assert_true(code && code->flags & CP_REGION_EXECUTE);
        cp_snapshot_destroy(snapshot);
        assert_int_equal(status_of(shared->tid).tracer, 0);
    }
    shared->go = 1;
    WAIT_UNTIL(shared->progress);
    cp_source_close(source);
    end_child(pid);
}

static void count_signal(CP_UNUSED int signal)
{
    shared->received++;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void *churn(CP_UNUSED void *argument)
{
    for (;; shared->progress++)
        pthread_join(start_thread(do_nothing), NULL);
    return NULL;
}

/* Real-time signals queue, so each one sent must arrive exactly once. */
static void *signal_self(CP_UNUSED void *argument)
{
    while (!shared->go)
        shared->sent += pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){0}) == 0;
    shared->go++;
    return idle(NULL);
}

static void be_busy(void)
{
    signal(SIGRTMIN, count_signal);
    start_thread(churn);
    start_thread(signal_self);
    park();
}

static void assert_unharmed(pid_t pid)
{
    long progress = shared->progress;
    WAIT_UNTIL(shared->progress > progress);
    shared->go = 1;
    WAIT_UNTIL(shared->go == 2);
    assert_true(shared->sent > 0);
    assert_int_equal(shared->received, shared->sent);
    assert_int_equal(status_of(pid).tracer, 0);
    end_child(pid);
}

static void assert_no_thread_runs(pid_t pid)
{
    CP_AUTO_CLOSE int tasks = cp_proc_open(pid, "task", O_RDONLY);
    cp_ids tids = {0};
    assert_true(cp_proc_list(tasks, &tids));
    CP_FOR_EACH(tid, &tids) {
        struct cp_proc_status status;
        if (cp_proc_read_status(*tid, &status))
            assert_true(status.tracer || cp_proc_has_exited(&status));
    }
    cp_vector_deinit(&tids);
}

TEST(signals_and_new_threads_survive_pauses)
{
    pid_t pid = spawn_ready(be_busy);
    struct cp_source *source = open_process(pid);
    for (int i = 0; i < 300; i++) {
        struct cp_snapshot *snapshot = take(source);
        assert_no_thread_runs(pid);
        assert_false(snapshot->was_stopped);
        cp_snapshot_destroy(snapshot);
    }
    cp_source_close(source);
    assert_unharmed(pid);
}

static void inspect_forever(void)
{
    struct cp_source *source;
    struct cp_snapshot *snapshot;
    cp_status status = cp_source_open_process(shared->tid, &source, NULL);
    for (shared->ready = 1; !status && !cp_snapshot_take(source, &snapshot, NULL);)
        cp_snapshot_destroy(snapshot);
}

TEST(killing_the_inspector_does_no_harm)
{
    pid_t pid = spawn_ready(be_busy);
    shared->tid = pid;
    uint64_t seed = 1;
    for (int i = 0; i < 200; i++) {
        pid_t inspector = spawn_ready(inspect_forever);
        usleep(next_random(&seed) % 1500);
        end_child(inspector);
    }
    assert_unharmed(pid);
}

static void *exec_on_cue(CP_UNUSED void *argument)
{
    while (!status_of(getpid()).tracer)
        shared->ready = 1;
    execlp("sleep", "sleep", "100", NULL);
    return NULL;
}

static void exec_when_traced(void)
{
    for (int i = 0; i < 100; i++)
        start_thread(idle);
    start_thread(exec_on_cue);
    idle(NULL);
}

TEST(an_exec_while_attaching_goes_through)
{
    pid_t pid = spawn_ready(exec_when_traced);
    struct cp_source *source = open_process(pid);
    for (bool replaced = false; !replaced;) {
        struct cp_snapshot *snapshot;
        cp_status status = cp_snapshot_take(source, &snapshot, NULL);
        if (status)
            assert_int_equal(status, CLRPEEK_GONE);
        else
            cp_snapshot_destroy(snapshot);
        CP_AUTO_FREE char *name = cp_proc_read(pid, "comm", NULL);
        replaced = name && strcmp(name, "sleep\n") == 0;
    }
    WAIT_UNTIL(status_of(pid).state == 'S');
    cp_source_close(source);
    end_child(pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(stacks_and_words_keep_their_paused_values),
        CHILD_TEST(the_real_stack_is_copied_under_an_alternate_one),
        CHILD_TEST(a_stack_past_the_limit_is_labelled),
        CHILD_TEST(a_stopped_child_stays_stopped_and_keeps_its_status),
        CHILD_TEST(a_child_killed_in_the_pause_keeps_its_status),
        CHILD_TEST(a_thread_that_cannot_stop_costs_only_itself),
        CHILD_TEST(signals_and_new_threads_survive_pauses),
        CHILD_TEST(killing_the_inspector_does_no_harm),
        CHILD_TEST(an_exec_while_attaching_goes_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
