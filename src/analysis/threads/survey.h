/* What the files of this folder share. Each adds its findings to a survey, in the order below. */
#pragma once

#include "analysis/async/async.h"
#include "runtime/objects.h"
#include "runtime/roots.h"
#include "runtime/waits.h"

#define CP_THREADING "System.Threading"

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
    CP_CALL_LOCK,
    CP_CALL_JOIN,
    CP_CALL_TASK,
    CP_CALL_TASKS,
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
    const struct cp_sleeper *sleeper;

    enum cp_call call;
    uint64_t call_end;    /* the frames of the call lie below this stack address */
    bool is_on_condition; /* asleep on a condition variable, with no timeout */
    bool is_in_own_call;  /* asleep in native code that the program called, not the runtime */
    bool is_in_work_item; /* of the thread pool */

    /* The objects on its stack, innermost first. The call's own come first. */
    CP_VECTOR(struct cp_held) held;
    size_t held_by_call;
    struct cp_datum subject; /* what it waits for */
    uint64_t subject_slot;
    CP_VECTOR(const struct clrpeek_activity *) owners;
};

/* A thread that holds a ReaderWriterLockSlim for reading. */
struct cp_reading {
    uint64_t lock_id;
    struct cp_surveyed *thread;
};

/* That a task cannot end until a thread moves. */
struct cp_need {
    const struct cp_surveyed *thread;
    const struct cp_need *next;
};

struct cp_task_survey {
    struct cp_async_graph graph; /* only for what it knows of types */
    struct cp_map needs;         /* by the address of the task */
    bool has_current_tasks, has_dependents;
    size_t steps;
};

struct cp_survey {
    struct cp_runtime *runtime;
    const struct cp_wait_ops *ops;
    struct cp_surveyed *threads; /* in the arena, in the order of the stacks */
    size_t count;
    struct cp_map by_managed_id, by_namespace_tid;
    struct cp_map non_objects; /* words of stacks, most of which recur in every thread */
    struct cp_map twins;       /* a thread whose subject was found, by a hash of its frames */
    size_t searched_twins;
    CP_VECTOR(const struct clrpeek_deadlock *) deadlocks;
    CP_VECTOR(const struct clrpeek_hazard *) hazards;
    bool is_out_of_memory;

    /* Read on first use. */
    bool has_readers;
    CP_VECTOR(struct cp_reading) readers;
    struct cp_task_survey tasks;
};

static inline void cp_survey_check(struct cp_survey *survey, bool is_allocated)
{
    survey->is_out_of_memory |= !is_allocated;
}

static inline bool cp_is_instance(struct cp_datum object, const char *name_space,
                                  const char *definition)
{
    return cp_shape_ancestor(object.runtime, object.shape, name_space, definition);
}

/* ---- survey.c ---- */

/* The object in a static field, or with `thread` in a thread static. Absent if there is none. */
struct cp_datum cp_survey_static(struct cp_survey *survey, const char *type, const char *field,
                                 const struct cp_surveyed *thread);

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
                           struct cp_sleeper *sleeper);

/* Fills in `frame` and `call`. */
void cp_survey_choose_frames(struct clrpeek_activity *activity);

/* ---- subjects.c ---- */

/* Fills in `held` and `subject`. It may correct `call`. */
void cp_survey_find_subject(struct cp_survey *survey, struct cp_surveyed *thread);

/* Also says what kind of wait a WaitHandle makes. */
void cp_survey_set_subject(struct cp_surveyed *thread, struct cp_datum subject);

/* A WaitHandle's SafeWaitHandle. */
struct cp_datum cp_safe_handle_of(struct cp_datum wait_handle);

/* ---- inlined.c ---- */

/* Replaces the subject, and the call, with a held object that is built on it. False if none is. */
bool cp_survey_find_outer_subject(struct cp_surveyed *thread);

/* ---- fields.c ---- */

/* Names each subject after a field that refers to it. */
void cp_survey_name_subjects(struct cp_survey *survey);

/* ---- owners.c and tasks.c ---- */

/* Every thread has its subject by now. */
void cp_survey_find_owners(struct cp_survey *survey, struct cp_surveyed *thread);
void cp_survey_find_task_owners(struct cp_survey *survey, struct cp_surveyed *thread);
void cp_survey_tasks_deinit(struct cp_task_survey *tasks);

/* ---- deadlocks.c ---- */

void cp_survey_find_deadlocks(struct cp_survey *survey);

/* ---- pool.c ---- */

/* NULL if there are no workers. */
const struct clrpeek_thread_pool *cp_survey_pool(struct cp_survey *survey);
