/* What the files of this folder share. Each adds its findings to a survey, in the order below. */
#pragma once

#include "analysis/async/async.h"
#include "runtime/objects.h"
#include "runtime/roots.h"
#include "runtime/waits.h"

/* The library call that a thread is held up in. */
enum cp_call {
    CP_CALL_NONE,
    CP_CALL_SLEEP,
    CP_CALL_PULSE,
    CP_CALL_HANDLE,
    CP_CALL_HANDLES,
    CP_CALL_SLIM_EVENT,
    CP_CALL_SLIM_SEMAPHORE,
    CP_CALL_READER_WRITER,
    CP_CALL_OLD_READER_WRITER,
    CP_CALL_SPIN_LOCK,
    CP_CALL_LOCK,
    CP_CALL_JOIN,
    CP_CALL_TASK,
    CP_CALL_TASKS,
    CP_CALL_CALLBACK,
    CP_CALL_MONITOR,
};

struct cp_held {
    struct cp_datum object;
    uint64_t slot; /* where on the stack; 0 for a register */
};

struct cp_surveyed {
    struct clrpeek_activity activity;
    struct clrpeek_wait wait;
    struct clrpeek_thread sketch; /* its stack during the survey, which may lack lines */
    const struct cp_native_state *native;

    enum cp_call call;
    uint64_t call_end; /* the frames of the call lie below this stack address */
    bool is_napping;   /* in Thread.Sleep, between the spins that come before a wait */
    bool is_endless_overload;
    bool needs_all_handles; /* as far as its frames show */
    bool is_in_own_call;    /* asleep in native code that the program called, not the runtime */
    bool is_in_work_item;   /* of the thread pool */

    /* The objects on its stack, innermost first. The call's own come first. */
    CP_VECTOR(struct cp_held) held;
    size_t held_by_call;
    struct cp_datum subject; /* what it waits for */
    uint64_t subject_slot;
    CP_VECTOR(const struct clrpeek_activity *) owners;
    struct cp_surveyed *model; /* an earlier thread whose `owners` stand for its own, or NULL */
    uint32_t owners_waiter;    /* in the graph, between its owners and those whose model it is */
    const struct cp_surveyed *last_waiter; /* the last thread that listed it as an owner */
    bool holds_wanted_lock;                /* one that another thread waits for without a timeout */

    uint32_t spin_lock_owner; /* a managed id, or 0 if it is free */
    bool awaits_signal;       /* among handles of which any will do */
    uint64_t semaphore;       /* identifies one that it waits for, or is 0 */
    bool has_single_place;    /* that semaphore, as far as is known */
};

/* A thread that holds a ReaderWriterLockSlim for reading. */
struct cp_reading {
    uint64_t lock_id;
    struct cp_surveyed *thread;
};

typedef CP_VECTOR(struct cp_datum) cp_objects;

struct cp_task_survey {
    struct cp_async_reader reader;
    struct cp_map nodes;                    /* by the address of the task */
    CP_VECTOR(struct cp_task_node *) found; /* the same, in the order of finding */
    struct cp_map chain_ends;               /* by the address of any task of the chain */
    bool has_current_tasks, has_dependents;
    bool lacks_current_task; /* of a thread that runs one */
    uint64_t context_steps;
};

typedef CP_VECTOR(const struct clrpeek_deadlock *) cp_deadlocks;

struct cp_survey {
    struct cp_runtime *runtime;
    const struct cp_wait_ops *ops;
    struct cp_surveyed *threads; /* in the arena, in the order of the stacks */
    size_t count;
    struct cp_map by_managed_id, by_namespace_tid;
    struct cp_map non_objects; /* words of stacks, most of which recur in every thread */
    struct cp_map roles;       /* of methods, by the address of the name */
    struct cp_map twins;       /* a thread whose subject was found, by a hash of its frames */
    size_t searched_twins;
    bool has_managed_waits; /* see managed.c */

    /* Its first waiters are the threads. The rest are tasks, which stand between threads. */
    struct cp_wait_graph graph;
    CP_VECTOR(const char *) doubts; /* for each waiter: why its wait may end, if it may */
    cp_deadlocks deadlocks, possible_deadlocks;
    CP_VECTOR(const struct clrpeek_hazard *) hazards;
    bool is_out_of_memory;
    bool are_objects_sound; /* no collection is moving them */
    uint64_t steps;
    cp_status status; /* of the last poll */
    struct clrpeek_error error;

