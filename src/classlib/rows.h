/* What clrpeek wants to know of class libraries, by meaning. The tables in this folder say what
 * each library calls it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An object is of such a type if its class, or a base class, has a row with that id. */
enum cp_type_id {
    CP_TYPE_EXCEPTION,
    CP_TYPE_DELEGATE,
    CP_TYPE_LOADER_ALLOCATOR,

    CP_TYPE_LIST,
    CP_TYPE_QUEUE,
    CP_TYPE_STACK,
    CP_TYPE_SET,
    CP_TYPE_SET_ENTRY,
    CP_TYPE_DICTIONARY,
    CP_TYPE_DICTIONARY_ENTRY,
    CP_TYPE_CONCURRENT_DICTIONARY,
    CP_TYPE_CONCURRENT_TABLES,
    CP_TYPE_CONCURRENT_BUCKET,
    CP_TYPE_CONCURRENT_NODE,
    CP_TYPE_HASHTABLE,
    CP_TYPE_PAIR, /* a key and a value */
    CP_TYPE_QUEUE_SLOT,
    CP_TYPE_CONCURRENT_STACK,
    CP_TYPE_LINKED_LIST,
    CP_TYPE_LINKED_NODE, /* of either of those */
    CP_TYPE_SORTED_LIST,
    CP_TYPE_SORTED_SET,
    CP_TYPE_SORTED_SUBSET, /* shares the tree of a set, and has only a range of it */
    CP_TYPE_SORTED_DICTIONARY,
    CP_TYPE_TREE_NODE,
    CP_TYPE_IMMUTABLE_LIST,
    CP_TYPE_IMMUTABLE_SET,
    CP_TYPE_IMMUTABLE_DICTIONARY,
    CP_TYPE_IMMUTABLE_NODE, /* in its tree, an empty node stands in place of null */
    CP_TYPE_IMMUTABLE_BUCKET,
    CP_TYPE_WRAPPER,         /* a collection that only stands for another */
    CP_TYPE_ARRAY_INTERFACE, /* generic; a vector has it for its element */

    CP_TYPE_DATE_WITH_OFFSET,
    CP_TYPE_VERSION,
    CP_TYPE_STRING_BUILDER,
    CP_TYPE_IP_ADDRESS,
    CP_TYPE_IP_END_POINT,
    CP_TYPE_RESULT_TASK,
    CP_TYPE_TASK_EXTRAS,
    CP_TYPE_CACHE_STATE,

    /* From here to the awaited types, one that the library lacks is a gap; see missing.c. */
    CP_TYPE_THREAD,
    CP_TYPE_INTERNAL_THREAD,
    CP_TYPE_EXECUTION_CONTEXT,
    CP_TYPE_WAIT_HANDLE,
    CP_TYPE_SAFE_WAIT_HANDLE,
    CP_TYPE_EVENT,
    CP_TYPE_SEMAPHORE,
    CP_TYPE_MUTEX,
    CP_TYPE_SLIM_EVENT,
    CP_TYPE_SLIM_SEMAPHORE,
    CP_TYPE_LOCK,
    CP_TYPE_RWLOCK,
    CP_TYPE_RWLOCK_COUNT,
    CP_TYPE_CANCELLATION_CALLBACK,

    /* Where waits are managed code. */
    CP_TYPE_CONDITION, /* the threads that wait for a pulse on a Lock */
    CP_TYPE_CONDITION_WAITER,
    CP_TYPE_WAIT_INFO, /* a thread's record of its wait */
    CP_TYPE_WAIT_MONITOR,
    CP_TYPE_WAITABLE, /* what is behind a handle: an event, a semaphore or a mutex */
    CP_TYPE_OWNERSHIP,
    CP_TYPE_NAMED_MUTEX,
    CP_TYPE_NAMED_MUTEX_HEADER,
    CP_TYPE_NAMED_MUTEX_DATA,

