/* Keeps a process open, and walks its stacks in a new snapshot for each line of standard input.
 * Prints "complete", or "partial" and the warnings. */
#include <clrpeek/clrpeek.h>
#include <stdio.h>
#include <stdlib.h>

static enum clrpeek_status walk(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot;
    const struct clrpeek_stacks *stacks;
    enum clrpeek_status status = clrpeek_snapshot_take(target, NULL, &snapshot, error);
    if (status)
        return status;
    status = clrpeek_stacks_walk(snapshot, NULL, &stacks, error);
    const struct clrpeek_snapshot_info *info = clrpeek_snapshot_describe(snapshot);
    printf("%s", info->complete ? "complete" : "partial");
    for (size_t i = 0; !info->complete && i < info->warning_count; i++)
        printf(" %s", info->warnings[i]);
    printf("\n");
    fflush(stdout);
    clrpeek_snapshot_free(snapshot);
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
    while (!status && getchar() != EOF)
        status = walk(target, &error);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    clrpeek_target_close(target);
    return status != CLRPEEK_OK;
}
