/* Each way in which a foreign thread makes Mono crash or hang, done through the library. */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "host.h"

enum {
    PATIENCE_MS = 30000,
    FIBER_SIZE = 1 << 19,
};

static sem_t parked, released;
static unsigned parked_count;
static pthread_t parked_threads[16];

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static void park(void)
{
    sem_post(&parked);
    wait_for(&released);
}

/* The thread stays parked while this one collects, and until the end. */
static void leave_parked(const char *row, void (*function)(void))
{
    parked_threads[parked_count++] = spawn(function);
    wait_for(&parked);
    work();
    puts(row);
}

static void run_to_exit(const char *row, void (*function)(void))
{
    on_thread(function);
    work();
    puts(row);
}

static void call_without_scope(void)
{
    clrpeek_handle handle;
    MonoMethod *method;
    EXPECT(CLRPEEK_EMBED_NO_SCOPE, clrpeek_embed_find(NULL, "Hosted.Calls:Churn", &method, &error));
    EXPECT(CLRPEEK_EMBED_NO_SCOPE, clrpeek_embed_invoke(method, 0, NOTHING, NULL, NULL, &error));
    EXPECT(CLRPEEK_EMBED_NO_SCOPE, clrpeek_handle_new(NULL, 0, &handle, &error));
}

static bool detach(void)
{
    int status = clrpeek_embed_detach(&error);
    puts(status ? error.message : "detached");
    return !status;
}

static void call_after_leaving(void)
{
    work();
    call_without_scope();
    detach();
    call_without_scope();
    work();
}

static int (*delegate)(void);

static void call_delegate(void)
{
    CHECK(delegate() == 1000);
    work();
    CHECK(delegate() == 1000);
    park();
}

static void exit_in_scope(void)
{
    clrpeek_scope scope;
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    call("Hosted.Item:.ctor", 0, WITH(INTEGER(1)));
    pthread_exit(NULL);
}

static int nest(void *depth, struct clrpeek_error *failure)
{
    volatile char padding[8192] = {0};
    if (--*(int *)depth == 0)
        work();
    return *(int *)depth ? clrpeek_scope_run(NULL, nest, depth, failure) + padding[0] : CLRPEEK_OK;
}

static void nest_then_block(void)
{
    OK(clrpeek_scope_run(NULL, nest, &(int){50}, &error));
    work();
    park();
}

static void block_signals(int how)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(how, &all, NULL);
}

static void enter_with_signals_blocked(void)
{
    block_signals(SIG_BLOCK);
    clrpeek_scope scope;
    int status = clrpeek_scope_enter(NULL, &scope, &error);
    puts(status ? error.message : "entered with signals blocked");
    CHECK(status == (scope ? CLRPEEK_OK : CLRPEEK_EMBED_SIGNALS_BLOCKED));
    clrpeek_scope_cleanup(&scope);
    park();
}

static void detach_then_block_signals(void)
{
    work();
    if (detach())
        block_signals(SIG_BLOCK);
    park();
}

static void on_fiber(void (*function)(void), void *stack)
{
    ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_SIZE};
    fiber.uc_link = &back;
    makecontext(&fiber, function, 0);
    swapcontext(&back, &fiber);
}

static void on_new_fiber(void (*function)(void))
{
    CP_AUTO_FREE void *stack = malloc(FIBER_SIZE);
    on_fiber(function, stack);
}

static void be_refused(void)
{
    clrpeek_scope scope;
    EXPECT(CLRPEEK_EMBED_FIBER, clrpeek_scope_enter(NULL, &scope, &error));
    CHECK(strstr(error.message, "fiber"));
}

static void be_refused_a_call(void)
{
    EXPECT(CLRPEEK_EMBED_FIBER, try_call("Hosted.Calls:Churn", 0, NOTHING, NULL));
}

static void enter_on_fibers(void)
{
    on_new_fiber(be_refused);
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    on_new_fiber(be_refused);
    on_new_fiber(be_refused_a_call);
}

static void be_refused_and_park(void)
{
    be_refused();
    park();
}

static void park_on_fiber(void)
{
    on_new_fiber(be_refused_and_park);
}

static void park_on_fiber_after_leaving(void)
{
    work();
    park_on_fiber();
}

static void detach_then_park_on_fiber(void)
{
    work();
    (detach() ? park_on_fiber : park)();
}

static void work_on_carved_fiber(void)
{
    char stack[FIBER_SIZE];
    on_fiber(work, stack);
}

static int forget_to_leave(CP_UNUSED void *context, struct clrpeek_error *failure)
{
    return clrpeek_scope_enter(NULL, &(clrpeek_scope){0}, failure);
}

static clrpeek_scope outer;

static void leave_anothers(void)
{
    EXPECT(CLRPEEK_EMBED_UNBALANCED, clrpeek_scope_leave(outer, &error));
}

static void leave_out_of_order(void)
{
    clrpeek_scope inner;
    OK(clrpeek_scope_enter(NULL, &outer, &error));
    OK(clrpeek_scope_enter(NULL, &inner, &error));
    EXPECT(CLRPEEK_EMBED_UNBALANCED, clrpeek_scope_leave(outer, &error));
    EXPECT(CLRPEEK_EMBED_UNBALANCED, clrpeek_embed_detach(&error));
    OK(clrpeek_scope_leave(inner, &error));
    EXPECT(CLRPEEK_EMBED_UNBALANCED, clrpeek_scope_leave(inner, &error));
    on_thread(leave_anothers);
    OK(clrpeek_scope_leave(outer, &error));
    EXPECT(CLRPEEK_EMBED_UNBALANCED, clrpeek_scope_run(NULL, forget_to_leave, NULL, &error));
    call_without_scope();
    park();
}

