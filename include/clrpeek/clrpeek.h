/* libclrpeek: looks inside a running or crashed .NET program on Linux, from outside.
 *
 * Open a target, take a snapshot of it, and put questions to the snapshot.
 *
 * These rules hold for every declaration in its parts.
 *
 * Threads. A target and all that comes from it belong to one thread at a time. Separate targets
 * are independent. The library never prints, exits or installs a signal handler.
 *
 * Records. A record that the library hands out is its own, and is read-only. Later releases may
 * append fields, so never allocate one or take its size; lists are arrays of pointers. An unknown
 * string is NULL. Strings come from the target and may hold any bytes; escape them before showing
 * them.
 *
 * Options. An options struct starts with its own size, and zero in a field means the default.
 * NULL means all defaults.
 *
 * Errors. A call that can fail returns a status and, if `error` is not NULL, describes the failure
 * there. Local damage is not a failure: the answer holds what survived, and the warnings say what
 * is missing. Constants are append-only, so expect values that this header does not list. */
#ifndef CLRPEEK_H
#define CLRPEEK_H

#include <clrpeek/common.h>
#include <clrpeek/dump.h>
#include <clrpeek/exceptions.h>
#include <clrpeek/graph.h>
#include <clrpeek/heap.h>
#include <clrpeek/methods.h>
#include <clrpeek/profile.h>
#include <clrpeek/roots.h>
#include <clrpeek/stacks.h>
#include <clrpeek/target.h>
#include <clrpeek/tasks.h>
#include <clrpeek/threads.h>
#include <clrpeek/traces.h>
#include <clrpeek/values.h>
#include <clrpeek/verify_il.h>

#endif
