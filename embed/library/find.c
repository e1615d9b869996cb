#include <string.h>

#include "library/threads.h"

struct search {
    MonoMethodDesc *description;
    MonoMethod *found, *other;
    CP_VECTOR(MonoAssembly *) assemblies;
    bool lacks_memory;
};

static void add_assembly(void *assembly, void *context)
{
    struct search *search = context;
    search->lacks_memory |= !cp_vector_push(&search->assemblies, assembly);
}

/* Mono's own search stops at the first match, and takes `Cart` for any class that ends so. */
static void search_image(struct search *search, MonoImage *image, const char *name_space,
                         const char *name)
{
    MonoClass *class = mono_class_from_name(image, name_space, name);
    void *position = NULL;
    for (MonoMethod *method; class && (method = mono_class_get_methods(class, &position));) {
        /* Several assemblies may forward to one class. */
        if (method != search->found && mono_method_desc_match(search->description, method))
            *(search->found ? &search->other : &search->found) = method;
    }
}

/* Mono compares arguments as text, with no space after a comma. */
static void drop_spaces_after_commas(char *text)
{
    for (char *at; (at = strstr(text, ", "));)
        memmove(at + 1, at + 2, strlen(at + 2) + 1);
}

static int search_all(struct search *search, char *text, struct clrpeek_error *error)
{
    drop_spaces_after_commas(text);
    search->description = mono_method_desc_new(text, true);
    if (!search->description)
        return cp_fail(error, CLRPEEK_INVALID,
                       "'%s' is not a description such as Shop.Cart:Add(string,int)", text);
    text[strcspn(text, ":")] = '\0';
    char *dot = strrchr(text, '.');
    if (dot)
        *dot = '\0';
    CP_FOR_EACH(assembly, &search->assemblies)
        search_image(search, mono_assembly_get_image(*assembly), dot ? text : "",
                     dot ? dot + 1 : text);
    mono_method_desc_free(search->description);
    return CLRPEEK_OK;
}

static int fail_ambiguous(const struct search *search, const char *description,
                          struct clrpeek_error *error)
{
    CP_AUTO_MONO_FREE char *one = mono_method_full_name(search->found, true);
    CP_AUTO_MONO_FREE char *other = mono_method_full_name(search->other, true);
    return cp_fail(error, CLRPEEK_INVALID, "'%s' fits both %s in %s and %s in %s", description, one,
                   mono_image_get_name(cp_image_of_method(search->found)), other,
                   mono_image_get_name(cp_image_of_method(search->other)));
}

int clrpeek_embed_find(MonoAssembly *assembly, const char *description, MonoMethod **method,
                       struct clrpeek_error *error)
{
    *method = NULL;
    int status = cp_require_scope(error);
    if (status)
        return status;
    struct search search = {0};
    if (assembly)
        add_assembly(assembly, &search);
    else
        mono_assembly_foreach(add_assembly, &search);
    char *text = strdup(description);
    if (text && !search.lacks_memory)
        status = search_all(&search, text, error);
    else
        status = cp_fail_no_memory(error);
    free(text);
    cp_vector_deinit(&search.assemblies);
    if (status)
        return status;
    if (!search.found)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "no method fits '%s'", description);
    if (search.other)
        return fail_ambiguous(&search, description, error);
    *method = search.found;
    return CLRPEEK_OK;
}
