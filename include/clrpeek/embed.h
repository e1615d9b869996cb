/* libclrpeek-embed: calling Mono safely from threads that it did not create.
 *
 * The library binds to the Mono that the program has loaded: 6.8 or 6.12, SGen or Boehm. Any thread
 * may call any function, unless its comment says otherwise. An `int` result is CLRPEEK_OK, another
 * enum clrpeek_status, or one of the values below; `error` may be NULL. An options record starts
 * with its size, zero means default, and NULL means all defaults. See docs/embedding.md. */
#ifndef CLRPEEK_EMBED_H
#define CLRPEEK_EMBED_H

#include <clrpeek/common.h>
#include <clrpeek/stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Mono's own types, so that this header needs none of Mono's. */
struct _MonoAssembly;
struct _MonoDomain;
struct _MonoMethod;
struct _MonoObject;

#define CLRPEEK_EMBED_NOT_RUNNING 64     /* before clrpeek_embed_start, or after shutdown began */
#define CLRPEEK_EMBED_NO_SCOPE 65        /* the call needs a scope */
#define CLRPEEK_EMBED_FIBER 66           /* the caller is not on its thread's own stack */
#define CLRPEEK_EMBED_SIGNALS_BLOCKED 67 /* the collector could not stop this thread */
#define CLRPEEK_EMBED_UNBALANCED 68      /* scopes were not left innermost first, once each */
#define CLRPEEK_EMBED_RELEASED 69        /* the handle's last reference is gone */
#define CLRPEEK_EMBED_EXCEPTION 70       /* managed code threw */

/* ---- Starting and stopping ---- */

enum clrpeek_embed_flags {
    /* Checks the signal mask at every entry, and records where handles are made and released. */
    CLRPEEK_EMBED_DEBUG = 1 << 0,
};

struct clrpeek_embed_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_embed_flags */
    /* Gets each finding of debug mode, on any thread. By default they go to standard error. */
    void (*report)(void *context, const char *finding);
    void *context;
};

/* Call it once, after mono_jit_init and on the same thread. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_embed_start(const struct clrpeek_embed_options *options,
                                                    struct clrpeek_error *error);

/* Takes the place of mono_jit_cleanup, on the thread that started. Refuses new scopes from now on,
 * and waits for those that are open. CLRPEEK_LIMIT names a thread that stayed in its scope; Mono
 * then still runs, and the call may be repeated. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_embed_shutdown(uint32_t timeout_ms,
                                                       struct clrpeek_error *error);

/* ---- Scopes ---- */

/* Within a scope a thread may use all of Mono's API, and should not block. 0 is no scope. */
typedef uint64_t clrpeek_scope;

/* A NULL `domain` is the one that the thread is in, or else the root domain. */
CLRPEEK_API CLRPEEK_CHECKED int
clrpeek_scope_enter(struct _MonoDomain *domain, clrpeek_scope *scope, struct clrpeek_error *error);

/* Leaves the thread's innermost scope. Any other is refused, and nothing changes. */
CLRPEEK_API int clrpeek_scope_leave(clrpeek_scope scope, struct clrpeek_error *error);

/* Leaves the scope, and any that were left open inside it. Does nothing if it is not open. */
CLRPEEK_API void clrpeek_scope_cleanup(const clrpeek_scope *scope);

/* Declares a scope that is left when the variable's block ends. */
#define CLRPEEK_AUTO_SCOPE(name)                                                                   \
    __attribute__((cleanup(clrpeek_scope_cleanup))) clrpeek_scope name = 0

typedef int clrpeek_scope_function(void *context, struct clrpeek_error *error);

/* Calls `function` in a scope, and gives its result unless the scope itself fails. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_scope_run(struct _MonoDomain *domain,
                                                  clrpeek_scope_function *function, void *context,
                                                  struct clrpeek_error *error);

/* Has Mono forget this thread until its next scope. It is needed only before blocking signals or a
 * raw exit, and with Boehm before moving to a fiber. Call it outside all scopes. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_embed_detach(struct clrpeek_error *error);

/* ---- Handles ---- */

/* A counted reference to an object. 0 stands for null, and every function accepts it. */
typedef uint64_t clrpeek_handle;