    /* Read on first use. */
    bool has_readers, has_reader_counts;
    CP_VECTOR(struct cp_reading) readers;
    struct cp_task_survey tasks;
    bool has_monitors, has_joinable;
    struct cp_map monitors; /* the address of an object, by that of its Lock */
    struct cp_map joinable; /* threads, by the waitable of the event that their end sets */
    struct cp_map queues;   /* the first in each kind of wait for each ReaderWriterLockSlim */
    struct cp_map holdings; /* the first waiter whose lock was checked, by the lock's address */
};

static inline void cp_survey_check(struct cp_survey *survey, bool is_allocated)
{
    survey->is_out_of_memory |= !is_allocated;
}

/* ---- survey.c ---- */

/* Counts a step of a long search. False once the question is cancelled or the pause has overrun. */
bool cp_survey_step(struct cp_survey *survey);

/* A bit for each role of the frame's method in the class library's table. */
cp_roles cp_survey_roles(struct cp_survey *survey, const struct clrpeek_frame *frame);

/* The object that a word of a stack points to, if any. */
struct cp_datum cp_survey_object_at(struct cp_survey *survey, uint64_t word);

/* The same thread is added only once. */
void cp_survey_add_owner(struct cp_survey *survey, struct cp_surveyed *thread,
                         struct cp_surveyed *owner);

/* Gives the index of a new waiter in the graph. `doubt` is static, and may be NULL. */
uint32_t cp_survey_add_waiter(struct cp_survey *survey, struct cp_waiter waiter, const char *doubt);
void cp_survey_add_edge(struct cp_survey *survey, uint32_t waiter, uint32_t awaited);

static inline uint32_t cp_survey_index_of(const struct cp_survey *survey,
                                          const struct cp_surveyed *thread)
{
    return (uint32_t)(thread - survey->threads);
}

/* Its System.Threading.Thread, which may be absent. */
struct cp_datum cp_survey_thread_object(struct cp_survey *survey, const struct cp_surveyed *thread);

/* Whether its wait is over, as after Thread.Interrupt, though it has not run since. */
bool cp_survey_is_woken(struct cp_survey *survey, const struct cp_surveyed *thread);

/* Bounds the walk of a list of objects. A zeroed walk is ready. */
struct cp_object_walk {
    uint64_t count, noted;
    bool is_damaged; /* the list has a cycle, or is too long to be real */
};

bool cp_object_walk_continues(struct cp_object_walk *walk, struct cp_datum node);

/* The record is copied. A NULL description stands for a lack of memory. */
void cp_survey_add_hazard(struct cp_survey *survey, struct clrpeek_hazard hazard);

/* A copy in the arena of a vector of pointers. */
#define cp_survey_keep(survey, vector)                                                             \
    cp_survey_copy(survey, (vector)->items, (vector)->count * sizeof(void *))
void *cp_survey_copy(struct cp_survey *survey, const void *data, size_t size);

/* ---- calls.c ---- */

/* From a thread's frames: its state, its call, and what kind of wait that is. */
void cp_survey_read_frames(struct cp_survey *survey, struct cp_surveyed *thread,
                           struct cp_native_state *native);

/* Fills in `frame` and `call`. */
void cp_survey_choose_frames(struct cp_survey *survey, struct clrpeek_activity *activity);

/* ---- subjects.c ---- */

/* Fills in `held` and `subject`. It may correct `call`. */
void cp_survey_find_subject(struct cp_survey *survey, struct cp_surveyed *thread);

/* Whether a cancellation token can end the thread's wait for a task. It searches the stack anew. */
bool cp_survey_is_cancellable(struct cp_survey *survey, struct cp_surveyed *thread);

/* Also says what kind of wait a WaitHandle makes. */
void cp_survey_set_subject(struct cp_surveyed *thread, struct cp_datum subject);

/* A WaitHandle's SafeWaitHandle. */
struct cp_datum cp_safe_handle_of(struct cp_datum wait_handle);

/* ---- spins.c ---- */

/* Fills in the wait's object and `spin_lock_owner`. False if they cannot be known. */
bool cp_survey_find_spin_lock(struct cp_survey *survey, struct cp_surveyed *thread);

/* ---- traits.c ---- */

