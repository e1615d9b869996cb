/* What a call into a client library waits for: a peer, or a connection from the library's pool. It
 * mirrors HttpConnectionPool.cs, Mono's ServicePointScheduler.cs, Npgsql's PoolingDataSource.cs and
 * SqlClient's SqlConnection.cs. */
#include <inttypes.h>

#include "analysis/report/calls.h"
#include "print/phrases.h"

enum {
    HOPS_MAX = 8,
    HOST_MAX = 255,
    SQL_MAX = 2000,
};

const struct clrpeek_descriptor *cp_calls_socket_of(struct cp_calls *calls, struct cp_datum object)
{
    for (unsigned i = 0;
         i < HOPS_MAX && object.shape && !cp_is_instance(object, CP_TYPE_OPEN_HANDLE); i++)
        object = cp_datum_follow(object, CP_FIELD_TOWARDS_SOCKET);
    uint64_t number;
    /* The number of a closed one may be another's by now. */
    if (!cp_is_instance(object, CP_TYPE_OPEN_HANDLE) ||
        !cp_datum_number(object, CP_FIELD_HANDLE, &number) ||
        (cp_datum_number_or_zero(object, CP_FIELD_HANDLE_STATE) & CP_HANDLE_CLOSED))
        return NULL;
    return cp_descriptor_numbered(calls->system, (int64_t)number);
}

static struct cp_datum settings_of(struct cp_datum object)
{
    for (unsigned i = 0;
         i < HOPS_MAX && object.shape && !cp_shape_field(object.shape, CP_FIELD_HOST); i++)
        object = cp_datum_follow(object, CP_FIELD_SETTINGS);
    return object;
}

static const char *peer_of(struct cp_calls *calls, struct cp_datum object)
{
    struct cp_datum settings = settings_of(object);
    const char *host = cp_datum_string(cp_datum_field(settings, CP_FIELD_HOST), HOST_MAX);
    struct cp_datum field = cp_datum_field(settings, CP_FIELD_PORT);
    uint64_t port =
        cp_datum_bits(cp_datum_shape(field) ? cp_datum_field(field, CP_FIELD_PORT) : field);
    if (!host || port)
        return host ? cp_arena_printf(calls->runtime->arena, "%s:%" PRIu64, host, port) : NULL;
    /* SQL Server's is such as "tcp:db,1433". */
    host += cp_starts_with(host, "tcp:") ? strlen("tcp:") : 0;
    const char *comma = strchr(host, ',');
    return comma ? cp_arena_printf(calls->runtime->arena, "%.*s:%s", (int)(comma - host), host,
                                   comma + 1)
                 : host;
}

static void set_socket(struct cp_calls *calls, struct clrpeek_blocker *blocker,
                       struct cp_datum user)
{
    const struct clrpeek_descriptor *socket = cp_calls_socket_of(calls, user);
    if (!socket)
        return;
    blocker->descriptor = socket;
    blocker->silent_ms = cp_min(socket->since_received_ms, socket->since_sent_ms);
    blocker->peer = blocker->peer ?: socket->peer;
}

/* What the libraries have in common. */
struct client {
    enum clrpeek_blocker_kind kind;
    const char *protocol, *operation;
    struct cp_datum pool, connection; /* either may be absent */
    struct cp_datum located;          /* leads to the settings */
    uint64_t limit;
    bool wants_connection;
};

static struct clrpeek_pool *pool_of(struct cp_calls *calls, const struct client *client,
                                    const char *peer)
{
    struct clrpeek_pool *pool =
        client->pool.shape ? cp_calls_pool(calls, client->pool.address) : NULL;
    if (pool) {
        pool->protocol = client->protocol;
        pool->peer = peer;
        pool->limit = client->limit;
    }
    return pool;
}

