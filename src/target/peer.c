#include "target/peer.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "target/procfs.h"

#define TRACER_NAME "clrpeek-tracer"

enum {
    PATIENCE_S = 60,
    NAP = 10 * CP_MILLISECOND,
};

void cp_peer_announce(void)
{
    prctl(PR_SET_NAME, TRACER_NAME);
}

static bool find_peer(int32_t tid, struct cp_proc_status *peer)
{
    struct cp_proc_status held;
    if (!cp_proc_read_status(tid, &held) || !held.tracer)
        return false;
    CP_AUTO_FREE char *name = cp_proc_read(held.tracer, "comm", NULL);
    return name && strcmp(name, TRACER_NAME "\n") == 0 && cp_proc_read_status(held.tracer, peer);
}

bool cp_peer_holds(int32_t tid)
{
    struct cp_proc_status peer;
    return find_peer(tid, &peer);
}

cp_status cp_peer_await(const struct cp_watch *watch, int32_t pid, int32_t tid, uint64_t began_ns,
                        struct clrpeek_error *error)
{
    for (struct cp_proc_status peer; find_peer(tid, &peer); cp_nap(NAP)) {
        if (peer.state == 'T')
            return cp_fail(error, CLRPEEK_PERMISSION,
                           "cannot inspect process %d: it is held by another clrpeek, process %d, "
                           "which is suspended; continue or end that one",
                           pid, peer.pid);
        if (cp_now() - began_ns > PATIENCE_S * (uint64_t)CP_SECOND)
            return cp_fail(error, CLRPEEK_PERMISSION,
                           "cannot inspect process %d: another clrpeek, process %d, has held it "
                           "for %d s; let that one finish, or end it",
                           pid, peer.pid, PATIENCE_S);
        cp_status status = cp_watch_report(watch, "waiting for another clrpeek", 0, 0, error);
        if (status)
            return status;
    }
    return CLRPEEK_OK;
}
