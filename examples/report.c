/* Prints what is wrong with a process, and the threads that each verdict is about.
 *
 *     cc report.c $(pkg-config --cflags --libs clrpeek) -o report
 */
#include <clrpeek/clrpeek.h>
#include <stdio.h>
#include <stdlib.h>

/* Text from a target may hold any bytes, so a real program escapes it. */
static void print_verdict(const struct clrpeek_verdict *verdict)
{
    printf("%s: %s\n", verdict->kind, verdict->text);
    for (size_t i = 0; i < verdict->evidence_count; i++) {
        const struct clrpeek_evidence *evidence = verdict->evidence[i];
        if (evidence->role == CLRPEEK_EVIDENCE_CAUSE && evidence->thread)
            printf("    thread %d\n", evidence->thread->tid);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: report PID\n");
        return 2;
    }
    const struct clrpeek_snapshot_options held = {.size = sizeof(held),
                                                  .flags = CLRPEEK_SNAPSHOT_AWAIT_HEAP};
    struct clrpeek_error error;
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    const struct clrpeek_report *report;
    int32_t pid = (int32_t)strtol(argv[1], NULL, 10);

    int failed = clrpeek_target_open_process(pid, NULL, &target, &error) != CLRPEEK_OK ||
                 clrpeek_snapshot_take(target, &held, &snapshot, &error) != CLRPEEK_OK ||
                 clrpeek_report_make(snapshot, NULL, &report, &error) != CLRPEEK_OK;
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (size_t i = 0; !failed && i < report->verdict_count; i++)
        print_verdict(report->verdicts[i]);
    clrpeek_target_close(target);
    return failed;
}
