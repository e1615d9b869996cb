/* The labels of methods, and the frames that a folded stack keeps. */
#include <string.h>

#include "base/text.h"
#include "export/flame_folding.h"
#include "print/labels.h"
#include "unit.h"

TEST(a_label_keeps_the_class_and_the_method)
{
    static const char *const cases[][2] = {
        {"Shop.Web.Orders.Get(int)", "Orders.Get"},
        {"Shop.Cache<System.String, A.B<C.D>>.Find<E.F>((int, A.B), ref C.D)", "Cache.Find"},
        {"Shop.Orders.Get(A.B)+lambda(C.D)", "Orders.Get+lambda"},
        {"Shop.Orders.<Get>d__8.MoveNext()", "<Get>d__8.MoveNext"},
        {"Shop.Orders.Get(int) [awaiting]", "Orders.Get [awaiting]"},
        {"Shop.Pump.System.Threading.IThreadPoolWorkItem.Execute()", "Pump.Execute"},
        {"Shop.System.Core.Index.Get()", "Index.Get"},
        {"lambda_method4(A.B)", "lambda_method4"},
        /* These cannot be taken apart. */
        {"Shop.Money.operator <(A.B, A.B)", "Shop.Money.operator <(A.B, A.B)"},
        {"a.b.c (", "a.b.c ("},
        {"no.method.at.all", "no.method.at.all"},
        {"()", "()"},
    };
    struct cp_label room;
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++)
        assert_string_equal(
            cp_function_label(&(struct clrpeek_function){.name = cases[i][0]}, &room), cases[i][1]);

    char name[2 * sizeof(room.text)] = {0};
    memset(name, 'a', sizeof(name) - 3);
    memcpy(name + sizeof(name) - 3, "()", 3);
    assert_ptr_equal(cp_function_label(&(struct clrpeek_function){.name = name}, &room), name);
}

static const char APP[] = "app", CORE[] = "core", WEB[] = "web", JSON[] = "json";
static const char LIBC[] = "libc.so.6", ENGINE[] = "libcoreclr.so", OWN[] = "libown.so";

#define METHOD(name, module, origin, flags)                                                        \
    {                                                                                              \
        0, CLRPEEK_FUNCTION_MANAGED, name, module, CLRPEEK_ORIGIN_##origin, flags                  \
    }
#define OTHER(kind, name, module, flags)                                                           \
    {                                                                                              \
        0, CLRPEEK_FUNCTION_##kind, name, module, 0, flags                                         \
    }

static const struct clrpeek_function FUNCTIONS[] = {
    METHOD("Mine", APP, USER, 0),
    METHOD("Callback", APP, USER, 0),
    METHOD("Unread", APP, UNKNOWN, 0),
    METHOD("Wrapper", APP, UNKNOWN, CLRPEEK_FUNCTION_IS_GENERATED),
    METHOD("Route", WEB, FRAMEWORK, 0),
    METHOD("Filter", WEB, FRAMEWORK, 0),
    METHOD("Serialize", JSON, PACKAGE, 0),
    METHOD("Write", JSON, PACKAGE, 0),
    METHOD("Start", CORE, FRAMEWORK, CLRPEEK_FUNCTION_IN_CORE_LIBRARY),
    METHOD("Add", CORE, FRAMEWORK, CLRPEEK_FUNCTION_IN_CORE_LIBRARY),
    METHOD("Copy", CORE, FRAMEWORK, CLRPEEK_FUNCTION_IN_CORE_LIBRARY),
    METHOD("Resume", CORE, FRAMEWORK, CLRPEEK_FUNCTION_IN_CORE_LIBRARY | CLRPEEK_FUNCTION_RESUMES),
    OTHER(NATIVE, "[libc]", LIBC, 0),
    OTHER(NATIVE, "wait", LIBC, 0),
    OTHER(NATIVE, "[own]", OWN, 0),
    OTHER(RUNTIME, "[engine]", ENGINE, 0),
    OTHER(RUNTIME, "[GC]", NULL, CLRPEEK_FUNCTION_IS_SERVICE),
    OTHER(KERNEL, "[kernel]", NULL, 0),
    OTHER(GAP, "[broken]", NULL, 0),
};

/* Both are names with spaces between them, outermost first. */
static void assert_folds(const char *frames, const char *expected)
{
    enum {
        DEPTH_MAX = 16
    };
    struct clrpeek_location locations[DEPTH_MAX] = {0};
    const struct clrpeek_location *all[DEPTH_MAX], *shown[DEPTH_MAX];
    size_t first = DEPTH_MAX;
    for (const char *name = frames; *name; name += strspn(name, " ")) {
        size_t length = strcspn(name, " "), found = 0;
        while (strlen(FUNCTIONS[found].name) != length ||
               strncmp(FUNCTIONS[found].name, name, length) != 0)
            found++;
        locations[--first].function = &FUNCTIONS[found];
        all[first] = &locations[first];
        name += length;
    }
    const struct clrpeek_sampled_stack stack = {.locations = all + first,
                                                .location_count = DEPTH_MAX - first};
    CP_AUTO_TEXT struct cp_text text = {0};
    for (size_t i = cp_sampled_stack_fold(&stack, shown); i-- > 0;)
        cp_text_printf(&text, "%s%s", shown[i]->function->name, i ? " " : "");
    assert_string_equal(text.data, expected);
}

TEST(what_leads_up_to_the_users_code_is_folded)
{
    assert_folds("[libc] [engine] Start Route Filter Mine Serialize Write Callback",
                 "Mine Callback");
    assert_folds("Wrapper Unread Route Mine Wrapper Write", "Unread Mine Write");
    assert_folds("[broken] Route Mine", "[broken] Mine");
}

TEST(each_library_shows_where_it_is_entered_and_where_it_works)
{
    assert_folds("Mine Serialize Start Write Write Add Add Copy", "Mine Serialize Add Copy");
    assert_folds("[libc] [engine] Start Route Filter Serialize Write", "Route Serialize Write");
    assert_folds("[libc] Start Add Copy", "Copy");
}

TEST(a_continuation_is_not_charged_to_what_it_awaited)
{
    assert_folds("Start Mine Resume Route Serialize", "Route Serialize");
    assert_folds("[broken] Mine Resume Callback", "[broken] Callback");
    assert_folds("Mine Add Resume", "Mine Add Resume");
}

TEST(native_code_shows_if_it_has_something_to_say)
{
    assert_folds("Mine [engine] [libc] [kernel]", "Mine [kernel]");
    assert_folds("Mine [engine] wait [libc]", "Mine wait");
    assert_folds("Mine [own]", "Mine [own]");
    assert_folds("Mine [engine] [GC] wait [libc] [kernel]", "Mine [GC] [kernel]");
    assert_folds("[libc] [GC] wait", "[GC]");
    assert_folds("[libc] [engine]", "[engine]");
    assert_folds("[kernel]", "[kernel]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_keeps_the_class_and_the_method),
        cmocka_unit_test(what_leads_up_to_the_users_code_is_folded),
        cmocka_unit_test(each_library_shows_where_it_is_entered_and_where_it_works),
        cmocka_unit_test(a_continuation_is_not_charged_to_what_it_awaited),
        cmocka_unit_test(native_code_shows_if_it_has_something_to_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