static void describe(struct cp_calls *calls, const struct client *client,
                     struct clrpeek_blocker *blocker)
{
    struct cp_arena *arena = calls->runtime->arena;
    blocker->peer = peer_of(calls, client->located);
    set_socket(calls, blocker, client->connection);
    const char *peer = blocker->peer ?: "an unknown host";
    struct clrpeek_pool *pool = pool_of(calls, client, blocker->peer);
    struct cp_datum counter = cp_datum_follow(client->pool, CP_FIELD_POOL_COUNTER);
    uint64_t open =
        cp_datum_number_or_zero(counter.shape ? counter : client->pool, CP_FIELD_POOL_SIZE) -
        cp_datum_number_or_zero(client->pool, CP_FIELD_POOL_CONNECTING);
    blocker->pool = pool;
    if (pool && client->wants_connection && client->limit && open >= client->limit) {
        blocker->kind = CLRPEEK_BLOCKER_CONNECTION_POOL;
        blocker->words =
            cp_arena_printf(arena, "a pooled %s connection to %s", client->protocol, peer);
        pool->waiter_count++;
        return;
    }
    blocker->kind = client->kind;
    blocker->words =
        client->wants_connection
            ? cp_arena_printf(arena, "a new %s connection to %s", client->protocol, peer)
            : cp_arena_printf(arena, "%s %s", client->operation, peer);
    if (!pool || !client->connection.shape ||
        cp_map_get(&calls->used_connections, client->connection.address))
        return;
    calls->lacks_memory |= !cp_map_put(&calls->used_connections, client->connection.address, pool);
    pool->user_count++;
    pool->longest_use_ms = cp_max(pool->longest_use_ms, blocker->silent_ms);
}

static struct client http_client(struct cp_datum pool, struct cp_datum connection, bool has_headers)
{
    return (struct client){
        .kind = has_headers ? CLRPEEK_BLOCKER_SOCKET : CLRPEEK_BLOCKER_HTTP,
        .protocol = "HTTP",
        .operation = has_headers ? "the body of an HTTP response from" : "an HTTP call to",
        .pool = pool,
        .connection = connection,
        .located = pool,
        .limit = cp_datum_number_or_zero(pool, CP_FIELD_POOL_LIMIT),
        .wants_connection = !connection.shape,
    };
}

/* An operation has no connection while it is in its ServicePoint's queue. */
static bool find_web_request(struct cp_calls *calls, const cp_holdings *holdings,
                             struct client *client)
{
    struct cp_datum request = cp_holdings_find(holdings, calls->runtime, CP_TYPE_WEB_REQUEST);
    if (!request.shape)
        request = cp_datum_follow(cp_holdings_find(holdings, calls->runtime, CP_TYPE_HTTP_BODY),
                                  CP_FIELD_WEB_REQUEST);
    /* What times a call has the request only as the target of a delegate that aborts it. */
    for (size_t i = 0; !request.shape && i < holdings->count; i++) {
        struct cp_datum target = cp_datum_follow(holdings->items[i], CP_FIELD_DELEGATE_TARGET);
        request = cp_is_instance(target, CP_TYPE_WEB_REQUEST) ? target : request;
    }
    struct cp_datum operation = cp_datum_follow(request, CP_FIELD_WEB_OPERATION);
    *client = http_client(cp_datum_follow(request, CP_FIELD_OWN_POOL),
                          cp_datum_follow(operation, CP_FIELD_CONNECTION),
                          cp_datum_number_or_zero(request, CP_FIELD_HAS_RESPONSE));
    return client->pool.shape && operation.shape;
}

/* The pool's own methods are in the chain until the response's headers have come. */
static bool find_http(struct cp_calls *calls, const cp_holdings *holdings, struct client *client)
{
    struct cp_datum pool = cp_holdings_find(holdings, calls->runtime, CP_TYPE_HTTP_POOL);
    struct cp_datum body = cp_holdings_find(holdings, calls->runtime, CP_TYPE_HTTP_BODY);
    struct cp_datum connection =
        cp_holdings_find(holdings, calls->runtime, CP_TYPE_HTTP_CONNECTION);
    connection = connection.shape ? connection : cp_datum_follow(body, CP_FIELD_CONNECTION);
    bool has_headers = !pool.shape;
    pool = pool.shape ? pool : cp_datum_follow(connection, CP_FIELD_OWN_POOL);
    *client = http_client(pool, connection, has_headers);
    return pool.shape;
}

static const char *text_of(struct cp_datum command)
{
    const char *text = cp_datum_string(cp_datum_field(command, CP_FIELD_COMMAND_TEXT), SQL_MAX);
    struct cp_items batch = cp_items_of(cp_datum_follow(command, CP_FIELD_COMMAND_BATCH));
    uint64_t first;
    if ((text && *text) || !cp_items_next(&batch, &first))
        return text;
    return cp_datum_string(
        cp_datum_field(cp_object_at(command.runtime, first), CP_FIELD_COMMAND_TEXT), SQL_MAX);
}

