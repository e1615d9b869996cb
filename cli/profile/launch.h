/* A command that `record` starts. */
#pragma once

#include <sys/types.h>

#include "profile/sampling.h"

/* `words` ends with NULL. Gives 0, with a message, if it cannot be started. */
pid_t launch_start(char *const *words);

/* Opens the inspection as soon as the command's runtime has started. After a failure, call
 * inspection_fail(). */
bool launch_await_runtime(pid_t child, const struct arguments *arguments,
                          struct inspection *inspection);

/* Waits for the command to end, and says so if it failed. A signal that was sent to us alone is
 * passed on to it. */
void launch_finish(pid_t child);
