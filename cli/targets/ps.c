#include "common/inspection.h"
#include "common/support.h"
#include "common/terminal.h"

static void print_json(const struct clrpeek_processes *list, const char *warning)
{
    answer_begin(true, &warning, warning != NULL);
    answer_begin_list("processes");
    for (size_t i = 0; i < list->process_count; i++)
        answer_add_item(process_value(list->processes[i]));
    answer_end_list();
    answer_end();
}

static void print_table(const struct clrpeek_processes *list)
{
    if (list->process_count == 0) {
        puts("No .NET or Mono processes were found.");
        return;
    }
    print_styled(STYLE_HEADING, "%7s  %-9s  %-10s  %s", "PID", "RUNTIME", "VERSION", "COMMAND");
    putchar('\n');
    for (size_t i = 0; i < list->process_count; i++) {
        const struct clrpeek_process *process = list->processes[i];
        print_styled(STYLE_PLAIN, "%7d  %-9s  %-10s  %s", process->pid, process->runtime,
                     process->version ? process->version : "unknown",
                     process->command ? process->command : "");
        if (process->namespace_pid)
            print_styled(STYLE_FAINT, "  (pid %d in its container)", process->namespace_pid);
        putchar('\n');
    }
}

static enum exit_code run(const struct arguments *arguments)
{
    const struct clrpeek_processes *list;
    struct clrpeek_error error;
    if (clrpeek_processes_find(NULL, &list, &error) != CLRPEEK_OK) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }

    char warning[128];
    snprintf(warning, sizeof(warning),
             "%zu process%s could not be examined; run as root, or with CAP_SYS_PTRACE, to see all",
             list->denied_count, list->denied_count == 1 ? "" : "es");
    if (option_given(arguments, "json"))
        print_json(list, list->denied_count ? warning : NULL);
    else
        print_table(list);
    if (list->denied_count)
        report_warning("%s", warning);
    clrpeek_processes_free(list);
    return EXIT_COMPLETE;
}

const struct command ps_command = {
    .name = "ps",
    .operands = "",
    .summary = "Lists the .NET and Mono processes on this machine, containers included.",
    .run = run,
};
