/* Threads that an inspector could harm, and the counts that would show it. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int load_signal(void);
int load_start_receiver(void);
void load_start(void);
void load_finish(void);
long load_sent(void);
long load_received(void);
long load_balance(void);
void load_start_heart(void);
long load_beats(void);
long load_longest_gap_us(void);
int load_enter_vfork(void);
void load_leave_vfork(void);

enum {
    BREATH_US = 1000,
    BEAT_US = 1000,
};

static atomic_long sent, received, balance, beats, longest_gap_us;
static atomic_int receiver, vfork_parent, vfork_child;
static atomic_bool finishing;
static pthread_t sender, churner;

static pthread_t start(void *(*body)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, body, NULL);
    return thread;
}

static int await_id(atomic_int *id)
{
    while (!*id)
        usleep(BREATH_US);
    return *id;
}

/* Real-time signals queue, so each must arrive once. The runtimes use the first few. */
int load_signal(void)
{
    return SIGRTMIN + 10;
}

static void receive(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    if (info->si_code == SI_QUEUE)
        balance -= info->si_value.sival_int;
    received++;
}

static void *wait_for_signals(void *unused)
{
    receiver = gettid();
    while (pause())
        continue;
    return unused;
}

int load_start_receiver(void)
{
    struct sigaction action = {.sa_sigaction = receive, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(load_signal(), &action, NULL);
    start(wait_for_signals);
    return await_id(&receiver);
}

static void count_if_sent(int failure, union sigval value)
{
    sent += !failure;
    balance += failure ? 0 : value.sival_int;
}

static void *send_signals(void *unused)
{
    for (union sigval value = {1}; !finishing; value.sival_int++) {
        count_if_sent(sigqueue(getpid(), load_signal(), value), value);
        count_if_sent(pthread_sigqueue(pthread_self(), load_signal(), value), value);
        usleep(BREATH_US);
    }
    return unused;
}

static void *live_briefly(void *unused)
{
    usleep(BREATH_US);
    return unused;
}

static void *churn(void *unused)
{
    while (!finishing)
        pthread_join(start(live_briefly), NULL);
    return unused;
}

void load_start(void)
{
    sender = start(send_signals);
    churner = start(churn);
}

void load_finish(void)
{
    finishing = 1;
    pthread_join(sender, NULL);
    pthread_join(churner, NULL);
}

long load_sent(void)
{
    return sent;
}

long load_received(void)
{
    return received;
}

/* The values that were sent with signals, less those that came with them. */
long load_balance(void)
{
    return balance;
}

static long now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void *beat(void *unused)
{
    for (long last = now_us(); !finishing; beats++) {
        usleep(BEAT_US);
        long now = now_us();
        if (now - last > longest_gap_us)
            longest_gap_us = now - last;
        last = now;
    }
    return unused;
}

void load_start_heart(void)
{
    start(beat);
}

long load_beats(void)
{
    return beats;
}

/* Since the last call. */
long load_longest_gap_us(void)
{
    return atomic_exchange(&longest_gap_us, 0);
}

static int hold_parent(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    vfork_child = getpid();
    while (pause())
        continue;
    return 0;
}

static void *wait_in_vfork(void *unused)
{
    static _Alignas(16) char stack[1 << 16];
    vfork_parent = gettid();
    waitpid(clone(hold_parent, stack + sizeof(stack), CLONE_VFORK | CLONE_VM, NULL), NULL, __WALL);
    return unused;
}

/* Gives the id of a thread that no signal but SIGKILL can reach. */
int load_enter_vfork(void)
{
    vfork_child = 0;
    start(wait_in_vfork);
    await_id(&vfork_child);
    return vfork_parent;
}

void load_leave_vfork(void)
{
    kill(vfork_child, SIGKILL);
}
