/* The library's own threads. They block every signal, and so run none of the embedding program's
 * handlers. They report a lack of memory to the handle that they were started for, so they must end
 * before it does. */
#pragma once

#include <pthread.h>

/* Gives what pthread_create() gives. */
int cp_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* The same, for a thread that is to work while the caller does. The kernel often queues a new
 * thread behind its parent, and takes milliseconds to move it to another CPU. */
int cp_thread_start_beside(pthread_t *thread, void *(*body)(void *), void *argument);