    CP_TYPE_POOL,
    CP_TYPE_POOL_QUEUE,
    CP_TYPE_POOL_LOCAL_QUEUE,
    CP_TYPE_POOL_LOCAL_QUEUES,
    CP_TYPE_SPARSE_ARRAY,
    CP_TYPE_CONCURRENT_QUEUE,
    CP_TYPE_SEGMENT,
    CP_TYPE_SEGMENT_ENDS,

    CP_TYPE_TASK,
    CP_TYPE_BARE_TASK, /* asked of a type's own name: no class is derived to complete it */
    CP_TYPE_UNWRAP,
    CP_TYPE_WHEN_ALL,
    CP_TYPE_WHEN_ANY,
    CP_TYPE_ANY_OF_LIST, /* the two forms of that */
    CP_TYPE_ANY_OF_TWO,
    CP_TYPE_WAIT_ASYNC,
    CP_TYPE_CONTINUE_WITH,
    CP_TYPE_AS_TASK,
    CP_TYPE_WAIT_EVENT,     /* the continuation of a thread in Task.Wait */
    CP_TYPE_WAIT_ALL_EVENT, /* and of one in Task.WaitAll */
    CP_TYPE_CONTINUE_WITH_RECORD,
    CP_TYPE_CONTINUATION_WRAPPER,
    CP_TYPE_MACHINE_BOX,
    CP_TYPE_TASK_BUILDER,
    CP_TYPE_OTHER_BUILDER,
    CP_TYPE_YIELD_AWAITER,
    CP_TYPE_CONFIGURED_AWAITER,
    CP_TYPE_CHAIN_TASK, /* of a chain of runtime-async continuations */
    CP_TYPE_CONTINUATION,
    CP_TYPE_TASK_HEAD,   /* the first of a chain that awaits a task */
    CP_TYPE_SOURCE_HEAD, /* and of one that awaits an IValueTaskSource */
    CP_TYPE_SYNCHRONIZATION_CONTEXT,

    CP_TYPE_AWAITED_DELAY,
    CP_TYPE_AWAITED_SEMAPHORE,
    CP_TYPE_AWAITED_CHANNEL,
    CP_TYPE_AWAITED_SOCKET,
    CP_TYPE_AWAITED_PIPE,

    /* From here on they serve only reports and requests. */
    CP_TYPE_SPIN_LOCK,
    CP_TYPE_TOKEN_SOURCE,
    CP_TYPE_LINKED_TOKEN_SOURCE,
    CP_TYPE_REGISTRATIONS, /* what knows which thread runs a token's callbacks */
    CP_TYPE_TIMER,         /* the record that the queue of timers holds */
    CP_TYPE_FAULT_HOLDER,
    CP_TYPE_DISPATCH_INFO,
    CP_TYPE_OUT_OF_MEMORY,
    CP_TYPE_OPEN_HANDLE, /* of a file or a socket */
    CP_TYPE_REGEX,
    CP_TYPE_REGEX_RUNNER,
    CP_TYPE_FSHARP_WORKFLOW, /* each running async {} has one */
    CP_TYPE_CHILD_PROCESS,
    CP_TYPE_BACKLOG,    /* a queue that is meant to have a consumer */
    CP_TYPE_QUEUE_PART, /* one that such a queue keeps its items in */
    CP_TYPE_SERVICE_SCOPE,
    CP_TYPE_TUPLE,
    CP_TYPE_COUNTED,       /* any other collection that keeps its count in one field */
    CP_TYPE_QUEUE_SEGMENT, /* of a ConcurrentQueue, where the thread pool has other segments */
    CP_TYPE_BAG,
    CP_TYPE_BAG_SHARE, /* one thread's items */
    CP_TYPE_CACHE,
    CP_TYPE_CACHE_OPTIONS,
    CP_TYPE_CACHE_ENTRY,

    CP_TYPE_WORKERS, /* what starts and counts the thread pool's threads */
    CP_TYPE_WORKERS_STATE,
    CP_TYPE_WORKER_COUNTS,
    CP_TYPE_SPREAD_COUNTER, /* each thread adds to a share of its own */
    CP_TYPE_COUNTER_SHARE,

