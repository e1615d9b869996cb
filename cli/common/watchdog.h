/* Ending a command that is stuck on its target.
 *
 * A page or file of a live process may never come: its NFS or FUSE server has stalled, or it is
 * under userfaultfd and the thread that would supply it is one that we have stopped. No signal
 * interrupts such a read, and only our exit ends it. So a thread looks at our others through
 * /proc/self/task, and ends the command when one has sat in a read for too long. Our exit lets the
 * target go on. */
#pragma once

/* A second call does nothing, except in a child that was forked since. Functions given to
 * at_quick_exit() run before the message. */
void watchdog_start(void);

/* From now on the target may be stopped while we wait, so there is less patience. */
void watchdog_hurry(void);
