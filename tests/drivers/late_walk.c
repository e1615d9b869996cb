/* Takes a snapshot of a process, waits for a line of input while it runs on, and only then prints
 * the methods of its main thread. */
#include <clrpeek/clrpeek.h>
#include <stdio.h>
#include <stdlib.h>

static enum clrpeek_status print_late(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot;
    enum clrpeek_status status = clrpeek_snapshot_take(target, NULL, &snapshot, error);
    if (status)
        return status;
    puts("READY");
    fflush(stdout);
    getchar();

    const struct clrpeek_stacks *stacks;
    status = clrpeek_stacks_walk(snapshot, NULL, &stacks, error);
    for (size_t i = 0; !status && i < stacks->threads[0]->frame_count; i++) {
        const struct clrpeek_frame *frame = stacks->threads[0]->frames[i];
        printf("%s;", frame->method ? frame->method : "?");
    }
    putchar('\n');
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct clrpeek_target *target = NULL;
    struct clrpeek_error error;
    enum clrpeek_status status =
        clrpeek_target_open_process((int32_t)strtol(argv[1], NULL, 10), NULL, &target, &error);
    if (!status)
        status = print_late(target, &error);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    clrpeek_target_close(target);
    return status != CLRPEEK_OK;
}
