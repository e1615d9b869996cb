#include "unit.h"

#include "analysis/type_match.h"

TEST(names_match_as_a_user_would_write_them)
{
    static const char TABLE[] = "System.Collections.Generic.Dictionary<int, Shop.Order[]>";
    static const char ENTRY[] = "System.Collections.Generic.Dictionary<int, Shop.Order>.Entry[]";
    static const struct {
        const char *name, *wanted;
        enum cp_type_match match;
    } cases[] = {
        {"Shop.Order", "Shop.Order", CP_TYPE_MATCH_EXACT},
        {"Shop.Order", "Order", CP_TYPE_MATCH_SHORT},
        {"Shop.Order", "der", CP_TYPE_MATCH_NONE},
        {"Shop.Order", "Shop", CP_TYPE_MATCH_NONE},
        {"Shop.Order", "Order[]", CP_TYPE_MATCH_NONE},
        {"Shop.Order", "", CP_TYPE_MATCH_NONE},
        {"Shop.Order[]", "Order", CP_TYPE_MATCH_NONE},
        {"Order", "Shop.Order", CP_TYPE_MATCH_NONE},
        {"Shop.Order.<>c", "Order", CP_TYPE_MATCH_NONE},
        {"Shop.Order.<>c", "Order.<>c", CP_TYPE_MATCH_SHORT},
        {TABLE, "System.Collections.Generic.Dictionary<int,Shop.Order[]>", CP_TYPE_MATCH_EXACT},
        {TABLE, "Dictionary<int, Order[]>", CP_TYPE_MATCH_SHORT},
        {"byte[]", "System.Byte[]", CP_TYPE_MATCH_SHORT},
        {"string", "String", CP_TYPE_MATCH_SHORT},
        {"string", "System.Object", CP_TYPE_MATCH_NONE},
        {TABLE, "Dictionary<System.Int32, Order[]>", CP_TYPE_MATCH_SHORT},
        {TABLE, "Dictionary", CP_TYPE_MATCH_DEFINITION},
        {TABLE, "Dictionary<int, Order>", CP_TYPE_MATCH_NONE},
        {TABLE, "Dictionary<int, Order[]", CP_TYPE_MATCH_NONE},
        {TABLE, "Order[]", CP_TYPE_MATCH_NONE},
        {ENTRY, "Dictionary<int, Order>.Entry[]", CP_TYPE_MATCH_SHORT},
        {ENTRY, "Dictionary", CP_TYPE_MATCH_NONE},
        {ENTRY, "Entry[]", CP_TYPE_MATCH_SHORT},
        {ENTRY, "Entry", CP_TYPE_MATCH_NONE},
        {ENTRY, "Dictionary.Entry[]", CP_TYPE_MATCH_DEFINITION},
        {ENTRY, "Dictionary<System.Int32, Shop.Order>+Entry[]", CP_TYPE_MATCH_SHORT},
        {ENTRY, "Dictionary`2+Entry[]", CP_TYPE_MATCH_DEFINITION},
        {TABLE, "Dictionary<,>", CP_TYPE_MATCH_DEFINITION},
        {TABLE, "Dict", CP_TYPE_MATCH_NONE},
        {TABLE, "Dictionary<", CP_TYPE_MATCH_NONE},
        {"Shop.Outer.Inner", "Shop.Outer+Inner", CP_TYPE_MATCH_EXACT},
        {"Shop.Outer<int>.Inner<string>", "Inner", CP_TYPE_MATCH_DEFINITION},
        {"Shop.Outer<int>.Inner<string>", "Inner<int>", CP_TYPE_MATCH_NONE},
        {"Shop.Cart.<Pay>d__3", "<Pay>d__3", CP_TYPE_MATCH_SHORT},
        {"Shop.Cart.<Pay>d__3", "Cart.d__3", CP_TYPE_MATCH_NONE},
        {"Shop.Order", "Shop.*", CP_TYPE_MATCH_WILDCARD},
        {"Shop.Order", "Ord*", CP_TYPE_MATCH_WILDCARD},
        {"Shop.Order", "*rder", CP_TYPE_MATCH_WILDCARD},
        {"Shop.Order", "rder*", CP_TYPE_MATCH_NONE},
        {"Shop.Order[]", "*Order", CP_TYPE_MATCH_NONE},
        {"Shop.Order[]", "*[]", CP_TYPE_MATCH_WILDCARD},
        {"int*[]", "int*[]", CP_TYPE_MATCH_EXACT},
        {TABLE, "Dict*ry", CP_TYPE_MATCH_WILDCARD},
        {TABLE, "Dictionary<int,*>", CP_TYPE_MATCH_WILDCARD},
        {TABLE, "Shop.*", CP_TYPE_MATCH_NONE},
        {"int[,]", "int[]", CP_TYPE_MATCH_NONE},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        if (cp_type_match(cases[i].name, cases[i].wanted) != cases[i].match)
            fail_msg("%s against %s", cases[i].wanted, cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_match_as_a_user_would_write_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
