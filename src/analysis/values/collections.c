/* Each walker mirrors the enumerator of its type, in src/libraries of dotnet/runtime. */
#include "analysis/values/collections.h"

#include "analysis/values/counts.h"

enum {
    WRAPPERS_MAX = 8,
};

struct cp_walker {
    enum cp_type_id type;
    enum clrpeek_value_kind kind;
    /* Sets the length and the first position. False if the fields are not as expected. */
    bool (*start)(struct cp_collection *walk);
    /* False if it finds no more. */
    bool (*next)(struct cp_collection *walk, struct cp_item *item);
};

static int64_t number_in(struct cp_datum object, enum cp_field_id id)
{
    return (int64_t)cp_datum_bits(cp_datum_field(object, id));
}

static bool take_entry(struct cp_collection *walk, struct cp_datum entry, struct cp_item *item)
{
    if (walk->kind == CLRPEEK_VALUE_DICTIONARY)
        item->key = cp_datum_field(entry, CP_FIELD_ENTRY_KEY);
    item->value = cp_datum_field(entry, CP_FIELD_ENTRY_VALUE);
    return cp_datum_exists(item->value);
}

/* For a collection whose items are all in one array, which may be null while it is empty. */
static bool start_in(struct cp_collection *walk, enum cp_field_id storage)
{
    struct cp_datum field = cp_datum_field(walk->object, storage);
    walk->storage = cp_datum_object(field);
    return cp_datum_exists(field) && cp_collection_count(walk->object, &walk->length) &&
           walk->length <= cp_datum_length(walk->storage);
}

/* ---- Arrays, lists, queues and stacks ---- */

static bool start_array(struct cp_collection *walk)
{
    walk->length = cp_datum_length(walk->object);
    return true;
}

/* It ends with the first item that is missing, or a damaged length would give millions. */
static bool next_of_array(struct cp_collection *walk, struct cp_item *item)
{
    const struct cp_shape *shape = walk->object.shape;
    uint64_t address =
        walk->object.address + shape->data_offset + walk->given * shape->element.size;
    struct cp_reader memory = cp_reader_over(cp_object_memory(walk->object.runtime));
    cp_read_u8(&memory, address);
    item->value = (struct cp_datum){walk->object.runtime, address, NULL, &shape->element};
    walk->is_over = memory.status;
    return true;
}

static bool start_list(struct cp_collection *walk)
{
    walk->index = (uint64_t)number_in(walk->object, CP_FIELD_QUEUE_HEAD);
    return start_in(walk, CP_FIELD_LIST_ITEMS);
}

static bool next_of_list(struct cp_collection *walk, struct cp_item *item)
{
    uint64_t capacity = cp_max(cp_datum_length(walk->storage), 1);
    item->value = cp_datum_element(walk->storage, (walk->index + walk->given) % capacity);
    return cp_datum_exists(item->value);
}

static bool next_of_stack(struct cp_collection *walk, struct cp_item *item)
{
    item->value = cp_datum_element(walk->storage, walk->length - 1 - walk->given);
    return cp_datum_exists(item->value);
}

static bool start_sorted_list(struct cp_collection *walk)
{
    walk->node = cp_datum_follow(walk->object, CP_FIELD_SORTED_KEYS);
    return start_in(walk, CP_FIELD_SORTED_VALUES);
}

static bool next_of_sorted_list(struct cp_collection *walk, struct cp_item *item)
{
    item->key = cp_datum_element(walk->node, walk->given);
    return next_of_list(walk, item);
}

/* ---- Hash tables ---- */

static bool start_table(struct cp_collection *walk)
{
    return start_in(walk, CP_FIELD_TABLE_ENTRIES);
}

/* A Hashtable marks a removed entry by making its own array the key. The generic ones mark it in
 * the link or in the hash. */
static bool is_free(const struct cp_collection *walk, struct cp_datum entry)
{
    if (walk->walker->type != CP_TYPE_HASHTABLE)
        return number_in(entry, CP_FIELD_ENTRY_LINK) < -1 ||
               number_in(entry, CP_FIELD_ENTRY_HASH) < 0;
    struct cp_datum key = cp_datum_field(entry, CP_FIELD_ENTRY_KEY);
    return cp_datum_exists(key) &&
           (!cp_datum_bits(key) || cp_datum_bits(key) == walk->storage.address);
}

