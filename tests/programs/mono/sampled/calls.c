/* The system calls of Program.cs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

double cpu_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

void read_zeros(void)
{
    static char buffer[4 << 20];
    int file = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    if (read(file, buffer, sizeof(buffer)) < 0)
        _exit(1);
    close(file);
}

/* Waits for input. Each stop ends this call early, and its timeout then starts again. */
int count_interruptions(int milliseconds)
{
    int poller = epoll_create1(EPOLL_CLOEXEC), count = 0;
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    while (count < 20 && epoll_wait(poller, &event, 1, milliseconds) < 0 && errno == EINTR)
        count++;
    close(poller);
    return count;
}

/* The first call has the kernel add a thread to the process. Each makes it poll for a while. */
int start_ring_poller(void)
{
    static int ring = -1;
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 50};
    if (ring < 0 && (ring = (int)syscall(SYS_io_uring_setup, 8, &parameters)) < 0)
        return -errno;
    return (int)syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
}

/* A child that waits, as a copy of us or as another program. */
int start_child(int starts_program)
{
    pid_t child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (starts_program)
        execlp("sleep", "sleep", "1000", NULL);
    for (;;)
        pause();
}

void end_child(int pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

void fault(void)
{
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}