static int callback_count;

static int work_in_callback(void)
{
    work();
    return ++callback_count;
}

static void call_back(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    call("Hosted.Calls:OnOwnThread", 0, WITH(INTEGER((intptr_t)work_in_callback)));
    call("Hosted.Calls:Back", 0, WITH(INTEGER((intptr_t)work_in_callback)));
    CHECK(callback_count == 2);
}

static void be_too_late(void)
{
    clrpeek_scope scope;
    EXPECT(CLRPEEK_EMBED_NOT_RUNNING, clrpeek_scope_enter(NULL, &scope, &error));
}

static void enter_until_shutdown(void)
{
    int status;
    sem_post(&parked);
    while (!(status = clrpeek_scope_run(NULL, nest, &(int){2}, &error)))
        continue;
    EXPECT(CLRPEEK_EMBED_NOT_RUNNING, status);
}

static void end_parked_threads(void)
{
    for (unsigned i = 0; i < parked_count; i++)
        sem_post(&released);
    for (unsigned i = 0; i < parked_count; i++)
        pthread_join(parked_threads[i], NULL);
}

static void matrix(void)
{
    {
        CLRPEEK_AUTO_SCOPE(scope);
        OK(clrpeek_scope_enter(NULL, &scope, &error));
        struct clrpeek_embed_value pointer = call("Hosted.Calls:Pointer", 0, NOTHING);
        memcpy(&delegate, &pointer.as.integer, sizeof(delegate));
    }
    run_to_exit("call without a scope", call_without_scope);
    run_to_exit("exit after a scope", work);
    run_to_exit("exit in a scope", exit_in_scope);
    run_to_exit("call after leaving", call_after_leaving);
    run_to_exit("enter on a fiber", enter_on_fibers);
    run_to_exit("fiber within the thread's stack", work_on_carved_fiber);
    run_to_exit("enter from managed code", call_back);
    leave_parked("call a delegate, then block", call_delegate);
    leave_parked("nest, then block", nest_then_block);
    leave_parked("enter with signals blocked", enter_with_signals_blocked);
    leave_parked("detach, then block signals", detach_then_block_signals);
    leave_parked("park on a fiber", park_on_fiber);
    bool is_boehm = dlsym(RTLD_DEFAULT, "GC_malloc");
    if (!is_boehm)
        leave_parked("leave, then park on a fiber", park_on_fiber_after_leaving);
    leave_parked("detach, then park on a fiber", detach_then_park_on_fiber);
    leave_parked("leave out of order", leave_out_of_order);
    CHECK(clrpeek_handles_audit() == 0);

    pthread_t busy = spawn(enter_until_shutdown);
    wait_for(&parked);
    OK(clrpeek_embed_shutdown(PATIENCE_MS, &error));
    pthread_join(busy, NULL);
    be_too_late();
    on_thread(be_too_late);
    end_parked_threads();
}

static void park_in_scope(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    printf("thread %d is\n", gettid());
    EXPECT(CLRPEEK_INVALID, clrpeek_embed_shutdown(0, &error));
    park();
}

static void stuck_shutdown(void)
{
    parked_threads[parked_count++] = spawn(park_in_scope);
    wait_for(&parked);
    EXPECT(CLRPEEK_LIMIT, clrpeek_embed_shutdown(10, &error));
    puts(error.message);
    be_too_late();
    end_parked_threads();
    OK(clrpeek_embed_shutdown(PATIENCE_MS, &error));
    EXPECT(CLRPEEK_EMBED_NOT_RUNNING, clrpeek_embed_shutdown(0, &error));
}

static void block_signals_later(void)
{
    work();
    block_signals(SIG_BLOCK);
    clrpeek_scope scope;
    EXPECT(CLRPEEK_EMBED_SIGNALS_BLOCKED, clrpeek_scope_enter(NULL, &scope, &error));
    block_signals(SIG_UNBLOCK);
    work();
}

static void debug_signals(void)
{
    on_thread(block_signals_later);
}

/* ---- What cannot be caught from inside. These wait to be looked at from outside. ---- */

static void exit_raw(void)
{
    work();
    syscall(SYS_exit, 0);
}

static void block_signals_after_leaving(void)
{
    work();
    block_signals(SIG_BLOCK);
    park();
}

static void await_inspection(void)
{
    puts("READY");
    getchar();
}

static void thread_gone(void)
{
    on_thread(exit_raw);
    await_inspection();
}

static void await_inspection_of(void (*function)(void))
{
    spawn(function);
    wait_for(&parked);
    await_inspection();
}

static void signals_blocked(void)
{
    await_inspection_of(block_signals_after_leaving);
}

static void idle(void)
{
    await_inspection_of(nest_then_block);
}

__attribute__((constructor)) static void make_semaphores(void)
{
    sem_init(&parked, 0, 0);
    sem_init(&released, 0, 0);
}

const struct host_case host_cases[] = {
    {"matrix", matrix, 0},
    {"stuck-shutdown", stuck_shutdown, 0},
    {"debug-signals", debug_signals, CLRPEEK_EMBED_DEBUG},
    {"thread-gone", thread_gone, 0},
    {"signals-blocked", signals_blocked, 0},
    {"idle", idle, 0},
    {0},
};