static bool next_of_table(struct cp_collection *walk, struct cp_item *item)
{
    bool goes_backwards = walk->walker->type == CP_TYPE_HASHTABLE;
    uint64_t last = (uint64_t)cp_datum_length(walk->storage) - 1;
    struct cp_datum entry;
    do {
        entry = cp_datum_element(walk->storage, goes_backwards ? last - walk->index : walk->index);
        walk->index++;
    } while (is_free(walk, entry));
    return take_entry(walk, entry, item);
}

static void enter_buckets(struct cp_collection *walk, struct cp_datum dictionary)
{
    walk->storage = cp_datum_follow(cp_datum_field(dictionary, CP_FIELD_CONCURRENT_TABLES),
                                    CP_FIELD_CONCURRENT_BUCKETS);
    walk->index = 0;
}

static bool start_concurrent(struct cp_collection *walk)
{
    enter_buckets(walk, walk->object);
    return cp_collection_count(walk->object, &walk->length);
}

/* A MemoryCache keeps the entries whose keys are strings apart from the others. */
static bool start_cache(struct cp_collection *walk)
{
    struct cp_datum state = cp_datum_follow(walk->object, CP_FIELD_CACHE_STATE);
    struct cp_datum by_string = cp_datum_field(state, CP_FIELD_CACHE_BY_STRING);
    walk->object = cp_datum_follow(state, CP_FIELD_CACHE_BY_OBJECT);
    walk->sequel = cp_datum_object(by_string);
    walk->shape = NULL;
    uint64_t more = 0;
    bool is_sound = start_concurrent(walk) &&
                    (!cp_datum_exists(by_string) || cp_collection_count(walk->sequel, &more));
    walk->length += more;
    return is_sound;
}

static bool next_of_concurrent(struct cp_collection *walk, struct cp_item *item)
{
    while (!cp_datum_bits(walk->node)) {
        if (walk->sequel.shape && walk->index == cp_datum_length(walk->storage)) {
            enter_buckets(walk, walk->sequel);
            walk->sequel.shape = NULL;
        }
        walk->node = cp_datum_element(walk->storage, walk->index++);
        if (walk->node.slot && walk->node.slot->kind == CP_SLOT_STRUCT)
            walk->node = cp_datum_field(walk->node, CP_FIELD_CONCURRENT_FIRST);
        if (!walk->node.slot)
            return false;
    }
    struct cp_datum entry = cp_datum_object(walk->node);
    walk->node = cp_datum_field(entry, CP_FIELD_CONCURRENT_NEXT);
    take_entry(walk, entry, item);
    return true;
}

/* ---- ConcurrentQueue and ConcurrentBag, which are chains of rings ---- */

static bool start_rings(struct cp_collection *walk)
{
    walk->sequel = cp_datum_follow(walk->object, CP_FIELD_FIRST_SEGMENT);
    return cp_collection_count(walk->object, &walk->length);
}

/* Goes on to a ring that has items left. The count has shown that the chain ends. */
static bool find_ring(struct cp_collection *walk)
{
    for (unsigned passed = 0; !walk->left; passed++) {
        walk->node = walk->sequel;
        if (passed == CP_COLLECTION_PARTS_MAX || !cp_collection_part_count(walk->node, &walk->left))
            return false;
        walk->sequel = cp_datum_follow(walk->node, CP_FIELD_SEGMENT_NEXT);
        walk->storage = cp_datum_follow(walk->node, CP_FIELD_SEGMENT_SLOTS);
        walk->index = 0;
    }
    walk->left--;
    return true;
}

static struct cp_datum ring_slot(const struct cp_collection *walk, uint32_t position)
{
    return cp_datum_element(walk->storage, position % cp_max(cp_datum_length(walk->storage), 1));
}