    CP_TYPE_SOCKET,
    CP_TYPE_SOCKET_OPERATION,
    CP_TYPE_STREAM_ON_SOCKET, /* or on another such stream */
    CP_TYPE_HTTP_HANDLER,
    CP_TYPE_HTTP_POOL,
    CP_TYPE_HTTP_AUTHORITY,
    CP_TYPE_HTTP_CONNECTION,
    CP_TYPE_HTTP_BODY,   /* the stream of a response, which has its connection until it is read */
    CP_TYPE_WEB_REQUEST, /* Mono's HttpWebRequest, and what serves it */
    CP_TYPE_WEB_OPERATION,
    CP_TYPE_WEB_CONNECTION,
    CP_TYPE_SERVICE_POINT,
    CP_TYPE_WEB_SCHEDULER,
    CP_TYPE_URI,
    CP_TYPE_URI_PARTS,
    CP_TYPE_URI_OFFSETS,

    CP_TYPE_REQUEST,
    CP_TYPE_REQUEST_HEADERS,
    CP_TYPE_ENDPOINT,
    CP_TYPE_HEADER_VALUES,
    CP_TYPE_HOSTING_CONTEXT,
    CP_TYPE_CONNECTION_CONTEXT,
    CP_TYPE_TRANSPORT,
    CP_TYPE_HEARTBEAT,
    CP_TYPE_SERVER,      /* it is loaded once Kestrel runs */
    CP_TYPE_MULTIPLEXER, /* and this once a connection has carried HTTP/2 or HTTP/3 */

    CP_TYPE_POSTGRES_COMMAND,
    CP_TYPE_POSTGRES_BATCH_COMMAND,
    CP_TYPE_POSTGRES_READER,
    CP_TYPE_POSTGRES_CONNECTION,
    CP_TYPE_POSTGRES_CONNECTOR,
    CP_TYPE_POSTGRES_POOL,
    CP_TYPE_POSTGRES_SETTINGS,
    CP_TYPE_SQL_SERVER_COMMAND,
    CP_TYPE_SQL_SERVER_CONNECTION,
    CP_TYPE_SQL_SERVER_POOL_GROUP,
    CP_TYPE_SQL_SERVER_POOL,
    CP_TYPE_SQL_SERVER_SETTINGS,
    CP_TYPE_SQL_SERVER_SESSION, /* leads on to the socket */

    CP_TYPE_COUNT
};

enum cp_field_id {
    CP_FIELD_NONE,

    CP_FIELD_EXCEPTION_MESSAGE,
    CP_FIELD_EXCEPTION_REMOTE_TRACE,
    CP_FIELD_EXCEPTION_INNER,
    CP_FIELD_DELEGATE_TARGET,
    CP_FIELD_DELEGATE_LIST,
    CP_FIELD_DELEGATE_COUNT,
    CP_FIELD_DELEGATE_ENTRY,
    CP_FIELD_DELEGATE_STATIC_ENTRY,
    CP_FIELD_LOADER_SLOTS,

    CP_FIELD_LIST_ITEMS, /* these two also of a queue or a stack */
    CP_FIELD_LIST_SIZE,
    CP_FIELD_QUEUE_HEAD,
    CP_FIELD_TABLE_ENTRIES, /* of a set or a dictionary */
    CP_FIELD_TABLE_COUNT,
    CP_FIELD_TABLE_FREE_COUNT, /* where the count includes free entries */
    CP_FIELD_ENTRY_KEY,
    CP_FIELD_ENTRY_VALUE,
    CP_FIELD_ENTRY_LINK, /* where it is below -1 in a free entry */
    CP_FIELD_ENTRY_HASH, /* where it is negative in a free entry */
    CP_FIELD_CONCURRENT_TABLES,
    CP_FIELD_CONCURRENT_BUCKETS,
    CP_FIELD_CONCURRENT_COUNTS,
    CP_FIELD_CONCURRENT_FIRST,
    CP_FIELD_CONCURRENT_NEXT,
    CP_FIELD_SLOT_SEQUENCE, /* one more than its position, once its item is there */
    CP_FIELD_FIRST_NODE,    /* of a linked list or stack, or the root of a tree */
    CP_FIELD_NEXT_NODE,
    CP_FIELD_LEFT_NODE,
    CP_FIELD_RIGHT_NODE,
    CP_FIELD_SUBTREE_COUNT,
    CP_FIELD_BUCKET_REST, /* the root of a list of the other items with that hash */
    CP_FIELD_SORTED_KEYS,
    CP_FIELD_SORTED_VALUES,
    CP_FIELD_WRAPPED, /* also the set of pairs in a sorted dictionary */
    CP_FIELD_CACHE_STATE,
    CP_FIELD_CACHE_BY_STRING, /* early patches of .NET 8 have only the other */
    CP_FIELD_CACHE_BY_OBJECT,

