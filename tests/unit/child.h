/* Real child processes for tests to inspect. */
#pragma once

#include "unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target/procfs.h"
#include "target/snapshot.h"

/* Memory that a test and its children all see. */
static struct shared {
    atomic_int ready, go, tid, container;
    atomic_long sent, received, progress;
    _Atomic uint64_t address;
    struct clrpeek_error error;
} * shared;

#define WAIT_UNTIL(condition)                                                                      \
    for (int tries = 0; !(condition); tries++, usleep(200))                                        \
    assert_true(tries < 100000)

static inline int share_memory(CP_UNUSED void **state)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED;
}

#define CHILD_TEST(name) cmocka_unit_test_setup(name, share_memory)

/* The child dies with its parent, and any process may trace it. */
static inline pid_t spawn(void (*body)(void))
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        body();
        _exit(0);
    }
    return pid;
}

static inline pid_t spawn_ready(void (*body)(void))
{
    shared->ready = 0;
    pid_t pid = spawn(body);
    WAIT_UNTIL(shared->ready);
    return pid;
}

static inline int reap(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static inline void end_child(pid_t pid)
{
    kill(pid, SIGKILL);
    assert_int_equal(WTERMSIG(reap(pid)), SIGKILL);
}

static inline void *idle(CP_UNUSED void *argument)
{
    for (;;)
        pause();
    return NULL;
}

static inline void park(void)
{
    shared->ready = 1;
    idle(NULL);
}

static inline pthread_t start_thread(void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0)
        _exit(1);
    return thread;
}

static inline void *announce_and_park(CP_UNUSED void *argument)
{
    shared->tid = gettid();
    park();
    return NULL;
}

static inline void park_two_threads(void)
{
    start_thread(announce_and_park);
    idle(NULL);
}

static inline struct cp_proc_status status_of(pid_t id)
{
    struct cp_proc_status status;
    assert_true(cp_proc_read_status(id, &status));
    return status;
}

static inline struct cp_source *open_process(pid_t pid)
{
    struct cp_source *source = NULL;
    struct clrpeek_error error;
    if (cp_source_open_process(pid, &source, &error))
        fail_msg("%s", error.message);
    return source;
}

static inline struct cp_snapshot *take(struct cp_source *source)
{
    struct cp_snapshot *snapshot = NULL;
    struct clrpeek_error error;
    if (cp_snapshot_take(source, &snapshot, &error))
        fail_msg("%s", error.message);
    return snapshot;
}

/* Skips aloud, or fails where the machine is meant to run every test. */
static inline void require(bool available, const char *what)
{
    if (available)
        return;
    print_error("this test needs %s\n", what);
    assert_null(getenv("CLRPEEK_NO_SKIPS"));
    skip();
}
