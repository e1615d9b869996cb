/* Prints the managed stack of each thread of a process, or of a core.
 *
 *     cc stacks.c $(pkg-config --cflags --libs clrpeek) -o stacks
 *     ./stacks 4711
 */
#include <clrpeek/clrpeek.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Strings come from the target, and a control character would act on the terminal. */
static void print_text(const char *before, const char *text)
{
    fputs(before, stdout);
    for (const char *next = text ? text : "?"; *next; next++)
        putchar(*next >= ' ' && *next <= '~' ? *next : '?');
}

static void print_thread(const struct clrpeek_thread *thread)
{
    printf("Thread %d", thread->tid);
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->frames[i];
        if (frame->kind != CLRPEEK_FRAME_MANAGED)
            continue;
        print_text("\n    ", frame->method);
        if (frame->line) {
            print_text(" at ", frame->file);
            printf(":%u", frame->line);
        }
    }
    putchar('\n');
}

static enum clrpeek_status open_target(const char *name, struct clrpeek_target **target,
                                       struct clrpeek_error *error)
{
    if (name[strspn(name, "0123456789")])
        return clrpeek_target_open_core(name, NULL, target, error);
    return clrpeek_target_open_process((int32_t)strtol(name, NULL, 10), NULL, target, error);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: stacks PID|CORE\n");
        return 2;
    }

    struct clrpeek_error error;
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    const struct clrpeek_stacks *stacks;
    if (open_target(argv[1], &target, &error) != CLRPEEK_OK ||
        clrpeek_snapshot_take(target, NULL, &snapshot, &error) != CLRPEEK_OK ||
        clrpeek_stacks_walk(snapshot, NULL, &stacks, &error) != CLRPEEK_OK) {
        fprintf(stderr, "stacks: %s\n", error.message);
        clrpeek_target_close(target);
        return 1;
    }

    for (size_t i = 0; i < stacks->thread_count; i++)
        print_thread(stacks->threads[i]);

    /* Damage is no failure. The answer says what it lacks. */
    const struct clrpeek_answer_info *info = clrpeek_answer_describe(stacks);
    for (size_t i = 0; i < info->diagnostic_count; i++) {
        print_text("Warning: ", info->diagnostics[i]->text);
        putchar('\n');
    }
    int code = info->complete ? 0 : 3;
    clrpeek_target_close(target); /* and with it the snapshot and the stacks */
    return code;
}
