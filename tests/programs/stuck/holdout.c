#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void holdout_block(volatile int *entered);

/* Says READY once the collector has signalled this thread to suspend, and never returns. */
void holdout_block(volatile int *entered)
{
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &suspension, NULL);
    *entered = 1;
    int received;
    sigwait(&suspension, &received);
    puts("READY");
    fflush(stdout);
    for (;;)
        pause();
}