static bool next_of_queue(struct cp_collection *walk, struct cp_item *item)
{
    if (!find_ring(walk))
        return false;
    struct cp_datum ends = cp_datum_field(walk->node, CP_FIELD_SEGMENT_ENDS);
    uint32_t position = (uint32_t)number_in(ends, CP_FIELD_SEGMENT_HEAD) + (uint32_t)walk->index++;
    struct cp_datum slot = ring_slot(walk, position);
    /* A thread may have claimed the slot, and not yet filled it. */
    if ((uint32_t)number_in(slot, CP_FIELD_SLOT_SEQUENCE) == position + 1)
        take_entry(walk, slot, item);
    return cp_datum_exists(slot);
}

static bool next_of_bag(struct cp_collection *walk, struct cp_item *item)
{
    if (!find_ring(walk))
        return false;
    uint32_t tail = (uint32_t)number_in(walk->node, CP_FIELD_SEGMENT_TAIL);
    item->value = ring_slot(walk, tail - (uint32_t)++walk->index);
    return walk->index <= cp_datum_length(walk->storage) && cp_datum_exists(item->value);
}

/* ---- Linked nodes ---- */

static bool start_linked(struct cp_collection *walk)
{
    walk->node = cp_datum_field(walk->object, CP_FIELD_FIRST_NODE);
    return cp_datum_exists(walk->node) && cp_collection_count(walk->object, &walk->length);
}

/* It keeps no count. A cycle comes back to the node that was noted at the last power of two. */
static bool start_concurrent_stack(struct cp_collection *walk)
{
    struct cp_datum node = walk->node = cp_datum_field(walk->object, CP_FIELD_FIRST_NODE);
    uint64_t noted = 0;
    for (uint64_t address; (address = cp_datum_bits(node)) && address != noted;
         node = cp_datum_field(node, CP_FIELD_NEXT_NODE)) {
        walk->length++;
        if ((walk->length & (walk->length - 1)) == 0)
            noted = address;
    }
    return cp_datum_exists(node) && !cp_datum_bits(node);
}

/* A LinkedList is a ring, so a count that is too large would go round it again. */
static bool next_of_linked(struct cp_collection *walk, struct cp_item *item)
{
    struct cp_datum node = cp_datum_object(walk->node);
    if (node.address == walk->index)
        return false;
    walk->index = walk->index ?: node.address;
    walk->node = cp_datum_field(node, CP_FIELD_NEXT_NODE);
    return take_entry(walk, node, item);
}

static bool start_sorted_dictionary(struct cp_collection *walk)
{
    walk->object = cp_datum_follow(walk->object, CP_FIELD_WRAPPED);
    return start_linked(walk);
}

/* The next node in order, or else an absent one. `path` has the nodes whose left branches are being
 * gone through. */
static struct cp_datum next_node(struct cp_collection *walk)
{
    struct cp_datum absent = {.runtime = walk->object.runtime};
    while (cp_datum_bits(walk->node)) {
        struct cp_datum node = cp_datum_object(walk->node);
        walk->node = cp_datum_field(node, CP_FIELD_LEFT_NODE);
        if (cp_is_instance(node, CP_TYPE_IMMUTABLE_NODE) && !cp_datum_bits(walk->node))
            break;
        if (walk->height == CP_TREE_HEIGHT_MAX)
            return absent;
        walk->path[walk->height++] = node.address;
    }
    if (!walk->height || !cp_datum_exists(walk->node))
        return absent;
    struct cp_datum node = cp_object_at(walk->object.runtime, walk->path[--walk->height]);
    walk->node = cp_datum_field(node, CP_FIELD_RIGHT_NODE);
    return node;
}

/* For a collection that holds either items, or pairs of a key and a value. */
static bool take_held(struct cp_collection *walk, struct cp_datum held, struct cp_item *item)
{
    if (walk->kind == CLRPEEK_VALUE_DICTIONARY)
        return take_entry(walk, held, item);
    item->value = held;
    return cp_datum_exists(held);
}

static bool next_of_tree(struct cp_collection *walk, struct cp_item *item)
{
    return take_held(walk, cp_datum_field(next_node(walk), CP_FIELD_ENTRY_VALUE), item);
}

/* ---- Immutable collections ---- */

static bool start_immutable_list(struct cp_collection *walk)
{
    walk->node = cp_datum_field(walk->object, CP_FIELD_FIRST_NODE);
    return cp_datum_number(walk->node, CP_FIELD_SUBTREE_COUNT, &walk->length) &&
           walk->length <= INT32_MAX;
}

