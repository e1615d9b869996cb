/* What the kernel knows of a process beside its memory: descriptors, limits, children, and the use
 * of CPUs. For a live process it comes from /proc and from sock_diag(7), and nothing of the
 * process's is opened or changed. Our own cores keep it in a note. */
#pragma once

#include <clrpeek/system.h>

#include "target/procfs.h"
#include "target/source.h"

/* ---- cpu_use.c ---- */

struct cp_thread_times {
    int32_t tid;
    struct cp_schedstat times;
};

struct cp_cpu_sample {
    CP_VECTOR(struct cp_thread_times) threads; /* by tid */
    uint64_t taken_ns;                         /* by cp_now(); 0 for one that was never taken */
    uint64_t stopped_ns;                       /* the sum of our stops so far */
    unsigned stop_count;
};

/* Replaces the sample. False if the process is gone, or memory runs out. */
CP_CHECKED bool cp_cpu_sample_take(struct cp_source *source, struct cp_cpu_sample *sample);
void cp_cpu_sample_deinit(struct cp_cpu_sample *sample);

/* NULL if it has no such thread. */
const struct cp_schedstat *cp_cpu_sample_find(const struct cp_cpu_sample *sample, int32_t tid);

/* How long the threads waited for a CPU between the two, all added up, as a share of the time in
 * which we did not hold them. It may be above 100, and is 0 if no time has passed. */
uint64_t cp_queued_percent(const struct cp_cpu_sample *before, const struct cp_cpu_sample *after);

/* Sets the system's threads. They have shares if `before` was taken long enough before `after`. */
CP_CHECKED bool cp_system_set_threads(struct clrpeek_system *system,
                                      const struct cp_cpu_sample *before,
                                      const struct cp_cpu_sample *after, struct cp_arena *arena);

/* ---- sockets.c ---- */

/* `info` is the socket's struct tcp_info, as long as the kernel has it. False ends the visit. */
struct inet_diag_msg;
typedef bool cp_socket_visitor(void *context, const struct inet_diag_msg *socket,
                               struct cp_span info);

/* Visits each TCP socket in the process's network whose state has a bit in `states`. False, with
 * errno set, on failure. */
CP_CHECKED bool cp_sockets_visit(int32_t pid, uint32_t states, cp_socket_visitor *visit,
                                 void *context);

/* `sockets` has the process's own descriptors by inode. This fills in those that are TCP, with
 * times that count back from `instant_ns`. What it cannot learn it notes as a warning. */
void cp_sockets_describe(int32_t pid, const struct cp_map *sockets, uint64_t instant_ns,
                         struct cp_arena *arena, struct cp_notes *notes);

/* ---- pipes.c ---- */

/* Names a process that has the other end of one of `pid`'s pipes: another if there is any. */
void cp_pipe_find_peer(int32_t pid, struct clrpeek_descriptor *pipe, struct cp_arena *arena);

/* ---- process.c ---- */

/* What a thread of any process is asleep in. `*sp` is 0 unless it is in some system call. */
struct cp_io cp_task_io(const struct cp_source *source, int32_t tid, uint64_t *sp);

/* All but the threads. `instant_ns`, by cp_now(), is when the snapshot was taken. */
CP_CHECKED cp_status cp_system_read_process(struct cp_source *source, uint64_t instant_ns,
                                            struct cp_arena *arena, struct cp_notes *notes,
                                            struct clrpeek_system *system,
                                            struct clrpeek_error *error);

/* ---- note.c ---- */

#define CP_SYSTEM_NOTE_OWNER "CLRPEEK"

enum {
    CP_SYSTEM_NOTE_TYPE = 0x53595331 /* "SYS1" */
};

/* Reads the body of that note, which is the JSON of cp_system_value(). */
CP_CHECKED cp_status cp_system_decode(struct cp_span note, struct cp_arena *arena,
                                      struct clrpeek_system *system, struct clrpeek_error *error);
