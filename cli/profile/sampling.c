#include "profile/sampling.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "common/kept_warnings.h"
#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"

/* How soon a signal or a key is noticed. */
static const double MOMENT_SECONDS = 0.1;
/* Of a command's samples, those of its last moment are lost. */
static const double SHORTEST_MOMENT_SECONDS = 0.005, SHARE_AT_RISK = 0.005;

static siginfo_t caught;
static volatile sig_atomic_t has_caught;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool sampling_read_options(struct sampling *sampling, const struct arguments *arguments)
{
    *sampling = (struct sampling){.options.size = sizeof(sampling->options), .seconds = INFINITY};
    struct clrpeek_profiler_options *options = &sampling->options;
    options->flags = (option_given(arguments, "wall") ? CLRPEEK_PROFILER_WALL : 0) |
                     (option_given(arguments, "stop-threads") ? CLRPEEK_PROFILER_STOP_THREADS : 0);
    if (!option_number(arguments, "rate", &options->rate))
        return false;
    if (option_given(arguments, "rate") &&
        (options->rate == 0 || options->rate > CLRPEEK_PROFILER_RATE_MAX)) {
        report_error("--rate takes a number from 1 to %d", CLRPEEK_PROFILER_RATE_MAX);
        return false;
    }
    const char *duration = option_value(arguments, "duration");
    char *end;
    if (duration && (!((sampling->seconds = strtod(duration, &end)) > 0) || *end)) {
        report_error("--duration takes a number of seconds above 0, not '%s'", duration);
        return false;
    }
    return true;
}

static void catch_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    caught = *info;
    has_caught = true;
}

void sampling_catch_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_sigaction = catch_signal,
                               .sa_flags = SA_SIGINFO | SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* A script's background job starts with SIGINT ignored, and `kill -INT` should still work.
         * nohup's wish stands. */
        struct sigaction former;
        sigaction(signals[i], NULL, &former);
        if (signals[i] != SIGHUP || former.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

const siginfo_t *sampling_caught_signal(void)
{
    return has_caught ? &caught : NULL;
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

bool sampling_start(struct sampling *sampling)
{
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    bool started =
        clrpeek_profiler_start(sampling->inspection.target, &sampling->options, &sampling->profiler,
                               &sampling->inspection.error) == CLRPEEK_OK;
    sampling->began = now();
    return started;
}

double sampling_elapsed(const struct sampling *sampling)
{
    return now() - sampling->began;
}

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

bool sampling_continue(struct sampling *sampling)
{
    double elapsed = sampling_elapsed(sampling), moment = MOMENT_SECONDS;
    if (sampling->expects_exit)
        moment = lesser(moment, SHORTEST_MOMENT_SECONDS + elapsed * SHARE_AT_RISK);
    /* The last call takes in the samples that are waiting. */
    double left = has_caught ? 0 : sampling->seconds - elapsed;
    uint64_t microseconds = left > 0 ? (uint64_t)(lesser(left, moment) * 1e6) : 0;
    enum clrpeek_status status =
        clrpeek_profiler_run(sampling->profiler, microseconds, &sampling->inspection.error);
    sampling->target_ended = status == CLRPEEK_GONE;
    sampling->failed = status && !sampling->target_ended;
    return status == CLRPEEK_OK && left > 0;
}

const char *sampling_subject(const struct sampling *sampling)
{
    return cp_profile_subject(&(struct clrpeek_profile){
        .is_wall = (sampling->options.flags & CLRPEEK_PROFILER_WALL) != 0, .kind = sampling->kind});
}

static const char *mode_of(const struct clrpeek_profile *profile)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_TIME)
        return profile->is_wall ? "wall" : "cpu";
    return profile->kind == CLRPEEK_PROFILE_OF_LOCKS ? "locks" : "alloc";
}

static char *describe_failure(const struct sampling *sampling)
{
    return format_text("sampling ended early: %s", sampling->inspection.error.message);
}

void sampling_begin_answer(const struct sampling *sampling, const struct clrpeek_profile *profile)
{
    struct cp_sink *out = sampling->inspection.out;
    struct kept_warnings warnings = {0};
    keep_diagnostics(&warnings, profile->diagnostics, profile->diagnostic_count);
    if (sampling->failed)
        keep_warning(&warnings, "samples_lost", describe_failure(sampling));
    answer_begin(out, profile->complete && !sampling->failed, warnings.items, warnings.count);
    kept_warnings_free(&warnings);

    cp_json_add(out, "target",
                target_value(sampling->inspection.info, &(struct clrpeek_snapshot_info){0}));
    cp_json_add(out, "mode", text_value(mode_of(profile)));
    cp_json_add(out, "stops_threads",
                json_boolean(profile->stops_threads || profile->holder_stops));
    cp_json_add(out, "period_ns", nonzero_value(profile->period_ns));
    cp_json_add(out, "samples", number_value(profile->samples));
    cp_json_add(out, "broken", number_value(profile->broken));
    cp_json_add(out, "truncated", number_value(profile->truncated));
    cp_json_add(out, "lost", number_value(profile->lost));
    cp_json_add(out, "duration_ns", number_value(profile->duration_ns));
    cp_json_add(out, "target_ended", json_boolean(sampling->target_ended));
}

enum exit_code sampling_finish(struct sampling *sampling)
{
    const struct clrpeek_profile *profile = clrpeek_profiler_describe(sampling->profiler);
    report_warnings(profile->warnings, profile->warning_count, profile->diagnostics,
                    profile->diagnostic_count);
    if (sampling->failed) {
        char *failure = describe_failure(sampling);
        report_warning("%s", failure);
        free(failure);
    }
    enum exit_code code = profile->complete && !sampling->failed ? EXIT_COMPLETE : EXIT_PARTIAL;
    clrpeek_profiler_free(sampling->profiler);
    clrpeek_target_close(sampling->inspection.target);
    return code;
}
