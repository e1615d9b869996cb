/* The file has flat lists of numbers: five for each node, then three for each edge, in the order of
 * the nodes. Its first node is the root, which leads to one node for each kind of root, and those
 * to the objects. */
#include "analysis/graph/heapsnapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "analysis/graph/pages.h"
#include "analysis/graph/search.h"
#include "base/text.h"

static const char META[] =
    "{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
    "\"bigint\",\"object shape\"],\"string\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[],\"trace_node_fields\":[],\"sample_fields\":[],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]}";

static const char *const ROOT_GROUPS[] = {
    [CLRPEEK_ROOT_STACK] = "(Stack roots)",
    [CLRPEEK_ROOT_STATIC] = "(Statics)",
    [CLRPEEK_ROOT_THREAD_STATIC] = "(Thread statics)",
    [CLRPEEK_ROOT_HANDLE] = "(Handles)",
    [CLRPEEK_ROOT_FINALIZER] = "(Finalizer queue)",
    [CLRPEEK_ROOT_RUNTIME] = "(Runtime roots)",
};

enum {
    /* Indexes into the lists of META. */
    NODE_OBJECT = 3,
    NODE_SYNTHETIC = 9,
    EDGE_ELEMENT = 1,
    EDGE_PROPERTY = 2,
    EDGE_INTERNAL = 3,
    NODE_FIELDS = 5,

    GROUP_COUNT = CP_COUNT_OF(ROOT_GROUPS),
    FIRST_OBJECT = 1 + GROUP_COUNT,
    MAX_DIGITS = 20,
};

struct writer {
    const struct cp_graph *graph;
    struct cp_meter meter;
    FILE *file;
    bool list_is_empty, out_of_memory;

    const uint64_t *live;
    uint32_t *indexes; /* by live object: its place among the file's nodes */

    CP_VECTOR(const char *) strings;
    struct cp_map strings_by_hash; /* each holds an index, plus 1 */
    struct cp_map strings_by_slot; /* by type and slot; slot 0 stands for the type's name */
    struct cp_arena arena;
};

/* printf would take most of the time. */
static void write_record(struct writer *writer, const uint64_t *numbers, size_t count)
{
    char text[NODE_FIELDS * (MAX_DIGITS + 1) + 1], *end = text + sizeof(text), *start = end;
    *--start = '\n';
    while (count--) {
        uint64_t number = numbers[count];
        do
            *--start = (char)('0' + number % 10);
        while (number /= 10);
        *--start = ',';
    }
    start += writer->list_is_empty;
    writer->list_is_empty = false;
    fwrite_unlocked(start, 1, (size_t)(end - start), writer->file);
}

static void remember(struct writer *writer, struct cp_map *map, uint64_t key, size_t index)
{
    writer->out_of_memory |= !cp_map_put(map, key, (void *)(index + 1));
}

static size_t intern(struct writer *writer, const char *text)
{
    uint64_t key = cp_hash_bytes(text, strlen(text));
    for (size_t count; (count = (size_t)cp_map_get(&writer->strings_by_hash, key)); key++) {
        if (strcmp(writer->strings.items[count - 1], text) == 0)
            return count - 1;
    }
    const char *copy = cp_arena_strdup(&writer->arena, text);
    if (!copy || !cp_vector_push(&writer->strings, copy)) {
        writer->out_of_memory = true;
        return 0;
    }
    remember(writer, &writer->strings_by_hash, key, writer->strings.count - 1);
    return writer->strings.count - 1;
}

static size_t intern_field(struct writer *writer, uint32_t node, uint32_t edge)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    bool named = cp_graph_append_field(&text, writer->graph, node, edge) && text.length;
    return intern(writer, named ? text.data : "(unknown field)");
}

