#include "target/system/callers.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/tcp.h>

#include "target/system/system.h"

/* From the kernel's tcp_states.h. The C library's copy comes with a shorter struct tcp_info. */
enum {
    ESTABLISHED = 1,
    CLOSE_WAIT = 8,
    LISTEN = 10,
};

struct listener {
    uint32_t inode;
    uint16_t port;
};

struct listening {
    CP_VECTOR(struct listener) all;
    uint64_t stamp;
};

static bool add_listener(void *context, const struct inet_diag_msg *socket,
                         CP_UNUSED struct cp_span info)
{
    struct listening *listening = context;
    listening->stamp += cp_hash_bytes(&socket->idiag_inode, sizeof(socket->idiag_inode));
    return cp_vector_push(&listening->all,
                          (struct listener){socket->idiag_inode, ntohs(socket->id.idiag_sport)});
}

static bool pick_own(struct cp_process *process, const struct listening *listening,
                     struct cp_listeners *listeners)
{
    CP_AUTO_CLOSE int folder = cp_proc_open(process->agent, "fd", O_RDONLY | O_DIRECTORY);
    cp_ids numbers = {0};
    bool is_read = folder >= 0 && cp_proc_list(folder, &numbers);
    listeners->ports.count = 0;
    for (size_t i = 0; is_read && i < numbers.count; i++) {
        static const char prefix[] = "socket:[";
        char name[sizeof("socket:[18446744073709551615]")];
        if (!cp_proc_read_descriptor(folder, numbers.items[i], name, sizeof(name)) ||
            strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        uint64_t inode = strtoull(name + strlen(prefix), NULL, 10);
        CP_FOR_EACH(listener, &listening->all) {
            if (listener->inode == inode)
                is_read &= cp_vector_push(&listeners->ports, listener->port);
        }
    }
    cp_vector_deinit(&numbers);
    listeners->stamp = is_read ? listening->stamp : 0;
    return is_read;
}

/* The descriptors are listed only when some socket has begun or ceased to listen. */
static bool find_ports(struct cp_process *process, struct cp_listeners *listeners)
{
    struct listening listening = {.stamp = 1};
    bool is_read =
        cp_sockets_visit(process->agent, 1U << LISTEN, add_listener, &listening) &&
        (listening.stamp == listeners->stamp || pick_own(process, &listening, listeners));
    cp_vector_deinit(&listening.all);
    return is_read;
}

struct search {
    const struct cp_listeners *listeners;
    uint64_t silent_ms;
    struct cp_callers *callers;
};

static bool is_accepted(const struct cp_listeners *listeners, const struct inet_diag_msg *socket)
{
    CP_FOR_EACH(port, &listeners->ports) {
        if (*port == ntohs(socket->id.idiag_sport))
            return socket->idiag_inode;
    }
    return false;
}

/* The times count back from now. In a tie, an acknowledgement that came later, or is yet to come,
 * is that of a response. */
static bool weigh_connection(void *context, const struct inet_diag_msg *socket,
                             struct cp_span bytes)
{
    const struct search *search = context;
    struct tcp_info info = {0};
    if (bytes.size)
        memcpy(&info, bytes.data, cp_min(bytes.size, sizeof(info)));
    uint64_t silent_ms = info.tcpi_last_data_recv;
    if (!is_accepted(search->listeners, socket) || !info.tcpi_data_segs_in ||
        silent_ms < search->silent_ms)
        return true;
    struct cp_callers *callers = search->callers;
    if (!info.tcpi_data_segs_out || info.tcpi_last_data_sent > silent_ms)
        callers->unanswered_ms = cp_min(callers->unanswered_ms, silent_ms);
    else if (info.tcpi_last_data_sent == silent_ms && info.tcpi_last_ack_recv >= silent_ms &&
             !info.tcpi_unacked)
        callers->unclear_ms = cp_min(callers->unclear_ms, silent_ms);
    return true;
}

bool cp_callers_find(struct cp_process *process, struct cp_listeners *listeners, uint64_t silent_ms,
                     struct cp_callers *callers)
{
    *callers = (struct cp_callers){UINT64_MAX, UINT64_MAX};
    struct search search = {listeners, silent_ms, callers};
    return find_ports(process, listeners) &&
           (!listeners->ports.count ||
            cp_sockets_visit(process->agent, 1U << ESTABLISHED | 1U << CLOSE_WAIT, weigh_connection,
                             &search));
}