    CP_FIELD_DATE_UTC,
    CP_FIELD_DATE_OFFSET, /* in minutes */
    CP_FIELD_VERSION_MAJOR,
    CP_FIELD_VERSION_MINOR,
    CP_FIELD_VERSION_BUILD, /* these two are negative if they were not given */
    CP_FIELD_VERSION_REVISION,
    CP_FIELD_URI_TEXT,
    CP_FIELD_URI_ORIGINAL, /* null, unless the text had to be rewritten */
    CP_FIELD_CHUNK_CHARACTERS,
    CP_FIELD_CHUNK_LENGTH,
    CP_FIELD_CHUNK_OFFSET,
    CP_FIELD_CHUNK_PREVIOUS,
    CP_FIELD_IP_BITS,   /* the address of version 4, or the scope of version 6 */
    CP_FIELD_IP_GROUPS, /* null in version 4 */
    CP_FIELD_END_POINT_ADDRESS,
    CP_FIELD_END_POINT_PORT,
    CP_FIELD_TASK_RESULT,
    CP_FIELD_TASK_EXTRAS,
    CP_FIELD_TASK_FAULT_HOLDER,

    CP_FIELD_THREAD_ID, /* of the Thread, or else of its internal thread */
    CP_FIELD_THREAD_NAME,
    CP_FIELD_THREAD_RECORD, /* the engine's */
    CP_FIELD_THREAD_INTERNAL,
    CP_FIELD_THREAD_EXECUTION_CONTEXT,
    CP_FIELD_THREAD_STATE, /* these two of the internal thread */
    CP_FIELD_THREAD_INTERRUPTED,
    CP_FIELD_SYNCHRONIZATION_CONTEXT, /* of the Thread, or else of its execution context */
    CP_FIELD_SAFE_HANDLE,
    CP_FIELD_HANDLE,
    CP_FIELD_SLIM_MONITOR, /* the object on which a slim event or semaphore waits for a pulse */
    CP_FIELD_SEMAPHORE_MAXIMUM,
    CP_FIELD_LOCK_HOLDER,    /* the kernel's id for the thread */
    CP_FIELD_LOCK_HOLDER_ID, /* or else its managed id */
    CP_FIELD_RWLOCK_STATE,
    CP_FIELD_RWLOCK_ID,
    CP_FIELD_RWLOCK_WRITER,
    CP_FIELD_RWLOCK_UPGRADER,
    CP_FIELD_RWLOCK_READ_EVENT,
    CP_FIELD_RWLOCK_UPGRADEABLE_EVENT,
    CP_FIELD_RWLOCK_WRITE_EVENT,
    CP_FIELD_RWLOCK_UPGRADING_EVENT,
    CP_FIELD_RWLOCK_THREAD_COUNTS, /* a thread static */
    CP_FIELD_RWLOCK_COUNT_ID,
    CP_FIELD_RWLOCK_COUNT_READS,
    CP_FIELD_RWLOCK_COUNT_NEXT,
    CP_FIELD_CANCELLATION_STATE,

