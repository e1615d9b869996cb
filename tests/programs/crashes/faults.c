#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void faults_store(int *address);
void faults_abort(void);
void faults_fork_once_new_threads_end(void);

void faults_store(int *address)
{
    *address = 1;
}

void faults_abort(void)
{
    abort();
}

static nlink_t links_before;

/* The folder has a link for each thread. */
static nlink_t count_links(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink : 0;
}

static void await_new_threads(void)
{
    while (count_links() > links_before)
        usleep(1000);
}

/* The runtime prints an overflowed stack on a thread of its own, and forks createdump while that
 * thread is still ending. .NET 8's createdump gives up if a thread that it has listed is gone. */
void faults_fork_once_new_threads_end(void)
{
    links_before = count_links();
    pthread_atfork(await_new_threads, NULL, NULL);
}
