/* For bench/bench_embed.py: nanoseconds for a way into Mono and out again. */
#include "base/clock.h"
#include "host.h"

enum {
    ROUNDS = 101,
    BATCH = 2000,
    ATTACH_BATCH = 50,
};

static double scope_time, bare_time, attach_time;

/* The fastest batch is the one that was disturbed least. */
static void keep_least(double *least, uint64_t start, int count)
{
    double each = (double)(cp_now() - start) / count;
    *least = *least == 0 || each < *least ? each : *least;
}

static void time_scopes(void)
{
    MonoDomain *domain = mono_get_root_domain();
    clrpeek_scope first;
    OK(clrpeek_scope_enter(domain, &first, &error));
    OK(clrpeek_scope_leave(first, &error));
    uint64_t start = cp_now();
    for (int i = 0; i < BATCH; i++) {
        clrpeek_scope scope;
        if (clrpeek_scope_enter(domain, &scope, NULL) || clrpeek_scope_leave(scope, NULL))
            CHECK(false);
    }
    keep_least(&scope_time, start, BATCH);
    start = cp_now();
    for (int i = 0; i < BATCH; i++) {
        void *slot;
        mono_threads_detach_coop(mono_threads_attach_coop(domain, &slot), &slot);
    }
    keep_least(&bare_time, start, BATCH);
}

static void time_attaching(void)
{
    /* The first time also registers the thread. */
    mono_thread_detach(mono_thread_attach(mono_get_root_domain()));
    uint64_t start = cp_now();
    for (int i = 0; i < ATTACH_BATCH; i++)
        mono_thread_detach(mono_thread_attach(mono_get_root_domain()));
    keep_least(&attach_time, start, ATTACH_BATCH);
}

static void speed(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        on_thread(time_scopes);
        on_thread(time_attaching);
    }
    printf("%f %f %f\n", scope_time, bare_time, attach_time);
}

const struct host_case host_cases[] = {{"speed", speed, 0}, {0}};