    CP_FIELD_CONDITION_LOCK,
    CP_FIELD_CONDITION_FIRST,
    CP_FIELD_WAITER_NEXT,
    CP_FIELD_WAITER_EVENT,
    CP_FIELD_THREAD_WAIT_INFO,
    CP_FIELD_THREAD_JOIN_EVENT,
    CP_FIELD_WAIT_MONITOR,
    CP_FIELD_NATIVE_MONITOR,
    CP_FIELD_WAIT_NEEDS_ALL,
    CP_FIELD_WAIT_COUNT,
    CP_FIELD_WAIT_OBJECTS,
    CP_FIELD_WAITABLE_KIND,
    CP_FIELD_WAITABLE_MAXIMUM,
    CP_FIELD_WAITABLE_OWNERSHIP,
    CP_FIELD_NAMED_MUTEX_HEADER,
    CP_FIELD_NAMED_MUTEX_DATA,
    CP_FIELD_MUTEX_OWNER, /* a Thread */

    CP_FIELD_POOL_QUEUE,        /* a static */
    CP_FIELD_POOL_LOCAL_QUEUES, /* a static */
    CP_FIELD_POOL_NORMAL,
    CP_FIELD_POOL_HIGH,
    CP_FIELD_POOL_LOW,
    CP_FIELD_POOL_ASSIGNABLE,
    CP_FIELD_LOCAL_QUEUE_HEAD,
    CP_FIELD_LOCAL_QUEUE_TAIL,
    CP_FIELD_SPARSE_ITEMS,
    CP_FIELD_FIRST_SEGMENT,
    CP_FIELD_SEGMENT_NEXT,
    CP_FIELD_SEGMENT_INDEXES, /* both ends in one word; else they are in the fields below */
    CP_FIELD_SEGMENT_SLOTS,
    CP_FIELD_SEGMENT_ENDS,
    CP_FIELD_SEGMENT_HEAD,
    CP_FIELD_SEGMENT_TAIL,

    CP_FIELD_TASK_FLAGS,
    CP_FIELD_TASK_DELEGATE,
    CP_FIELD_TASK_CONTINUATION,
    CP_FIELD_TASK_CURRENT, /* a thread static */
    CP_FIELD_WAIT_ASYNC_TIMER,
    CP_FIELD_DELAY_TIMER,
    CP_FIELD_ANY_TASKS, /* an array or a list */
    CP_FIELD_ANY_FIRST,
    CP_FIELD_ANY_SECOND,
    CP_FIELD_AS_TASK_SOURCE,
    CP_FIELD_CONTINUE_WITH_TASK,
    CP_FIELD_WRAPPED_CONTINUATION,
    CP_FIELD_BOXED_MACHINE,
    CP_FIELD_BUILDER_TASK,
    CP_FIELD_CHAIN_HEAD,
    CP_FIELD_CONTINUATION_NEXT,
    CP_FIELD_CONTINUATION_FLAGS,
    CP_FIELD_HEAD_AWAITED,
    CP_FIELD_HEAD_CONTEXT,
    CP_FIELD_TASK_STATE,

    CP_FIELD_CALLBACK_THREAD,
    CP_FIELD_CALLBACK,       /* of a registration or a timer */
    CP_FIELD_CALLBACK_OWNER, /* a registration's CP_TYPE_REGISTRATIONS, or its token source */
    CP_FIELD_REGISTRATIONS_SOURCE,
    CP_FIELD_TIMER_STATE,
    CP_FIELD_TIMER_DUE,
    CP_FIELD_TIMER_DISPOSED,
    CP_FIELD_FAULTS,
    CP_FIELD_FAULTS_OBSERVED,
    CP_FIELD_DISPATCHED_EXCEPTION,
    CP_FIELD_HANDLE_STATE,
    CP_FIELD_PATTERN,
    CP_FIELD_RUNNER_REGEX,
    CP_FIELD_CHILD_ID,
    CP_FIELD_BACKLOG_ITEMS,
    CP_FIELD_DISPOSABLES,
    CP_FIELD_SEMAPHORE_FIRST_WAITER,
    CP_FIELD_SEMAPHORE_NEXT_WAITER,
    CP_FIELD_BAG_ADDED, /* less those that its own thread has taken */
    CP_FIELD_BAG_STOLEN,
    CP_FIELD_SIZE_LIMIT, /* negative if there is none */
    CP_FIELD_CACHE_OPTIONS,
    CP_FIELD_CACHE_DEADLINE, /* likewise */
    CP_FIELD_CACHE_SLIDING,