static bool next_of_immutable_list(struct cp_collection *walk, struct cp_item *item)
{
    return take_held(walk, cp_datum_field(next_node(walk), CP_FIELD_ENTRY_KEY), item);
}

static bool start_immutable_table(struct cp_collection *walk)
{
    walk->node = cp_datum_field(walk->object, CP_FIELD_FIRST_NODE);
    return cp_datum_number(walk->object, CP_FIELD_TABLE_COUNT, &walk->length) &&
           walk->length <= INT32_MAX;
}

/* Each node of an immutable list counts those below it, so an item is found with no path. */
static struct cp_datum listed_at(struct cp_datum node, uint64_t index)
{
    for (unsigned depth = 0; depth < CP_TREE_HEIGHT_MAX; depth++) {
        struct cp_datum left = cp_datum_follow(node, CP_FIELD_LEFT_NODE);
        uint64_t before;
        if (!cp_datum_number(left, CP_FIELD_SUBTREE_COUNT, &before))
            break;
        if (index == before)
            return cp_datum_field(node, CP_FIELD_ENTRY_KEY);
        node = index < before ? left : cp_datum_follow(node, CP_FIELD_RIGHT_NODE);
        index -= index < before ? 0 : before + 1;
    }
    return (struct cp_datum){.runtime = node.runtime};
}

/* It is a tree of buckets, by hash. */
static bool next_of_immutable_table(struct cp_collection *walk, struct cp_item *item)
{
    if (walk->index < walk->left)
        return take_held(walk, listed_at(walk->storage, walk->index++), item);
    struct cp_datum bucket = cp_datum_field(next_node(walk), CP_FIELD_ENTRY_VALUE);
    walk->storage = cp_datum_follow(bucket, CP_FIELD_BUCKET_REST);
    walk->index = 0;
    return cp_datum_number(walk->storage, CP_FIELD_SUBTREE_COUNT, &walk->left) &&
           take_held(walk, cp_datum_field(bucket, CP_FIELD_ENTRY_VALUE), item);
}

/* ---- Delegates ---- */

static bool start_delegate(struct cp_collection *walk)
{
    struct cp_datum list = cp_datum_follow(walk->object, CP_FIELD_DELEGATE_LIST);
    walk->length = 1;
    if (!list.shape || list.shape->kind != CP_SHAPE_ARRAY)
        return true;
    walk->storage = list;
    walk->length = cp_datum_length(list);
    uint64_t count;
    if (cp_datum_number(walk->object, CP_FIELD_DELEGATE_COUNT, &count))
        walk->length = cp_min(walk->length, count);
    return true;
}

/* Each item is a delegate with one target. From .NET 11, it is the only field of a struct. */
static bool next_of_delegate(struct cp_collection *walk, struct cp_item *item)
{
    if (!walk->storage.shape) {
        item->value = walk->object;
        return true;
    }
    struct cp_datum element = cp_datum_element(walk->storage, walk->given);
    const struct cp_shape *wrapper = cp_datum_shape(element);
    if (wrapper && wrapper->field_count == 1)
        element = cp_datum_member(element, &wrapper->fields[0]);
    item->value = cp_datum_object(element);
    return cp_datum_exists(element);
}

/* ---- Choosing ---- */

static const struct cp_walker ARRAY = {CP_TYPE_COUNT, CLRPEEK_VALUE_SEQUENCE, start_array,
                                       next_of_array};