/* The name of a field or, if `slot` is 0, of the object's type. */
static size_t intern_slot(struct writer *writer, uint32_t node, uint32_t slot, uint32_t edge)
{
    uint64_t key = (uint64_t)cp_graph_type(writer->graph, node) << 32 | slot;
    size_t count = (size_t)cp_map_get(&writer->strings_by_slot, key);
    if (count)
        return count - 1;
    size_t index = slot ? intern_field(writer, node, edge)
                        : intern(writer, cp_graph_type_name(writer->graph, node));
    remember(writer, &writer->strings_by_slot, key, index);
    return index;
}

static uint32_t count_edges(const struct cp_graph *graph, uint32_t node)
{
    uint32_t count = 0;
    for (uint32_t edge = graph->links.first_edge[node]; edge < graph->links.first_edge[node + 1];
         edge++)
        count += graph->links.targets[edge] != graph->object_count;
    return count;
}

/* Ids are odd, as those of V8's own objects are. */
static void write_node(struct writer *writer, uint64_t index, uint64_t name, uint64_t size,
                       uint64_t edge_count)
{
    uint64_t type = index < FIRST_OBJECT ? NODE_SYNTHETIC : NODE_OBJECT;
    write_record(writer, (uint64_t[]){type, name, 2 * index + 1, size, edge_count}, NODE_FIELDS);
}

static void write_edge(struct writer *writer, uint64_t type, uint64_t name, uint64_t index)
{
    const uint64_t fields[] = {type, name, index * NODE_FIELDS};
    write_record(writer, fields, CP_COUNT_OF(fields));
}

static void write_object(struct writer *writer, uint32_t node)
{
    write_node(writer, writer->indexes[node], intern_slot(writer, node, 0, 0),
               cp_graph_size(writer->graph, node), count_edges(writer->graph, node));
}

static void write_references(struct writer *writer, uint32_t node)
{
    const struct cp_graph *graph = writer->graph;
    const struct cp_heap_type *type = graph->heap->types.items[cp_graph_type(graph, node)];
    for (uint32_t edge = graph->links.first_edge[node]; edge < graph->links.first_edge[node + 1];
         edge++) {
        if (graph->links.targets[edge] == graph->object_count)
            continue;
        uint32_t slot = cp_graph_slot(graph, edge),
                 to = writer->indexes[graph->links.targets[edge]];
        uint64_t offset = (uint64_t)slot * CP_POINTER_SIZE;
        if (slot == CP_SLOT_OF_DEPENDENT)
            write_edge(writer, EDGE_INTERNAL, intern(writer, "dependent handle"), to);
        else if (slot == CP_SLOT_OF_LOADER)
            write_edge(writer, EDGE_INTERNAL, intern(writer, "collectible type"), to);
        else if (cp_map_get(&graph->static_names, edge))
            write_edge(writer, EDGE_PROPERTY, intern_field(writer, node, edge), to);
        else if (type->element_size)
            write_edge(writer, EDGE_ELEMENT, (offset - type->elements_offset) / type->element_size,
                       to);
        else
            write_edge(writer, EDGE_PROPERTY, intern_slot(writer, node, slot, edge), to);
    }
}

static cp_status check(struct writer *writer)
{
    if (ferror(writer->file))
        return cp_fail_errno(writer->meter.error, "cannot write the heap snapshot");
    return writer->out_of_memory ? cp_fail_no_memory(writer->meter.error) : CLRPEEK_OK;
}

static cp_status for_each_object(struct writer *writer, void (*write)(struct writer *, uint32_t))
{
    uint32_t count = writer->graph->object_count;
    cp_status status = CLRPEEK_OK;
    for (uint32_t node = 0; !status && node < count; node++) {
        if (cp_bitmap_has(writer->live, node))
            write(writer, node);
        if (node % CP_POLL_INTERVAL == 0 && !(status = check(writer)))
            status = cp_meter_poll(&writer->meter, node, count);
    }
    return status;
}

