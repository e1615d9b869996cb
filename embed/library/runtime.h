/* The library's state, and the gate that keeps threads out of a Mono that is shutting down. */
#pragma once

#include <clrpeek/embed.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/vector.h"
#include "shared/mono_api.h"

enum cp_phase {
    CP_UNSTARTED,
    CP_RUNNING,
    CP_CLOSING,  /* no new scopes; Mono still runs */
    CP_CLEANING, /* in mono_jit_cleanup */
    CP_ENDED,
};

struct cp_embed {
    _Atomic(enum cp_phase) phase;
    atomic_uint visitors; /* calls that use Mono without a scope */
    bool debug;
    struct clrpeek_embed_options options;
    pthread_t main_thread;
    sigset_t suspend_signals;
    MonoClassField *thread_flags;
    bool is_boehm;
    bool keeps_threads; /* the collector signals a thread until it exits, even if it detaches */
};

extern struct cp_embed cp_embed;

/* For a short use of Mono without a scope. It is safe in a signal handler. False if Mono is gone;
 * else end the visit afterwards. */
CP_CHECKED bool cp_visit_begin(void);
void cp_visit_end(void);

int cp_fail_not_running(struct clrpeek_error *error);

/* Copies a caller's options record, of any release. False if it asks for what this one lacks. */
CP_CHECKED bool cp_copy_options(void *ours, size_t size, const void *theirs);

/* Gives a finding to the host, in debug mode. */
void cp_report(const char *finding);