    CP_FIELD_LOCK_CONTENTIONS, /* a static */
    CP_FIELD_WORKERS,          /* a static */
    CP_FIELD_WORKERS_STATE,
    CP_FIELD_WORKER_COUNTS,
    CP_FIELD_WORKER_COUNT_BITS,
    CP_FIELD_COMPLETED_ITEMS,
    CP_FIELD_COUNTER_REST,   /* from threads that have ended */
    CP_FIELD_COUNTER_SHARES, /* the head of a ring, which counts nothing itself */
    CP_FIELD_SHARE_COUNT,
    CP_FIELD_SHARE_NEXT,

    /* One step nearer to a socket's descriptor, from whatever reads or writes through it. */
    CP_FIELD_TOWARDS_SOCKET,
    CP_FIELD_HOST,
    CP_FIELD_PORT,     /* or a struct that has it */
    CP_FIELD_SETTINGS, /* what has the host, or a step nearer to it */
    CP_FIELD_OWN_POOL, /* that a connection belongs to */
    CP_FIELD_POOL_LIMIT,
    CP_FIELD_POOL_SIZE,
    CP_FIELD_POOL_CONNECTING,
    CP_FIELD_CONNECTION,   /* that a body, a command or a reader uses */
    CP_FIELD_POOL_COUNTER, /* what has a pool's size, if the pool itself has not */
    CP_FIELD_WEB_REQUEST,  /* that a body answers */
    CP_FIELD_WEB_OPERATION,
    CP_FIELD_HAS_RESPONSE,
    CP_FIELD_COMMAND,
    CP_FIELD_COMMAND_TEXT,
    CP_FIELD_COMMAND_BATCH,

    CP_FIELD_REQUEST_STATUS,
    CP_FIELD_REQUEST_VERSION,
    CP_FIELD_REQUEST_METHOD,
    CP_FIELD_REQUEST_METHOD_TEXT,
    CP_FIELD_REQUEST_PATH_BASE,
    CP_FIELD_REQUEST_PATH,
    CP_FIELD_REQUEST_QUERY,
    CP_FIELD_REQUEST_ENDPOINT,
    CP_FIELD_ENDPOINT_NAME,
    CP_FIELD_REQUEST_HEADERS,
    CP_FIELD_KNOWN_HEADERS,
    CP_FIELD_OTHER_HEADERS,
    CP_FIELD_HEADER_VALUES,
    CP_FIELD_REQUEST_START,
    CP_FIELD_HEARTBEAT,
    CP_FIELD_HEARTBEAT_TIME,

    CP_FIELD_COUNT
};

/* What a frame of the method shows that its thread is doing. A method may have several roles. */
enum cp_method_role {
    CP_METHOD_THREADING, /* it may be a part of a wait */

    /* The calls that wait, from the first to the last of this group. */
    CP_METHOD_SLEEP,
    CP_METHOD_PULSE,
    CP_METHOD_HANDLE,
    CP_METHOD_HANDLES,
    CP_METHOD_SLIM_EVENT,
    CP_METHOD_SLIM_SEMAPHORE,
    CP_METHOD_RWLOCK,
    CP_METHOD_OLD_RWLOCK,
    CP_METHOD_SPIN_LOCK,
    CP_METHOD_LOCK,
    CP_METHOD_JOIN,
    CP_METHOD_TASK,
    CP_METHOD_TASKS,
    CP_METHOD_CALLBACK,
    CP_METHOD_MONITOR,

    CP_METHOD_ENDLESS, /* an overload that has no timeout */
    CP_METHOD_READS,   /* it asks for a read lock */
    CP_METHOD_UPGRADEABLE,
    CP_METHOD_ALL_HANDLES,

