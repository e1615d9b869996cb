/* The place on a root path that a person would know it by. The user knows their own fields, and
 * not the nodes and buckets of a collection. */
#include "base/text.h"
#include "diagnosis/diagnosis.h"
#include "print/phrases.h"

static bool has_member(const struct clrpeek_path *path, size_t index)
{
    const struct clrpeek_step *step = path->steps[index];
    return step->kind == CLRPEEK_STEP_FIELD && step->field && !strchr("[+", step->field[0]) &&
           path->steps[index - 1]->type;
}

static const char *name_member(const struct clrpeek_path *path, size_t index,
                               struct cp_arena *arena)
{
    return cp_arena_printf(arena, "%s.%s", path->steps[index - 1]->type, path->steps[index]->field);
}

static const char *name_root(const struct clrpeek_root *root, struct cp_arena *arena)
{
    if (root->kind == CLRPEEK_ROOT_STATIC && root->name)
        return root->name;
    CP_AUTO_FREE char *words = cp_root_words(root);
    return words ? cp_arena_strdup(arena, words) : NULL;
}

const char *cp_path_last_field(const struct clrpeek_path *path, struct cp_arena *arena)
{
    size_t index = path->step_count - 1;
    while (index && !has_member(path, index))
        index--;
    return index ? name_member(path, index, arena) : name_root(path->root, arena);
}

const char *cp_path_users_field(const struct clrpeek_path *path, struct cp_arena *arena)
{
    for (size_t index = path->step_count; index-- > 1;) {
        if (has_member(path, index) && path->steps[index - 1]->origin == CLRPEEK_ORIGIN_USER)
            return name_member(path, index, arena);
    }
    return path->root->origin == CLRPEEK_ORIGIN_USER ? name_root(path->root, arena) : NULL;
}

const char *cp_path_telling_field(const struct clrpeek_path *path, struct cp_arena *arena)
{
    const char *own = cp_path_users_field(path, arena);
    for (size_t index = path->step_count; !own && index-- > 1;) {
        if (has_member(path, index) && !cp_starts_with(path->steps[index - 1]->type, "System."))
            return name_member(path, index, arena);
    }
    return own ?: name_root(path->root, arena);
}
