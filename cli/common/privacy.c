#include "common/privacy.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/support.h"

static bool shows_command_lines;

void privacy_show_command_lines(bool shown)
{
    shows_command_lines = shown;
}

bool privacy_shows_command_lines(void)
{
    return shows_command_lines;
}

const char *process_name(const struct clrpeek_process *process)
{
    return shows_command_lines ? process->command : process->program;
}

const char *process_label(const struct clrpeek_process *process)
{
    const char *name = process_name(process);
    return name ? name : "";
}

/* The forms that `program` takes, as far as no path has a space in it. */
bool may_repeat_command(const char *command)
{
    static const char *const hosts[] = {"*/dotnet ", "*/mono ", "*/mono-sgen ", "*/mono-boehm "};
    const char *space = strchr(command, ' ');
    if (shows_command_lines || (*command == '/' && !space))
        return true;
    if (!space || space[1] == '-' || strchr(space + 1, ' '))
        return false;
    char *host = format_text("/%.*s", (int)(space + 1 - command), command);
    bool is_hosted = false;
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        is_hosted |= fnmatch(hosts[i], host, 0) == 0;
    free(host);
    return is_hosted && (fnmatch("*.dll", command, 0) == 0 || fnmatch("*.exe", command, 0) == 0);
}
