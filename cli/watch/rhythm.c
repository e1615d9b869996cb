#include "watch/rhythm.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/json_output.h"
#include "common/terminal.h"

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t is_ending;

static void ask_for_end(int number)
{
    (void)number;
    is_ending = true;
}

void rhythm_catch_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        const struct sigaction action = {.sa_handler = ask_for_end,
                                         .sa_flags = SA_RESTART |
                                                     (SIGNALS[i] == SIGINT ? SA_RESETHAND : 0)};
        struct sigaction former;
        if (sigaction(SIGNALS[i], NULL, &former) == 0 && former.sa_handler != SIG_IGN)
            sigaction(SIGNALS[i], &action, NULL);
    }
}

bool rhythm_is_ending(void)
{
    return is_ending;
}

uint64_t rhythm_now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * MICROSECONDS + (uint64_t)time.tv_nsec / 1000;
}

/* The signals are held back from the test until the sleep, so that none comes between. */
static void sleep_unless_ending(uint64_t microseconds, struct pollfd *watched)
{
    sigset_t held, former;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaddset(&held, SIGNALS[i]);
    sigprocmask(SIG_BLOCK, &held, &former);
    const struct timespec length = {(time_t)(microseconds / MICROSECONDS),
                                    (long)(microseconds % MICROSECONDS) * 1000};
    if (!is_ending)
        ppoll(watched, 1, &length, &former);
    sigprocmask(SIG_SETMASK, &former, NULL);
}

bool rhythm_wait(uint64_t *beat_us, uint64_t interval_us)
{
    uint64_t now = rhythm_now_us();
    *beat_us += interval_us;
    if (*beat_us < now + interval_us / 2)
        *beat_us = now + interval_us;
    struct pollfd output = {.fd = STDOUT_FILENO};
    for (; now < *beat_us && !is_ending && !output.revents; now = rhythm_now_us())
        sleep_unless_ending(*beat_us - now, &output);
    /* The next write would do the same, but a watch may have none for days. */
    if (output.revents) {
        is_ending = true;
        raise(SIGPIPE);
    }
    return !is_ending;
}

bool option_seconds(const struct arguments *arguments, const char *name, double least,
                    uint64_t *microseconds)
{
    const double most = 365 * 24 * 3600;
    const char *text = option_value(arguments, name);
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= least && seconds <= most)) {
        report_error("--%s takes a number of seconds from %g up, not '%s'", name, least, text);
        return false;
    }
    *microseconds = (uint64_t)(seconds * MICROSECONDS);
    return true;
}

json_t *line_begin(bool complete, const struct clrpeek_diagnostic *const *diagnostics, size_t count)
{
    json_t *warnings = json_array(), *coded = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(warnings, text_value(diagnostics[i]->text));
        json_array_append_new(coded, diagnostic_value(diagnostics[i]));
    }
    return json_pack("{sisbsoso}", "schema", ANSWER_SCHEMA, "complete", complete, "warnings",
                     warnings, "diagnostics", coded);
}

bool line_print(struct cp_sink *out, json_t *line)
{
    enum {
        DIGITS = 12
    };
    char *text =
        required(json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(DIGITS)));
    cp_sink_put(out, text);
    cp_sink_put(out, "\n");
    free(text);
    json_decref(line);
    return !terminal_flush();
}

void warn_once(const struct clrpeek_diagnostic *const *diagnostics, size_t count)
{
    enum {
        TOLD_MAX = 32
    };
    static char *told[TOLD_MAX];
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < TOLD_MAX && told[at] && strcmp(told[at], diagnostics[i]->text) != 0)
            at++;
        if (at == TOLD_MAX || told[at])
            continue;
        told[at] = format_text("%s", diagnostics[i]->text);
        report_warnings(&diagnostics[i]->text, 1, &diagnostics[i], 1);
    }
}
