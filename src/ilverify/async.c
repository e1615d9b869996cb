/* Runtime-async methods, after docs/design/specs/runtime-async.md in dotnet/runtime.
 *
 * Such a method is declared to give a task, but its code returns the task's result, and the runtime
 * makes the task. It suspends by calling one of the Await methods of AsyncHelpers. The core library
 * builds all that from async methods of its own, which give no task. */
#include "base/text.h"
#include "ilverify/checker.h"
#include "ilverify/metadata_checks.h"

static bool is_named(struct cp_definition type, const char *name_space, const char *name)
{
    return type.token && strcmp(cp_metadata_type_name(type.metadata, type.token), name) == 0 &&
           strcmp(cp_metadata_type_namespace(type.metadata, type.token), name_space) == 0;
}

static uint32_t implementation_flags(struct cp_il_worker *worker, uint32_t method)
{
    return cp_metadata_cell(worker->metadata, CP_COLUMN_METHOD_IMPL_FLAGS, cp_token_row(method));
}

/* What awaiting `type` gives, or NULL if it is none of the four kinds of task. */
static struct cp_il_type *task_result(struct cp_il_worker *worker, const struct cp_il_type *type)
{
    if (!type->definition.token ||
        !cp_metadata_is_task(type->definition.metadata, type->definition.token))
        return NULL;
    return type->parts.count ? cp_il_inner(type) : worker->primitives[CP_ELEMENT_VOID];
}

/* A core library that is missing may well have it. */
static bool core_library_can_await(struct cp_il_worker *worker)
{
    if (!worker->core)
        return true;
    struct cp_definition helpers;
    pthread_mutex_lock(&worker->job->lock);
    cp_status status =
        cp_references_find_type(worker->job->references, worker->core, CP_COMPILER_SERVICES,
                                "AsyncHelpers", &helpers, NULL);
    pthread_mutex_unlock(&worker->job->lock);
    return status != CLRPEEK_NOT_FOUND;
}

const char *cp_il_async_problem(struct cp_il_worker *worker, uint32_t token)
{
    if (!cp_metadata_is_runtime_async(worker->metadata, token))
        return NULL;
    struct cp_il_type *signature = cp_il_member_of(worker, token)->signature;
    struct cp_il_type *declared = cp_il_inner(signature);
    if (implementation_flags(worker, token) & CP_IMPL_SYNCHRONIZED)
        return "a method that is not synchronized";
    if ((signature->number & CP_CALL_CONVENTION_MASK) == CP_CONVENTION_VARARG)
        return "a fixed number of arguments";
    if (!task_result(worker, declared) && worker->metadata != worker->core &&
        (declared->element || !cp_il_is_unknown(worker, declared)))
        return "a result that is a Task or a ValueTask";
    return core_library_can_await(worker) ? NULL : "a core library that has AsyncHelpers";
}

struct cp_il_type *cp_il_returned_type(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *declared = cp_il_inner(checker->method->signature);
    if (!checker->is_async)
        return declared;
    /* A type that was not found may be a task with a result or without. */
    if (!declared->element && !checker->stack.count)
        return worker->primitives[CP_ELEMENT_VOID];
    struct cp_il_type *result = task_result(worker, declared);
    return result ? result : declared;
}

bool cp_il_is_await(const struct cp_il_member *method)
{
    return (cp_starts_with(method->name, "Await") || cp_starts_with(method->name, "UnsafeAwait")) &&
           is_named(method->owner->definition, CP_COMPILER_SERVICES, "AsyncHelpers");
}

static void refuse(struct cp_il_checker *checker, const char *expected)
{
    cp_il_flag_fault(checker, (struct cp_il_fault){CP_RULE_ASYNC_INSTRUCTION, expected, NULL});
}

void cp_il_check_await(struct cp_il_checker *checker)
{
    if (!checker->is_async)
        refuse(checker, "an async method around it");
    else if (cp_il_current_handler(checker)->kind != CP_REGION_OF_METHOD)
        refuse(checker, "a place outside any catch, filter, finally or fault");
}

void cp_il_refuse_in_async(struct cp_il_checker *checker)
{
    if (checker->is_async)
        refuse(checker, "a method that is not async");
}