static cp_status write_nodes(struct writer *writer)
{
    fputs("\"nodes\":[", writer->file);
    writer->list_is_empty = true;
    write_node(writer, 0, intern(writer, ""), 0, GROUP_COUNT);
    for (uint32_t kind = 0; kind < GROUP_COUNT; kind++) {
        uint64_t count = 0;
        CP_FOR_EACH(root, &writer->graph->roots)
            count += root->record.kind == kind;
        write_node(writer, 1 + kind, intern(writer, ROOT_GROUPS[kind]), 0, count);
    }
    return for_each_object(writer, write_object);
}

static const char *label_of(const struct clrpeek_root *root)
{
    if (root->name)
        return root->name;
    if (root->frame && root->frame->method)
        return root->frame->method;
    return root->handle_kind ? root->handle_kind : "root";
}

static cp_status write_edges(struct writer *writer)
{
    fputs("],\n\"edges\":[", writer->file);
    writer->list_is_empty = true;
    for (uint32_t kind = 0; kind < GROUP_COUNT; kind++)
        write_edge(writer, EDGE_ELEMENT, 1 + kind, 1 + kind);
    for (uint32_t kind = 0; kind < GROUP_COUNT; kind++) {
        CP_FOR_EACH(root, &writer->graph->roots) {
            if (root->record.kind == kind)
                write_edge(writer, EDGE_INTERNAL, intern(writer, label_of(&root->record)),
                           writer->indexes[root->node]);
        }
    }
    return for_each_object(writer, write_references);
}

static void write_strings(struct writer *writer)
{
    fputs("],\n\"trace_function_infos\":[],\"trace_tree\":[],\"samples\":[],\"locations\":[],\n"
          "\"strings\":[",
          writer->file);
    for (size_t i = 0; i < writer->strings.count; i++) {
        json_t *value = json_string(writer->strings.items[i]);
        fputs(i ? ",\n" : "", writer->file);
        if (value)
            json_dumpf(value, writer->file, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        else
            fputs("\"(a name that is not UTF-8)\"", writer->file);
        json_decref(value);
    }
    fputs("]}\n", writer->file);
}

static cp_status write_file(struct writer *writer)
{
    const struct cp_graph *graph = writer->graph;
    uint64_t node_count = FIRST_OBJECT, edge_count = GROUP_COUNT + graph->roots.count;
    for (uint32_t node = 0; node < graph->object_count; node++) {
        if (cp_bitmap_has(writer->live, node)) {
            writer->indexes[node] = (uint32_t)node_count++;
            edge_count += count_edges(graph, node);
        }
    }
    fprintf(writer->file,
            "{\"snapshot\":{\"meta\":%s,\"node_count\":%" PRIu64 ",\"edge_count\":%" PRIu64
            ",\"trace_function_count\":0},\n",
            META, node_count, edge_count);

    cp_status status = write_nodes(writer);
    if (status || (status = write_edges(writer)))
        return status;
    write_strings(writer);
    fflush(writer->file);
    return check(writer);
}

cp_status cp_heapsnapshot_write(const struct cp_graph *graph, int fd, struct clrpeek_error *error)
{
    CP_AUTO_SEARCH struct cp_search search = {0};
    cp_status status = cp_search_run(graph, NULL, 0, &search, error);
    if (status)
        return status;

    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct writer writer = {
        .graph = graph,
        .meter = cp_graph_meter(graph, "writing the heap snapshot", error),
        .file = own_fd < 0 ? NULL : fdopen(own_fd, "w"),
        .live = search.reached,
        .indexes = search.parents, /* which are not needed */
    };
    if (!writer.file) {
        status = cp_fail_errno(error, "cannot write the heap snapshot");
        cp_close_variable(&own_fd);
        return status;
    }
    char buffer[1 << 16];
    setvbuf(writer.file, buffer, _IOFBF, sizeof(buffer));
    status = write_file(&writer);
    fclose(writer.file);
    cp_vector_deinit(&writer.strings);
    cp_map_deinit(&writer.strings_by_hash);
    cp_map_deinit(&writer.strings_by_slot);
    cp_arena_deinit(&writer.arena);
    return status;
}
