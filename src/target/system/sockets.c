/* A process's TCP sockets, as sock_diag(7) lists them: their ends, their states, and how long ago
 * each last carried data. That needs no access to the sockets themselves, but the question must be
 * put from the process's network namespace. A thread of our own enters that, and ends there. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "target/system/system.h"

enum {
    REPLY_SIZE = 32 * 1024,
    PORT_COUNT = 1 << 16,
};

static const char *const STATE_NAMES[] = {
    [TCP_ESTABLISHED] = "established", [TCP_SYN_SENT] = "syn-sent",
    [TCP_SYN_RECV] = "syn-received",   [TCP_FIN_WAIT1] = "fin-wait-1",
    [TCP_FIN_WAIT2] = "fin-wait-2",    [TCP_CLOSE] = "closed",
    [TCP_CLOSE_WAIT] = "close-wait",   [TCP_LAST_ACK] = "last-ack",
    [TCP_LISTEN] = "listening",        [TCP_CLOSING] = "closing",
};

struct connection {
    struct clrpeek_descriptor *descriptor;
    uint16_t local_port;
    bool spoke_last;
};

struct listing {
    const struct cp_map *sockets;
    struct cp_arena *arena;
    uint64_t instant_ns;
    uint8_t listened[PORT_COUNT / 8]; /* a bit for each port */
    CP_VECTOR(struct connection) connections;
};

struct entry {
    int name_space, fd, failure;
};

static void *open_within(void *context)
{
    struct entry *entry = context;
    if (entry->name_space < 0 || setns(entry->name_space, CLONE_NEWNET) == 0)
        entry->fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    entry->failure = errno;
    return NULL;
}

/* -1, with errno set, on failure. */
static int open_channel(int32_t pid)
{
    CP_AUTO_CLOSE int name_space = cp_proc_open(pid, "ns/net", O_RDONLY);
    struct stat theirs, ours;
    if (name_space < 0 || fstat(name_space, &theirs) || stat("/proc/thread-self/ns/net", &ours))
        return -1;
    struct entry entry = {theirs.st_ino == ours.st_ino ? -1 : name_space, .fd = -1};
    pthread_t thread;
    if (entry.name_space < 0)
        open_within(&entry);
    else if (!(entry.failure = cp_thread_start(&thread, open_within, &entry)))
        pthread_join(thread, NULL);
    errno = entry.failure;
    return entry.fd;
}

static const char *name_end(struct cp_arena *arena, unsigned family, const uint32_t *address,
                            uint16_t port)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr wide;
    memcpy(&wide, address, sizeof(wide));
    if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&wide))
        return cp_arena_printf(arena, "[%s]:%u", inet_ntop(AF_INET6, &wide, text, sizeof(text)),
                               ntohs(port));
    const uint32_t *narrow = family == AF_INET6 ? &address[3] : address;
    return cp_arena_printf(arena, "%s:%u", inet_ntop(AF_INET, narrow, text, sizeof(text)),
                           ntohs(port));
}

static struct cp_span info_of(const struct nlmsghdr *header)
{
    struct cp_span info = {0};
    size_t start = NLMSG_SPACE(sizeof(struct inet_diag_msg));
    int left = (int)header->nlmsg_len - (int)start;
    for (const struct rtattr *each = (const void *)((const char *)header + start);
         RTA_OK(each, left); each = RTA_NEXT(each, left)) {
        if (each->rta_type == INET_DIAG_INFO)
            info = (struct cp_span){RTA_DATA(each), RTA_PAYLOAD(each)};
    }
    return info;
}

