#include "common/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/support.h"

enum {
    QUIET_MS = 400, /* short work shows nothing */
    REDRAW_MS = 100,
};

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
static const char ERASE_LINE[] = "\r\033[K";

static volatile sig_atomic_t caught;
static bool active, drawn;
static struct sigaction former_actions[COUNT_OF(SIGNALS)];
static int terminal = -1;
static int64_t next_draw_ms;
static struct cp_sink *volatile interruptible; /* set while Ctrl-C is outlived */
static volatile sig_atomic_t interrupted;

static int64_t now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void catch_signal(int number)
{
    caught = number;
}

static void catch_interrupt(int number)
{
    (void)number;
    interrupted = true;
    interruptible->failure = EINTR;
}

void progress_outlive_interrupts(struct cp_sink *out)
{
    struct sigaction action = {.sa_handler = out ? catch_interrupt : SIG_DFL,
                               .sa_flags = SA_RESTART};
    if (out)
        interruptible = out;
    sigaction(SIGINT, &action, NULL);
    progress_forget_interrupt();
    interruptible = out;
}

bool progress_forget_interrupt(void)
{
    if (!interrupted)
        return false;
    interrupted = false;
    *interruptible = cp_sink_to_stream(interruptible->stream, interruptible->medium);
    return true;
}

void progress_begin(void)
{
    if (active)
        return;
    active = true;
    struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        sigaction(SIGNALS[i], NULL, &former_actions[i]);
        if (former_actions[i].sa_handler != SIG_IGN &&
            former_actions[i].sa_handler != catch_interrupt)
            sigaction(SIGNALS[i], &action, NULL);
    }
    /* A descriptor of our own that never blocks: a stalled terminal must not lengthen the pause. */
    if (isatty(STDERR_FILENO))
        terminal = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    next_draw_ms = now_ms() + QUIET_MS;
}

int progress_report(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    if (terminal >= 0 && now_ms() >= next_draw_ms) {
        next_draw_ms = now_ms() + REDRAW_MS;
        drawn = true;
        if (total)
            dprintf(terminal, "%s%s: %.0f%%", ERASE_LINE, activity,
                    100.0 * (double)done / (double)total);
        else
            dprintf(terminal, "%s%s", ERASE_LINE, activity);
    }
    return caught || interrupted;
}

bool progress_was_interrupted(void)
{
    return caught || interrupted;
}

void progress_end(void)
{
    if (!active)
        return;
    if (drawn)
        fputs(ERASE_LINE, stderr);
    fflush(stderr);
    if (terminal >= 0)
        close(terminal);
    terminal = -1;
    active = drawn = false;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &former_actions[i], NULL);
    if (caught)
        raise(caught);
}
