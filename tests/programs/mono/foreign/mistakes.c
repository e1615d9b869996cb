/* A thread that Mono did not start. The runtime that loads this library provides the functions. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

void *mono_get_root_domain(void);
void *mono_thread_attach(void *domain);
void mono_thread_detach(void *thread);
void *mono_threads_attach_coop(void *domain, void **slot);
void mono_threads_detach_coop(void *previous, void **slot);
void *mono_threads_enter_gc_safe_region_unbalanced(void **slot);
int start_thread(const char *name);

static const char *mistake;
static sem_t started;
static int tid;

static int is(const char *name)
{
    return strcmp(mistake, name) == 0;
}

static void wait_for_work(void)
{
    int spins = is("spinning"); /* the name is freed once the thread has started */
    sem_post(&started);
    for (;;) {
        if (!spins)
            pause();
    }
}

static void wait_safely(void)
{
    void *slot;
    mono_threads_enter_gc_safe_region_unbalanced(&slot);
    wait_for_work();
}

static void switch_stack(void (*function)(void))
{
    static char stack[1 << 18];
    static ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    makecontext(&fiber, function, 0);
    setcontext(&fiber);
}

static void *run(void *domain)
{
    tid = gettid();
    if (is("attached") || is("detached") || is("gone") || is("fiber") || is("safe-on-fiber") ||
        is("spinning")) {
        void *thread = mono_thread_attach(domain);
        if (is("detached"))
            mono_thread_detach(thread);
        if (is("gone"))
            syscall(SYS_exit, 0);
    } else {
        void *slot;
        mono_threads_detach_coop(mono_threads_attach_coop(domain, &slot), &slot);
    }
    if (is("signals")) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    }
    if (is("fiber") || is("fiber-after-scope"))
        switch_stack(wait_for_work);
    if (is("safe-on-fiber"))
        switch_stack(wait_safely);
    wait_for_work();
    return NULL;
}

int start_thread(const char *name)
{
    pthread_t thread;
    mistake = name;
    sem_init(&started, 0, 0);
    if (pthread_create(&thread, NULL, run, mono_get_root_domain()) != 0)
        abort();
    if (is("gone"))
        pthread_join(thread, NULL);
    else
        sem_wait(&started);
    return tid;
}
