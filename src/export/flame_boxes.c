#include "export/flame_boxes.h"

#include "base/compare.h"
#include "export/flame_folding.h"

enum {
    /* A box needs this share of the samples, and to be among this many. */
    SMALLEST_SHARE = 10 * 1000,
    BOX_MAX = 50 * 1000,
    OTHER_VIEWS_BOX_MAX = 15 * 1000,
    /* Seen from the bottom, stacks share few boxes. Past this many, a stack that is too rare to be
     * drawn by itself adds no more. */
    TREE_MAX = 500 * 1000,
    LISTED_CHILDREN = 8,
};

struct builder {
    struct cp_boxes *boxes;
    const struct clrpeek_profile *profile;
    unsigned view;
    uint64_t amount_min; /* of a stack that is wide enough by itself */
    CP_VECTOR(const struct clrpeek_location *) folded;
    bool failed; /* memory ran out */
};

static uint32_t find_child(const struct cp_boxes *boxes, uint32_t first, uint32_t parent,
                           const char *name)
{
    const struct cp_box *all = boxes->all.items;
    uint32_t child = first;
    while (child && (all[child].name != name || all[child].parent != parent))
        child = all[child].next_sibling;
    return child;
}

static uint64_t key_of(uint32_t parent, const char *name)
{
    const uint64_t parts[] = {parent, (uintptr_t)name};
    return cp_hash_bytes(parts, sizeof(parts));
}

/* 0 if there is none. */
static uint32_t find(const struct cp_boxes *boxes, uint32_t parent, const char *name)
{
    const struct cp_box *above = &boxes->all.items[parent];
    uint32_t child = find_child(boxes, above->first_child, parent, name);
    if (child || above->child_count <= LISTED_CHILDREN)
        return child;
    const uint32_t *head = cp_map_get(&boxes->more_children, key_of(parent, name));
    return head ? find_child(boxes, *head, parent, name) : 0;
}

/* The head of the list that a child belongs in, if it is not one of the first. NULL if memory runs
 * out. */
static uint32_t *list_for(struct cp_boxes *boxes, uint32_t parent, const char *name)
{
    if (boxes->all.items[parent].child_count < LISTED_CHILDREN)
        return &boxes->all.items[parent].first_child;
    uint64_t key = key_of(parent, name);
    uint32_t *head = cp_map_get(&boxes->more_children, key);
    if (head)
        return head;
    head = cp_arena_new(&boxes->arena, uint32_t, 1);
    return head && cp_map_put(&boxes->more_children, key, head) ? head : NULL;
}

/* Gives 0 if memory runs out. */
static uint32_t find_or_add(struct cp_boxes *boxes, uint32_t parent, const char *name,
                            const struct clrpeek_function *function)
{
    uint32_t child = find(boxes, parent, name);
    if (child || !cp_vector_reserve(&boxes->all, boxes->all.count + 1))
        return child;
    uint32_t *head = list_for(boxes, parent, name);
    if (!head)
        return 0;
    struct cp_box *above = &boxes->all.items[parent];
    child = (uint32_t)boxes->all.count++;
    boxes->all.items[child] = (struct cp_box){.name = name,
                                              .parent = parent,
                                              .next_sibling = *head,
                                              .depth = above->depth + 1,
                                              .function = function};
    above->child_count++;
    *head = child;
    return child;
}

static void count_line(struct builder *builder, struct cp_box *box, uint32_t location,
                       uint64_t samples)
{
    struct cp_boxes *boxes = builder->boxes;
    uint32_t line = box->first_line;
    while (line && boxes->lines.items[line].location != location)
        line = boxes->lines.items[line].next;
    if (line)
        boxes->lines.items[line].samples += samples;
    else if (cp_vector_push(&boxes->lines,
                            (struct cp_box_line){location, box->first_line, samples}))
        box->first_line = (uint32_t)boxes->lines.count - 1;
    else
        builder->failed = true;
}

/* Adds the stack to a child of `*box`, and moves there. `location` is NULL for its thread. False if
 * it goes no further. */
