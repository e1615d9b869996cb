/* Which class library a target has. The engine does not settle that: the table is chosen by the
 * name and version of the assembly that the target loaded first, which defines System.Object. */
#pragma once

#include "classlib/classlib.h"
#include "runtime/backend.h"

/* Never NULL. If that assembly cannot be read or has no table, there are no rows, and a gap. */
const struct cp_classlib *cp_classlib_of(struct cp_runtime *runtime);

/* For an answer about waits or tasks: notes a gap that names each type and method that they are
 * known by and that the library lacks. It reads only metadata, so the target may have resumed. */
void cp_class_library_check(struct cp_runtime *runtime);

/* For caches that go on to another snapshot: has the library chosen anew if that went wrong. */
void cp_class_library_keep_if_sound(struct cp_runtime *runtime);
