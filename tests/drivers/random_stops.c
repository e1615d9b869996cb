/* Stops a process again and again, and prints a line of JSON for the named thread each time, or for
 * every thread if the name is empty.
 *   random_stops PID THREAD COUNT */
#include <clrpeek/clrpeek.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    INTERVAL_MAX_US = 1000
};

static void print_thread(const struct clrpeek_thread *thread, bool complete)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->frames[i];
        json_array_append_new(frames,
                              json_pack("{sI si ss* ss* ss*}", "pc", (json_int_t)frame->pc, "kind",
                                        frame->kind, "method", frame->method, "module",
                                        frame->module, "transition", frame->transition));
    }
    json_t *line = json_pack("{si sb ss* so}", "tid", thread->tid, "complete", complete, "problem",
                             thread->problem, "frames", frames);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(line);
}

static enum clrpeek_status stop_once(struct clrpeek_target *target, const char *name,
                                     struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot;
    enum clrpeek_status status = clrpeek_snapshot_take(target, NULL, &snapshot, error);
    if (status)
        return status;
    const struct clrpeek_stacks *stacks;
    /* Lines are no matter of unwinding, and Mono without --debug is unsure of some. */
    const struct clrpeek_stacks_options options = {sizeof(options), CLRPEEK_STACKS_NO_IL_OFFSETS};
    status = clrpeek_stacks_walk(snapshot, &options, &stacks, error);
    for (size_t i = 0; !status && i < stacks->thread_count; i++) {
        const struct clrpeek_thread *thread = stacks->threads[i];
        if (!*name || (thread->name && strcmp(thread->name, name) == 0))
            print_thread(thread, clrpeek_snapshot_describe(snapshot)->complete);
    }
    clrpeek_snapshot_free(snapshot);
    return status;
}

/* -1 once it has ended. */
static long long cpu_microseconds(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

/* A process that has had no CPU since the last stop would be found in the same place. */
static void let_it_work(pid_t pid)
{
    long long goal = cpu_microseconds(pid) + INTERVAL_MAX_US, used;
    do {
        usleep((useconds_t)(random() % INTERVAL_MAX_US));
        used = cpu_microseconds(pid);
    } while (used >= 0 && used < goal);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct clrpeek_target *target = NULL;
    struct clrpeek_error error;
    int32_t pid = (int32_t)strtol(argv[1], NULL, 10);
    enum clrpeek_status status = clrpeek_target_open_process(pid, NULL, &target, &error);
    for (long left = strtol(argv[3], NULL, 10); left > 0 && !status; left--) {
        status = stop_once(target, argv[2], &error);
        let_it_work(pid);
    }
    if (status)
        fprintf(stderr, "%s\n", error.message);
    clrpeek_target_close(target);
    return status != CLRPEEK_OK;
}
