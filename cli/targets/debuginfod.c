#include "targets/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/support.h"
#include "common/terminal.h"

/* Gives an errno value. */
static int start_client(const char *build_id, int output, pid_t *child)
{
    const char *words[] = {"debuginfod-find", "debuginfo", build_id, NULL};
    posix_spawn_file_actions_t actions;
    /* It would complain of each file that the servers lack. */
    if (posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0))
        exit_without_memory();
    int failure = posix_spawnp(child, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static char *read_line(int fd)
{
    FILE *stream = fdopen(fd, "r");
    if (!stream)
        exit_without_memory();
    char *line = NULL;
    size_t capacity = 0;
    bool has_line = getline(&line, &capacity, stream) > 0;
    fclose(stream);
    if (has_line) {
        line[strcspn(line, "\n")] = '\0';
        return line;
    }
    free(line);
    return NULL;
}

bool debuginfod_fetch(const char *build_id, char **path)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        report_error("cannot make a pipe: %s", strerror(errno));
        return false;
    }
    pid_t child;
    int failure = start_client(build_id, ends[1], &child);
    close(ends[1]);
    *path = read_line(ends[0]);
    if (failure)
        report_error("cannot run debuginfod-find: %s; Debian has it in the package debuginfod",
                     strerror(failure));
    else
        waitpid(child, NULL, 0);
    return !failure;
}