static bool enter(struct builder *builder, uint32_t *box, const struct clrpeek_sampled_stack *stack,
                  const struct clrpeek_location *location)
{
    struct cp_boxes *boxes = builder->boxes;
    const struct clrpeek_function *function = location ? location->function : NULL;
    const char *name = function ? function->name : stack->thread;
    uint64_t amount = cp_stack_amount(builder->profile, stack);
    bool may_add = boxes->all.count < TREE_MAX || amount >= builder->amount_min;
    *box = may_add ? find_or_add(boxes, *box, name, function) : find(boxes, *box, name);
    builder->failed |= may_add && !*box;
    if (!*box)
        return false;
    boxes->all.items[*box].samples += amount;
    if (location && location->file)
        count_line(builder, &boxes->all.items[*box], location->index, amount);
    return true;
}

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct builder *builder = context;
    builder->boxes->idle_samples += stack->is_idle ? stack->samples : 0;
    builder->failed |= !cp_vector_reserve(&builder->folded, stack->location_count);
    if (builder->failed || (stack->is_idle && !(builder->view & CP_VIEW_IDLE)))
        return;
    const struct clrpeek_location *const *frames = stack->locations;
    size_t count = stack->location_count;
    if (!(builder->view & CP_VIEW_ALL_FRAMES)) {
        count = cp_sampled_stack_fold(stack, builder->folded.items);
        frames = builder->folded.items;
    }
    uint32_t box = 0;
    builder->boxes->all.items[box].samples += cp_stack_amount(builder->profile, stack);
    bool goes_on = true;
    if (builder->view & CP_VIEW_BOTTOM_UP) {
        /* The kernel's work is its caller's own, as in `top`. */
        size_t first = count > 1 && frames[0]->function->kind == CLRPEEK_FUNCTION_KERNEL;
        for (size_t i = first; goes_on && i < count; i++)
            goes_on = enter(builder, &box, stack, frames[i]);
        if (goes_on && stack->thread)
            enter(builder, &box, stack, NULL);
        return;
    }
    goes_on = !stack->thread || enter(builder, &box, stack, NULL);
    for (size_t i = count; goes_on && i-- > 0;)
        goes_on = enter(builder, &box, stack, frames[i]);
}

static int compare_places(const void *a, const void *b)
{
    const struct cp_box *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(left->depth, right->depth)
               ?: cp_compare_numbers(left->parent, right->parent)
               ?: cp_compare_numbers(right->samples, left->samples)
               ?: strcmp(left->name, right->name);
}

static bool lay_out(struct cp_boxes *boxes, size_t box_max)
{
    if (!cp_vector_reserve(&boxes->shown, boxes->all.count))
        return false;
    struct cp_box **shown = boxes->shown.items, *all = boxes->all.items;
    size_t count = 0;
    for (uint64_t share = SMALLEST_SHARE; !count || (count > box_max && share); share /= 2) {
        count = 1;
        shown[0] = all;
        for (uint32_t i = 1; i < boxes->all.count; i++) {
            if ((double)all[i].samples * (double)share >= (double)all->samples)
                shown[count++] = &all[i];
        }
    }
    boxes->shown.count = count;
    cp_vector_sort(&boxes->shown, compare_places);
    for (size_t i = 1; i < count; i++) {
        const struct cp_box *before = shown[i - 1];
        shown[i]->start = i > 1 && before->parent == shown[i]->parent
                              ? before->start + before->samples
                              : all[shown[i]->parent].start;
    }
    return true;
}

bool cp_boxes_build(struct cp_boxes *boxes, const struct cp_recording *recording, unsigned view)
{
    const struct clrpeek_profile *profile = recording->profile;
    uint64_t total = profile->kind == CLRPEEK_PROFILE_OF_TIME ? profile->samples : profile->weight;
    struct builder builder = {boxes, profile, view, .amount_min = total / SMALLEST_SHARE};
    builder.failed = !cp_vector_push(&boxes->all, (struct cp_box){.name = "all"}) ||
                     !cp_vector_push(&boxes->lines, (struct cp_box_line){0});
    if (!builder.failed)
        recording->visit(recording->stacks, add_stack, &builder);
    cp_vector_deinit(&builder.folded);
    return !builder.failed && lay_out(boxes, view ? OTHER_VIEWS_BOX_MAX : BOX_MAX);
}

void cp_boxes_deinit(struct cp_boxes *boxes)
{
    cp_vector_deinit(&boxes->shown);
    cp_vector_deinit(&boxes->all);
    cp_vector_deinit(&boxes->lines);
    cp_map_deinit(&boxes->more_children);
    cp_arena_deinit(&boxes->arena);
}