    CP_METHOD_SERVICE, /* the main loop of one of the library's own threads */
    CP_METHOD_POOL_WORKER,
    CP_METHOD_WORK_ITEM,
    CP_METHOD_ENGINE_IO, /* I/O that the engine may do itself */
    CP_METHOD_RUNS_TASK,
    CP_METHOD_RESUMES_ASYNC,
    CP_METHOD_RUNS_CONTINUATION, /* or a callback, in the context that was captured for it */
    CP_METHOD_AWAITER,
    CP_METHOD_RUNS_HOST,

    CP_METHOD_AWAITS_FINALIZERS,
    CP_METHOD_EXIT_HANDLERS,
    CP_METHOD_STOPS_HOST,
    CP_METHOD_PARALLEL,
    CP_METHOD_REGEX,
    CP_METHOD_HASH_TABLE,
    CP_METHOD_SPIN_WAIT,
    CP_METHOD_AWAITS_CHILD,
    CP_METHOD_RUNS_CALLBACKS,
    CP_METHOD_FAIL_FAST,
    CP_METHOD_STARTS_THREAD,
    CP_METHOD_RETHROWS_ASYNC, /* what an async void method let out */
    CP_METHOD_FIRES_TIMER,

    CP_METHOD_SERVES_REQUESTS,
    CP_METHOD_CLIENT, /* of HTTP or of a database */

    CP_METHOD_COUNT
};

/* Bits that the libraries which have these fields agree on. */
enum {
    /* In CP_FIELD_TASK_FLAGS; from Task.cs. */
    CP_TASK_STARTED = 0x10000,
    CP_TASK_DELEGATE_INVOKED = 0x20000,
    CP_TASK_FAULTED = 0x200000,
    CP_TASK_CANCELED = 0x400000,
    CP_TASK_WAITING_ON_CHILDREN = 0x800000,
    CP_TASK_RAN_TO_COMPLETION = 0x1000000,
    CP_TASK_WAITING_FOR_ACTIVATION = 0x2000000,

    /* In CP_FIELD_CONTINUATION_FLAGS, where it goes on after a call; from ContinuationFlags. */
    CP_CONTINUES_ON_POOL = 1,
    CP_CONTINUES_ON_CONTEXT = 2,
    CP_CONTINUES_ON_SCHEDULER = 4,

    /* In CP_FIELD_RWLOCK_STATE; from ReaderWriterLockSlim.cs. */
    CP_RWLOCK_READER_MASK = 0x0fffffff,
    CP_RWLOCK_WRITERS_WAIT = 0x60000000,

    /* Where 16-bit counts are in CP_FIELD_WORKER_COUNT_BITS; from
     * PortableThreadPool.ThreadCounts.cs. */
    CP_BUSY_WORKERS_SHIFT = 0,
    CP_ALL_WORKERS_SHIFT = 16,

    /* In CP_FIELD_THREAD_STATE; from ThreadState.cs. */
    CP_THREAD_BACKGROUND = 0x4,
    CP_THREAD_ABORT_REQUESTED = 0x80,

    /* In CP_FIELD_HANDLE_STATE; from SafeHandle.cs. */
    CP_HANDLE_CLOSED = 1,

    /* Values of CP_FIELD_WAITABLE_KIND; from WaitSubsystem.WaitableObject.Unix.cs. */
    CP_WAITABLE_SEMAPHORE = 2,
    CP_WAITABLE_MUTEX = 3,
};

/* Whether CP_FIELD_TIMER_DUE says never, in either library. */
static inline bool cp_timer_is_off(uint64_t due)
{
    return due == UINT32_MAX || due == INT64_MAX;
}

/* The assembly of CP_TYPE_SERVER and CP_TYPE_MULTIPLEXER. */
#define CP_SERVER_ASSEMBLY "Microsoft.AspNetCore.Server.Kestrel.Core"

/* A name among the enumerators of CP_FIELD_REQUEST_STATUS; from RequestProcessingStatus.cs. */
#define CP_REQUEST_STARTED "AppStarted"