/* A connection that waits with no command listens for notifications. */
static bool find_postgres(struct cp_calls *calls, const cp_holdings *holdings,
                          struct client *client, struct cp_datum *command)
{
    struct cp_runtime *runtime = calls->runtime;
    struct cp_datum reader = cp_holdings_find(holdings, runtime, CP_TYPE_POSTGRES_READER);
    struct cp_datum connector = cp_holdings_find(holdings, runtime, CP_TYPE_POSTGRES_CONNECTOR);
    connector = connector.shape ? connector : cp_datum_follow(reader, CP_FIELD_CONNECTION);
    struct cp_datum pool = connector.shape
                               ? cp_datum_follow(connector, CP_FIELD_OWN_POOL)
                               : cp_holdings_find(holdings, runtime, CP_TYPE_POSTGRES_POOL);
    struct cp_datum held = cp_holdings_find(holdings, runtime, CP_TYPE_POSTGRES_COMMAND);
    struct cp_datum running = held.shape ? held : cp_datum_follow(connector, CP_FIELD_COMMAND);
    bool only_listens = connector.shape && !running.shape && !reader.shape &&
                        !cp_holdings_find(holdings, runtime, CP_TYPE_POSTGRES_POOL).shape;
    *client = (struct client){
        .kind = only_listens ? CLRPEEK_BLOCKER_SOCKET : CLRPEEK_BLOCKER_DATABASE,
        .protocol = "PostgreSQL",
        .operation = only_listens ? "a message from PostgreSQL at" : "a PostgreSQL command on",
        .pool = pool,
        .connection = connector,
        .located = connector.shape ? connector : pool,
        .limit = cp_datum_number_or_zero(pool, CP_FIELD_POOL_LIMIT),
        .wants_connection = !connector.shape,
    };
    *command = running;
    return client->located.shape;
}

static bool find_sql_server(struct cp_calls *calls, const cp_holdings *holdings,
                            struct client *client, struct cp_datum *command)
{
    *command = cp_holdings_find(holdings, calls->runtime, CP_TYPE_SQL_SERVER_COMMAND);
    struct cp_datum connection =
        command->shape ? cp_datum_follow(*command, CP_FIELD_CONNECTION)
                       : cp_holdings_find(holdings, calls->runtime, CP_TYPE_SQL_SERVER_CONNECTION);
    if (!connection.shape)
        return false;
    *client = (struct client){
        .kind = CLRPEEK_BLOCKER_DATABASE,
        .protocol = "SQL Server",
        .operation = "a SQL Server command on",
        .pool = cp_calls_sql_pool_of(calls, cp_datum_follow(connection, CP_FIELD_SETTINGS)),
        .connection = *command,
        .located = connection,
        .limit = cp_datum_number_or_zero(settings_of(connection), CP_FIELD_POOL_LIMIT),
        .wants_connection = !command->shape,
    };
    return true;
}

static bool find_socket(struct cp_calls *calls, const cp_holdings *holdings,
                        struct clrpeek_blocker *blocker)
{
    struct cp_datum socket = cp_holdings_find(holdings, calls->runtime, CP_TYPE_SOCKET_OPERATION);
    socket = socket.shape ? socket : cp_holdings_find(holdings, calls->runtime, CP_TYPE_SOCKET);
    if (!socket.shape)
        return false;
    set_socket(calls, blocker, socket);
    blocker->kind = CLRPEEK_BLOCKER_SOCKET;
    blocker->words = blocker->peer
                         ? cp_arena_printf(calls->runtime->arena, "a socket to %s", blocker->peer)
                         : "a socket";
    return true;
}

bool cp_calls_find_client(struct cp_calls *calls, const cp_holdings *holdings,
                          struct clrpeek_blocker *blocker)
{
    struct client client;
    struct cp_datum command = cp_object_at(calls->runtime, 0);
    if (!find_web_request(calls, holdings, &client) && !find_http(calls, holdings, &client) &&
        !find_postgres(calls, holdings, &client, &command) &&
        !find_sql_server(calls, holdings, &client, &command))
        return find_socket(calls, holdings, blocker);
    describe(calls, &client, blocker);
    blocker->text = calls->reads_strings && command.shape ? text_of(command) : NULL;
    return true;
}
