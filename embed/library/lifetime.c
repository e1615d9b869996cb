/* Starting the library in a Mono that runs, and shutting both down. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "library/handle_table.h"
#include "library/process.h"
#include "library/threads.h"

static void *module_of(const void *code)
{
    Dl_info info;
    return dladdr(code, &info) ? info.dli_fbase : NULL;
}

static void *find_in_mono(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    return module_of(function) == module_of(mono_threads_attach_coop) ? function : NULL;
}

/* Mono takes the first free real-time signals, to suspend, restart and abort, and tells nobody
 * which. It sends none if threads suspend themselves. Boehm has two of its own. */
static void find_suspend_signals(sigset_t *signals)
{
    enum {
        MONO_SIGNAL_COUNT = 3
    };
    sigemptyset(signals);
    const char *getters[] = {"GC_get_suspend_signal", "GC_get_thr_restart_signal"};
    void *mono = module_of(mono_threads_attach_coop);
    for (size_t i = 0; i < CP_COUNT_OF(getters); i++) {
        int (*get)(void) = find_in_mono(getters[i]);
        if (get)
            sigaddset(signals, get());
    }

    const char *policy = getenv("MONO_THREADS_SUSPEND");
    int wanted = policy && strcmp(policy, "coop") == 0 ? 0 : MONO_SIGNAL_COUNT;
    for (int number = SIGRTMIN; number <= SIGRTMAX && wanted; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && module_of(action.sa_sigaction) == mono) {
            sigaddset(signals, number);
            wanted--;
        }
    }
}

static int study_runtime(struct clrpeek_error *error)
{
    int status = cp_process_study(error);
    if (status)
        return status;
    MonoClass *thread =
        mono_class_from_name(mono_get_corlib(), "System.Threading", "InternalThread");
    cp_embed.thread_flags = thread ? mono_class_get_field_from_name(thread, "flags") : NULL;
    if (!cp_embed.thread_flags)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "this Mono's mscorlib has unknown thread objects");
    cp_embed.is_boehm = find_in_mono("GC_register_my_thread");
    cp_embed.keeps_threads = cp_embed.is_boehm && !find_in_mono("GC_unregister_my_thread");
    mono_profiler_set_domain_unloading_callback(mono_profiler_create(NULL),
                                                cp_handles_clear_domain);
    find_suspend_signals(&cp_embed.suspend_signals);
    return CLRPEEK_OK;
}

CP_ON_REAL_STACK int clrpeek_embed_start(const struct clrpeek_embed_options *options,
                                         struct clrpeek_error *error)
{
    if (cp_embed.phase != CP_UNSTARTED)
        return cp_fail(error, CLRPEEK_INVALID, "clrpeek_embed_start has already been called");
    if (!cp_copy_options(&cp_embed.options, sizeof(cp_embed.options), options) ||
        (cp_embed.options.flags & ~(uint64_t)CLRPEEK_EMBED_DEBUG))
        return cp_fail(error, CLRPEEK_INVALID, "the options have no size, or are unknown");
    if (!mono_get_root_domain() || !mono_domain_get() || mono_runtime_is_shutting_down())
        return cp_fail(error, CLRPEEK_EMBED_NOT_RUNNING,
                       "call mono_jit_init first, on this thread");

    void *slot;
    MonoDomain *previous = mono_threads_attach_coop(mono_domain_get(), &slot);
    int status = study_runtime(error);
    mono_threads_detach_coop(previous, &slot);
    if (status)
        return status;
    cp_embed.debug = cp_embed.options.flags & CLRPEEK_EMBED_DEBUG;
    cp_embed.main_thread = pthread_self();
    cp_embed.phase = CP_RUNNING;
    return CLRPEEK_OK;
}

int clrpeek_embed_shutdown(uint32_t timeout_ms, struct clrpeek_error *error)
{
    if (!cp_visit_begin())
        return cp_fail_not_running(error);
    cp_visit_end();
    if (!pthread_equal(pthread_self(), cp_embed.main_thread))
        return cp_fail(error, CLRPEEK_INVALID,
                       "only the thread that started Mono may shut it down");
    if (cp_thread && cp_thread->scopes.count)
        return cp_fail(error, CLRPEEK_EMBED_UNBALANCED, "leave all scopes before shutting down");

    cp_embed.phase = CP_CLOSING;
    uint64_t deadline = cp_now() + (uint64_t)timeout_ms * CP_MILLISECOND;
    for (pid_t busy; (busy = cp_threads_begin_cleaning()); cp_nap(CP_MILLISECOND)) {
        if (cp_now() >= deadline)
            return cp_fail(error, CLRPEEK_LIMIT, "thread %d is still in a scope after %u ms", busy,
                           timeout_ms);
    }
    while (cp_embed.visitors)
        cp_nap(CP_MILLISECOND);
    clrpeek_handles_audit();
    mono_jit_cleanup(mono_get_root_domain());
    cp_threads_end_cleaning();
    return CLRPEEK_OK;
}