static const struct cp_walker WALKERS[] = {
    {CP_TYPE_LIST, CLRPEEK_VALUE_SEQUENCE, start_list, next_of_list},
    {CP_TYPE_QUEUE, CLRPEEK_VALUE_SEQUENCE, start_list, next_of_list},
    {CP_TYPE_STACK, CLRPEEK_VALUE_SEQUENCE, start_list, next_of_stack},
    {CP_TYPE_SORTED_LIST, CLRPEEK_VALUE_DICTIONARY, start_sorted_list, next_of_sorted_list},
    {CP_TYPE_SET, CLRPEEK_VALUE_SEQUENCE, start_table, next_of_table},
    {CP_TYPE_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, start_table, next_of_table},
    {CP_TYPE_HASHTABLE, CLRPEEK_VALUE_DICTIONARY, start_table, next_of_table},
    {CP_TYPE_CONCURRENT_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, start_concurrent, next_of_concurrent},
    {CP_TYPE_CACHE, CLRPEEK_VALUE_DICTIONARY, start_cache, next_of_concurrent},
    {CP_TYPE_CONCURRENT_QUEUE, CLRPEEK_VALUE_SEQUENCE, start_rings, next_of_queue},
    {CP_TYPE_BAG, CLRPEEK_VALUE_SEQUENCE, start_rings, next_of_bag},
    {CP_TYPE_CONCURRENT_STACK, CLRPEEK_VALUE_SEQUENCE, start_concurrent_stack, next_of_linked},
    {CP_TYPE_LINKED_LIST, CLRPEEK_VALUE_SEQUENCE, start_linked, next_of_linked},
    {CP_TYPE_SORTED_SET, CLRPEEK_VALUE_SEQUENCE, start_linked, next_of_tree},
    {CP_TYPE_SORTED_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, start_sorted_dictionary, next_of_tree},
    {CP_TYPE_IMMUTABLE_LIST, CLRPEEK_VALUE_SEQUENCE, start_immutable_list, next_of_immutable_list},
    {CP_TYPE_IMMUTABLE_SET, CLRPEEK_VALUE_SEQUENCE, start_immutable_table, next_of_immutable_table},
    {CP_TYPE_IMMUTABLE_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, start_immutable_table,
     next_of_immutable_table},
    {CP_TYPE_DELEGATE, CLRPEEK_VALUE_DELEGATE, start_delegate, next_of_delegate},
};

static const struct cp_walker *walker_of(const struct cp_shape *shape)
{
    if (shape->kind == CP_SHAPE_ARRAY)
        return &ARRAY;
    for (size_t i = 0; i < CP_COUNT_OF(WALKERS); i++) {
        if (cp_shape_is(shape, WALKERS[i].type))
            return cp_shape_is(shape, CP_TYPE_SORTED_SUBSET) ? NULL : &WALKERS[i];
    }
    return NULL;
}

/* The collection that `object` stands for, which is mostly itself. */
static struct cp_datum unwrap(struct cp_datum object)
{
    for (unsigned i = 0; i < WRAPPERS_MAX; i++) {
        if (cp_is_instance(object, CP_TYPE_WRAPPER))
            object = cp_datum_follow(object, CP_FIELD_WRAPPED);
        else if (cp_is_instance(object, CP_TYPE_BACKLOG))
            object = cp_datum_follow(object, CP_FIELD_BACKLOG_ITEMS);
        else
            break;
    }
    return object;
}

static const struct cp_shape *library_class(struct cp_datum object, const struct cp_walker *walker)
{
    if (cp_is_instance(object, CP_TYPE_WRAPPER))
        return cp_shape_ancestor(object.runtime, object.shape, CP_TYPE_WRAPPER);
    if (walker == &ARRAY)
        return object.shape->kind == CP_SHAPE_ARRAY ? object.shape : NULL;
    return cp_shape_ancestor(object.runtime, object.shape, walker->type);
}

enum cp_collection_state cp_collection_open(struct cp_datum object, struct cp_collection *walk)
{
    struct cp_datum inner = unwrap(object), absent = {.runtime = object.runtime};
    if (!inner.shape)
        return CP_COLLECTION_DAMAGED;
    const struct cp_walker *walker = walker_of(inner.shape);
    if (!walker)
        return CP_COLLECTION_NONE;
    *walk = (struct cp_collection){
        .kind = walker->kind,
        .shape = library_class(object, walker),
        .walker = walker,
        .object = inner,
        .storage = absent,
        .node = absent,
        .sequel = absent,
    };
    return walker->start(walk) ? CP_COLLECTION_OPEN : CP_COLLECTION_DAMAGED;
}

struct cp_item cp_collection_next(struct cp_collection *walk)
{
    struct cp_datum absent = {.runtime = walk->object.runtime};
    struct cp_item item = {absent, absent};
    if (!walk->walker->next(walk, &item)) {
        item = (struct cp_item){absent, absent};
        walk->is_over = true;
    }
    walk->given++;
    return item;
}