/* Sets the activity's `io`, and its flags from CLRPEEK_ACTIVITY_FOREGROUND on. */
void cp_survey_read_traits(struct cp_survey *survey, struct cp_surveyed *thread);

/* ---- inlined.c ---- */

/* Replaces the subject, and the call, with a held object that is built on it. False if none is. */
bool cp_survey_find_outer_subject(struct cp_survey *survey, struct cp_surveyed *thread);

/* Corrects the kind of a wait for a ReaderWriterLockSlim. */
void cp_survey_find_access(struct cp_surveyed *thread);

/* ---- managed.c: only where `has_managed_waits` ---- */

/* For a thread whose frames show no call, or a join. It may set `call` and `subject`. */
void cp_managed_find_call(struct cp_survey *survey, struct cp_surveyed *thread);

/* The address of the one waitable that a thread waits for, or that is behind a SafeWaitHandle. Each
 * gives 0 if there is none. */
uint64_t cp_managed_awaited_by(struct cp_survey *survey, const struct cp_surveyed *thread);
uint64_t cp_managed_waitable_of(struct cp_datum safe_handle);

/* Whether the thread's futex is that of its wait. */
bool cp_managed_is_in_own_wait(struct cp_survey *survey, const struct cp_surveyed *thread);

/* False if the thread has no such wait on record. */
bool cp_managed_read_handle_wait(struct cp_survey *survey, const struct cp_surveyed *thread,
                                 struct cp_handle_wait *wait);

/* Replaces a subject that is a monitor's Lock or Condition with the monitor's object. */
void cp_managed_find_monitor(struct cp_survey *survey, struct cp_surveyed *thread);

/* ---- fields.c ---- */

/* Names each subject after a field that refers to it. */
void cp_survey_name_subjects(struct cp_survey *survey);

/* ---- runners.c ---- */

/* Appends the pending tasks that a thread is in the middle of, beyond its current task. Where roots
 * are conservative, a task that is among those of several threads belongs to just one of them. */
void cp_survey_find_running_tasks(struct cp_survey *survey, const struct cp_surveyed *thread,
                                  cp_objects *tasks);

/* Whether it is a task that can end without one that it continues: that of WhenAny or WaitAsync. */
bool cp_survey_is_choice(struct cp_datum task);

/* Whether it is a task that other tasks complete. */
bool cp_survey_is_join(struct cp_datum task);

/* The task that waits for `task`, by one of its continuations. Absent if there is none. */
struct cp_datum cp_survey_dependent_of(struct cp_survey *survey, struct cp_datum task,
                                       uint64_t continuation);

/* ---- contexts.c ---- */

struct cp_datum cp_survey_context_of(struct cp_survey *survey, const struct cp_surveyed *thread);

/* For a thread that has a context and waits for `task`, which no thread runs. `last` is where the
 * task's chain of awaits ends. */
void cp_survey_check_context(struct cp_survey *survey, struct cp_surveyed *thread,
                             struct cp_datum task, struct cp_datum last);

/* ---- holders.c ---- */

/* Records the thread that holds the lock that `thread` waits for. `holder` is what the lock's
 * record leads to, and is NULL if that is no living thread. */
void cp_survey_add_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                          struct cp_surveyed *holder);
void cp_survey_add_runtime_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                                  struct cp_holder holder);

/* For a lock that records only an id of its holder, which another thread may have had before. */
void cp_survey_check_holder(struct cp_survey *survey, struct cp_surveyed *thread);

/* ---- handles.c ---- */

void cp_survey_find_handle_owners(struct cp_survey *survey, struct cp_surveyed *thread);

/* `places` is the most that it can count, or 0 if that is unknown. */
void cp_survey_add_semaphore(struct cp_surveyed *thread, uint64_t id, uint64_t places);

/* ---- tasks.c and owners.c ---- */

/* Every thread has its subject by now. */
void cp_survey_find_task_owners(struct cp_survey *survey, struct cp_surveyed *thread);
void cp_survey_tasks_deinit(struct cp_task_survey *tasks);
void cp_survey_find_owners(struct cp_survey *survey, struct cp_surveyed *thread);

/* ---- deadlocks.c ---- */

void cp_survey_find_deadlocks(struct cp_survey *survey);

/* ---- pool.c ---- */

/* NULL if there are no workers. */
const struct clrpeek_thread_pool *cp_survey_pool(struct cp_survey *survey);