enum clrpeek_handle_flags {
    CLRPEEK_HANDLE_STRONG = 0,
    CLRPEEK_HANDLE_WEAK = 1 << 0,   /* does not keep the object alive */
    CLRPEEK_HANDLE_PINNED = 1 << 1, /* the object does not move */
    CLRPEEK_HANDLE_LOCAL =
        1 << 2, /* the first reference is the innermost scope's, not the caller's */
};

/* These three need a scope. A copy of a weak handle whose object is gone is 0. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_handle_new(struct _MonoObject *object, uint32_t flags,
                                                   clrpeek_handle *handle,
                                                   struct clrpeek_error *error);
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_handle_copy(clrpeek_handle source, uint32_t flags,
                                                    clrpeek_handle *handle,
                                                    struct clrpeek_error *error);
/* For Mono's own API. Unless it is pinned, keep the pointer only in a local of this scope. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_handle_target(clrpeek_handle handle,
                                                      struct _MonoObject **object,
                                                      struct clrpeek_error *error);

/* These need no scope, do not attach the thread, and also work after shutdown. */
CLRPEEK_API int clrpeek_handle_ref(clrpeek_handle handle, struct clrpeek_error *error);
CLRPEEK_API int clrpeek_handle_unref(clrpeek_handle handle, struct clrpeek_error *error);

/* How many handles are alive. In debug mode it reports each, as shutdown does. */
CLRPEEK_API size_t clrpeek_handles_audit(void);

/* ---- Calls. Both need a scope. ---- */

/* Finds the one method that a description such as "Shop.Cart:Add(string,int)" fits, in `assembly`
 * or, if that is NULL, in all that are loaded. The method lasts as long as its assembly. */
CLRPEEK_API CLRPEEK_CHECKED int clrpeek_embed_find(struct _MonoAssembly *assembly,
                                                   const char *description,
                                                   struct _MonoMethod **method,
                                                   struct clrpeek_error *error);

enum clrpeek_embed_kind {
    CLRPEEK_EMBED_NULL = 0,    /* also the result of a void method */
    CLRPEEK_EMBED_INTEGER = 1, /* also bool, char and enums; a ulong or pointer gives its bits */
    CLRPEEK_EMBED_REAL = 2,
    CLRPEEK_EMBED_STRING = 3, /* UTF-8 */
    CLRPEEK_EMBED_OBJECT = 4, /* also a boxed struct */
};

/* Its size never changes. */
struct clrpeek_embed_value {
    uint32_t kind;    /* enum clrpeek_embed_kind */
    uint32_t padding; /* 0 */
    union {
        int64_t integer;
        double real;
        const char *string;
        clrpeek_handle object;
    } as;
};

struct clrpeek_embed_exception {
    clrpeek_handle object;
    const char *type, *message;
    const char *trace; /* what ToString gives: all of these, with inner exceptions */
};

/* Calls a method, virtually if it is virtual. `self` is 0 for a static method; and for a
 * constructor, whose result is the new object. Arguments are checked against the signature.
 * `result` and `exception` may be NULL. Their strings and handles are local to the scope. */
CLRPEEK_API CLRPEEK_CHECKED int
clrpeek_embed_invoke(struct _MonoMethod *method, clrpeek_handle self,
                     const struct clrpeek_embed_value *arguments, size_t argument_count,
                     struct clrpeek_embed_value *result,
                     const struct clrpeek_embed_exception **exception, struct clrpeek_error *error);

/* ---- The current thread's stack ---- */

/* Takes no lock, allocates nothing and needs no scope. Frames have no lines or parameter types. */
#define CLRPEEK_EMBED_WALK_SIGNAL_SAFE (UINT64_C(1) << 32)

struct clrpeek_embed_walk_options {
    size_t size;
    uint64_t flags;             /* enum clrpeek_stacks_flags, and CLRPEEK_EMBED_WALK_SIGNAL_SAFE */
    const void *signal_context; /* a handler's ucontext_t to start from; by default, the caller */
};

/* The frame lasts only for the call. Anything but 0 ends the walk, with CLRPEEK_CANCELLED. */
typedef int clrpeek_embed_visitor(void *context, const struct clrpeek_frame *frame);

/* Visits the frames, innermost first. A failure after some frames says why they are not all. */
CLRPEEK_API int clrpeek_embed_walk(const struct clrpeek_embed_walk_options *options,
                                   clrpeek_embed_visitor *visit, void *context,
                                   struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
