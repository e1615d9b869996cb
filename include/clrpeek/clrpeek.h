/* libclrpeek: looks inside a running or crashed .NET program on Linux, from outside.
 *
 * Open a target, take a snapshot of it, and put questions to the snapshot.
 *
 * These rules hold for every declaration in its parts.
 *
 * Ownership. The caller closes a target, an assembly, a symbolicator and an output, and frees
 * whatever has a `_free` function. All else belongs to what it came from: an answer lasts as long
 * as its snapshot or assembly, unless clrpeek_answer_free() ends it sooner. The library keeps no
 * pointer of the caller's after a call, other than callbacks and their contexts. A pointer argument
 * may be NULL only where that is said.
 *
 * Threads. A target and all that comes from it belong to one thread at a time. Separate targets
 * are independent. The library starts threads of its own, but calls back on the caller's. It never
 * prints, exits or installs a signal handler.
 *
 * Records. A record that the library hands out is read-only. Later releases may append fields, so
 * never allocate one or take its size; lists of records are arrays of pointers. `x_count` is the
 * length of a list, and `x_total` includes what was left off it. A yes or no is a uint32_t that
 * holds 1 or 0. An unknown string is NULL. Strings come from the target and may hold any bytes;
 * escape them before showing them.
 *
 * Options. Zero an options struct and set `size` to its size. Zero in a field means the default,
 * and NULL for the struct means all defaults. A flag or field that is newer than the library is
 * refused with CLRPEEK_INVALID, unless it is zero.
 *
 * Errors. A call that can fail returns a status. On failure it leaves its result unset and, if
 * `error` is not NULL, describes the failure there. Local damage is not a failure: the answer holds
 * what survived, and clrpeek_answer_describe() says what is missing.
 *
 * Releases. Functions, fields and constants are only ever added, so a program that was built
 * against one release runs on the later ones. Expect kinds, flags and statuses that this header
 * does not list. */
#ifndef CLRPEEK_H
#define CLRPEEK_H

#include <clrpeek/answers.h>
#include <clrpeek/common.h>
#include <clrpeek/diff.h>
#include <clrpeek/dump.h>
#include <clrpeek/exceptions.h>
#include <clrpeek/files.h>
#include <clrpeek/graph.h>
#include <clrpeek/heap.h>
#include <clrpeek/methods.h>
#include <clrpeek/objects.h>
#include <clrpeek/output.h>
#include <clrpeek/profile.h>
#include <clrpeek/report.h>
#include <clrpeek/requests.h>
#include <clrpeek/roots.h>
#include <clrpeek/stacks.h>
#include <clrpeek/stats.h>
#include <clrpeek/system.h>
#include <clrpeek/target.h>
#include <clrpeek/tasks.h>
#include <clrpeek/threads.h>
#include <clrpeek/traces.h>
#include <clrpeek/values.h>
#include <clrpeek/verify_il.h>
#include <clrpeek/vitals.h>
#include <clrpeek/watch.h>

#endif