static bool add_socket(void *context, const struct inet_diag_msg *socket, struct cp_span bytes)
{
    struct listing *listing = context;
    struct clrpeek_descriptor *descriptor = cp_map_get(listing->sockets, socket->idiag_inode);
    if (!descriptor || socket->idiag_state >= CP_COUNT_OF(STATE_NAMES))
        return true;
    const struct inet_diag_sockid *ends = &socket->id;
    uint16_t port = ntohs(ends->idiag_sport);
    descriptor->kind = CLRPEEK_DESCRIPTOR_TCP;
    descriptor->state = STATE_NAMES[socket->idiag_state];
    descriptor->local =
        name_end(listing->arena, socket->idiag_family, ends->idiag_src, ends->idiag_sport);
    if (socket->idiag_state == TCP_LISTEN) {
        listing->listened[port / 8] |= 1 << port % 8;
        return true;
    }
    descriptor->peer =
        name_end(listing->arena, socket->idiag_family, ends->idiag_dst, ends->idiag_dport);
    if (socket->idiag_state == TCP_CLOSE_WAIT)
        descriptor->flags |= CLRPEEK_DESCRIPTOR_HALF_CLOSED;

    /* Until it is connected, its times count from some moment of the kernel's own. */
    bool is_opening = socket->idiag_state == TCP_SYN_SENT || socket->idiag_state == TCP_CLOSE;
    struct tcp_info info = {0};
    if (!is_opening && bytes.size)
        memcpy(&info, bytes.data, cp_min(bytes.size, sizeof(info)));
    uint64_t late_ms = (cp_now() - listing->instant_ns) / CP_MILLISECOND;
    descriptor->since_received_ms = cp_max(info.tcpi_last_data_recv, late_ms) - late_ms;
    descriptor->since_sent_ms = cp_max(info.tcpi_last_data_sent, late_ms) - late_ms;
    /* The timeout for delayed acknowledgements is 0 until some data arrives. */
    bool spoke_last = is_opening || info.tcpi_last_data_sent < info.tcpi_last_data_recv ||
                      (info.tcpi_last_data_sent == info.tcpi_last_data_recv && !info.tcpi_ato);
    return cp_vector_push(&listing->connections, (struct connection){descriptor, port, spoke_last});
}

/* False, with errno set, on failure. */
static bool list_family(int channel, uint8_t family, uint32_t states, cp_socket_visitor *visit,
                        void *context)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), .idiag_states = states},
    };
    if (send(channel, &request, sizeof(request), 0) < 0)
        return false;
    _Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
    for (ssize_t left; (left = TEMP_FAILURE_RETRY(recv(channel, reply, sizeof(reply), 0))) > 0;) {
        for (const struct nlmsghdr *header = (const void *)reply; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            /* Each of these two begins with the outcome. */
            if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
                return !(errno = -*(const int *)NLMSG_DATA(header));
            if (!visit(context, NLMSG_DATA(header), info_of(header)))
                return false;
        }
    }
    return false;
}

bool cp_sockets_visit(int32_t pid, uint32_t states, cp_socket_visitor *visit, void *context)
{
    CP_AUTO_CLOSE int channel = open_channel(pid);
    return channel >= 0 && list_family(channel, AF_INET, states, visit, context) &&
           list_family(channel, AF_INET6, states, visit, context);
}

void cp_sockets_describe(int32_t pid, const struct cp_map *sockets, uint64_t instant_ns,
                         struct cp_arena *arena, struct cp_notes *notes)
{
    struct listing listing = {sockets, arena, .instant_ns = instant_ns};
    if (!cp_sockets_visit(pid, ~(1U << TCP_TIME_WAIT), add_socket, &listing))
        cp_note_warning(notes, CP_REMARK, "the peers and ages of sockets are unknown: %s",
                        errno == EPERM ? "entering the process's network takes CAP_SYS_ADMIN"
                                       : strerror(errno));
    CP_FOR_EACH(each, &listing.connections) {
        if (listing.listened[each->local_port / 8] >> each->local_port % 8 & 1)
            each->descriptor->flags |= CLRPEEK_DESCRIPTOR_ACCEPTED;
        else if (each->spoke_last)
            each->descriptor->flags |= CLRPEEK_DESCRIPTOR_UNANSWERED;
    }
    cp_vector_deinit(&listing.connections);
}
