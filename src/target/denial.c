#include "target/denial.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "target/procfs.h"

#define GRANT                                                                                      \
    "CAP_SYS_PTRACE (use sudo; in Docker, --cap-add=SYS_PTRACE; in Kubernetes, add SYS_PTRACE to " \
    "securityContext.capabilities)"

#define deny(error, pid, format, ...)                                                              \
    cp_fail(error, CLRPEEK_PERMISSION, "cannot inspect process %d: " format, pid, ##__VA_ARGS__)

enum yama_scope {
    YAMA_OFF,
    YAMA_DESCENDANTS,
    YAMA_ADMINISTRATORS,
    YAMA_NOBODY,
};

static int yama_scope(void)
{
    CP_AUTO_CLOSE int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char digit;
    return fd >= 0 && read(fd, &digit, 1) == 1 ? digit - '0' : YAMA_OFF;
}

/* The kernel itself lets an empty read pass, and answers ESRCH for a thread that cannot exist. */
static bool seccomp_interferes(void)
{
    return process_vm_readv(0, NULL, 0, NULL, 0, 0) != 0 ||
           (ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH);
}

/* The first of the ids that is not `ours`, else `ours`. */
static uint32_t other_id(const uint32_t ids[3], uint32_t ours)
{
    for (size_t i = 0; i < 3; i++) {
        if (ids[i] != ours)
            return ids[i];
    }
    return ours;
}

/* Root owns the /proc files of a process that is not dumpable. */
static bool is_undumpable(int32_t tid, const struct cp_proc_status *target)
{
    CP_AUTO_CLOSE int fd = cp_proc_open(tid, "status", O_PATH);
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && info.st_uid != target->uids[1];
}

/* Follows the order of the kernel's own checks. */
static cp_status explain_unprivileged(int32_t pid, int32_t tid, const struct cp_proc_status *target,
                                      const struct cp_proc_status *self,
                                      struct clrpeek_error *error)
{
    uint32_t user = other_id(target->uids, getuid()), group = other_id(target->gids, getgid());
    if (user != getuid())
        return deny(error, pid, "it belongs to another user (uid %u); run as that user, or with %s",
                    user, GRANT);
    if (group != getgid())
        return deny(error, pid, "it runs in another group (gid %u); run in that group, or with %s",
                    group, GRANT);
    if (is_undumpable(tid, target))
        return deny(error, pid,
                    "it is not dumpable, as after a change of user or PR_SET_DUMPABLE; run with %s",
                    GRANT);
    if (target->permitted_capabilities & ~self->permitted_capabilities)
        return deny(error, pid, "it holds capabilities that we lack; run with %s", GRANT);
    int scope = yama_scope();
    if (scope != YAMA_OFF)
        return deny(error, pid, "kernel.yama.ptrace_scope is %d; set it to 0, or run with %s",
                    scope, GRANT);
    return deny(error, pid,
                "it is not dumpable, or a security module such as AppArmor forbids it; run with %s",
                GRANT);
}

static cp_status explain_tracer(int32_t pid, int32_t tracer_tid, struct clrpeek_error *error)
{
    struct cp_proc_status status;
    int32_t tracer = cp_proc_read_status(tracer_tid, &status) ? status.pid : tracer_tid;
    CP_AUTO_FREE char *name = cp_proc_read(tracer, "comm", NULL);
    if (name && strcmp(name, "createdump\n") == 0)
        return deny(error, pid,
                    "createdump, process %d, is writing its dump; wait, and inspect that", tracer);
    return deny(error, pid, "it is already traced by process %d; detach that debugger first",
                tracer);
}

cp_status cp_explain_denial(int32_t pid, int32_t tid, struct clrpeek_error *error)
{
    struct cp_proc_status target, self;
    if (!cp_proc_read_status(tid, &target) || !cp_proc_read_status(gettid(), &self))
        return cp_fail_errno(error, "cannot inspect process %d", pid);
    if (self.filtered && seccomp_interferes())
        return deny(error, pid,
                    "a seccomp filter forbids ptrace or process_vm_readv; allow both in the "
                    "container's profile (in Docker, --cap-add=SYS_PTRACE does)");
    if (yama_scope() == YAMA_NOBODY)
        return deny(error, pid,
                    "kernel.yama.ptrace_scope is 3, which forbids all tracing until the machine "
                    "restarts; inspect a core instead");
    if (target.tracer)
        return explain_tracer(pid, target.tracer, error);
    if (!(self.effective_capabilities >> CAP_SYS_PTRACE & 1))
        return explain_unprivileged(pid, tid, &target, &self, error);
    return deny(error, pid,
                "it is outside our user namespace, traced from outside our container, or guarded "
                "by a security module such as AppArmor or SELinux; run as root on the host");
}
