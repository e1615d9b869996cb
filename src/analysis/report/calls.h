/* Requests, and what they and the rest of the user's code wait for.
 *
 * A call is followed inwards, through pending async methods and the threads that run or wait for
 * them, to the last line of the user's. What lies beyond that line, and the objects that the
 * libraries there have at hand, say what it waits for. Each file uses only those above it here. */
#pragma once

#include "analysis/async/async.h"
#include "analysis/report/holders.h"
#include "analysis/report/holdings.h"
#include "analysis/report/vigil.h"

/* The caller fills in the first part. */
struct cp_calls {
    struct cp_runtime *runtime;
    struct cp_async_graph *graph;
    const struct clrpeek_threads *threads; /* may be NULL */
    const struct clrpeek_system *system;   /* likewise */
    struct cp_vigil *vigil;
    cp_wishes *wishes;
    bool reads_strings;

    struct cp_role_cache roles;
    struct cp_map pools_by_object, used_connections;
    CP_VECTOR(struct clrpeek_pool *) pools;
    struct cp_map semaphores_by_waiter, sql_pools_by_group; /* addresses, by address */
    struct cp_map threads_by_object, words_by_end;
    struct cp_map callbacks_by_task; /* nodes, by the address of the task that each completes */
    bool has_semaphores, has_sql_pools, has_threads_by_object, has_callbacks;
    bool lacks_memory;
};

/* Where a call has got to. */
struct cp_call_site {
    const struct clrpeek_frame *frame; /* the innermost of the user's, or NULL */
    uint32_t node;                     /* that has that frame, or 0 */
    struct clrpeek_blocker blocker;
    struct cp_datum sign; /* a word that changes when the wait ends; absent for a thread's */
};

/* ---- pools.c ---- */

/* The one record for an object. NULL if memory runs out. */
struct clrpeek_pool *cp_calls_pool(struct cp_calls *calls, uint64_t object);

/* For the task that WaitAsync gave, the SemaphoreSlim; for a group of SqlClient's, its pool. */
struct cp_datum cp_calls_semaphore_of(struct cp_calls *calls, uint64_t waiter);
struct cp_datum cp_calls_sql_pool_of(struct cp_calls *calls, struct cp_datum group);

/* Once all calls are known: who has the places of the pools that have waiters. */
void cp_calls_find_forgotten(struct cp_calls *calls);

/* ---- clients.c ---- */

/* Follows CP_FIELD_TOWARDS_SOCKET. NULL if that leads to no descriptor that the system lists. */
const struct clrpeek_descriptor *cp_calls_socket_of(struct cp_calls *calls, struct cp_datum object);

/* Fills in the blocker if these are the holdings of an HTTP or database client, or of a socket. */
bool cp_calls_find_client(struct cp_calls *calls, const cp_holdings *holdings,
                          struct clrpeek_blocker *blocker);

/* ---- sites.c ---- */

struct cp_call_site cp_calls_follow_node(struct cp_calls *calls, uint32_t node);
struct cp_call_site cp_calls_follow_thread(struct cp_calls *calls,
                                           const struct clrpeek_activity *thread);

/* ---- kestrel.c ---- */

/* False unless the holdings of Kestrel's loop have a request that is under way. It fills in all but
 * the frame and the blocker. */
bool cp_kestrel_read_request(struct cp_calls *calls, const cp_holdings *holdings,
                             struct clrpeek_request *request);

/* ---- requests.c ---- */

CP_CHECKED cp_status cp_requests_find(struct cp_calls *calls, struct clrpeek_requests *answer,
                                      struct clrpeek_error *error);
