#include "common/inspection.h"
#include "common/kept_warnings.h"
#include "common/privacy.h"
#include "common/support.h"
#include "common/terminal.h"

#define TO_SEE_ALL "run as root, or with CAP_SYS_PTRACE, to see all"

static char *describe_stalled(const struct clrpeek_processes *list)
{
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW);
    cp_print(&text, "process%s", list->stalled_count == 1 ? "" : "es");
    for (size_t i = 0; i < list->stalled_count; i++)
        cp_print(&text, "%s %d", i ? "," : "", list->stalled[i]);
    cp_print(&text,
             " could not be examined: a page does not come, as from a stalled NFS or FUSE server");
    return required(cp_sink_take(&text));
}

static struct kept_warnings list_warnings(const struct clrpeek_processes *list)
{
    struct kept_warnings warnings = {0};
    if (list->stalled_count)
        keep_warning(&warnings, "processes_missing", describe_stalled(list));
    if (list->denied_count)
        keep_warning(&warnings, "processes_missing",
                     format_text("%zu process%s could not be examined; " TO_SEE_ALL,
                                 list->denied_count, list->denied_count == 1 ? "" : "es"));
    else if (list->some_are_hidden)
        keep_warning(&warnings, "processes_missing",
                     format_text("/proc hides other users' processes (hidepid); " TO_SEE_ALL));
    return warnings;
}

static void print_json(struct cp_sink *out, const struct clrpeek_processes *list,
                       const struct kept_warnings *warnings)
{
    answer_begin(out, !list->stalled_count, warnings->items, warnings->count);
    cp_json_begin_list(out, "processes");
    for (size_t i = 0; i < list->process_count; i++)
        cp_json_add_item(out, process_value(list->processes[i]));
    cp_json_end_list(out);
    answer_end(out);
}

static void print_table(struct cp_sink *out, const struct clrpeek_processes *list)
{
    if (list->process_count == 0) {
        cp_print(out, "No .NET or Mono processes were found.\n");
        return;
    }
    print_styled(out, STYLE_HEADING, "%7s  %-9s  %-10s  %s", "PID", "RUNTIME", "VERSION",
                 "COMMAND");
    cp_print(out, "\n");
    for (size_t i = 0; i < list->process_count; i++) {
        const struct clrpeek_process *process = list->processes[i];
        cp_print(out, "%7d  %-9s  %-10s  %s", process->pid, process->runtime,
                 process->version ? process->version : "unknown", process_label(process));
        if (process->namespace_pid)
            print_styled(out, STYLE_FAINT, "  (pid %d in its container)", process->namespace_pid);
        cp_print(out, "\n");
    }
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    const struct clrpeek_processes *list;
    struct clrpeek_error error;
    if (clrpeek_processes_find(NULL, &list, &error) != CLRPEEK_OK) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }

    struct kept_warnings warnings = list_warnings(list);
    enum exit_code code = list->stalled_count ? EXIT_PARTIAL : EXIT_COMPLETE;
    if (option_given(arguments, "json"))
        print_json(out, list, &warnings);
    else
        print_table(out, list);
    for (size_t i = 0; i < warnings.count; i++)
        report_warning("%s", warnings.items[i]->text);
    kept_warnings_free(&warnings);
    clrpeek_processes_free(list);
    return code;
}

const struct command ps_command = {
    .name = "ps",
    .operands = "",
    .summary = "Lists the .NET and Mono processes on this machine, containers included.",
    .options = (const struct option_spec[]){COMMAND_LINE_OPTION, {0}},
    .run = run,
};
