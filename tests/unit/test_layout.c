#include "unit.h"

#include <stdio.h>

#include "api/options.h"
#include "layout/coreclr_layout.h"
#include "layout/mono_layout.h"

enum {
    SLOTS = 200,
    FIRST_ADDRESS = 0x1000,
    JSON_SIZE = 512,
};

/* A descriptor as a runtime has it. Its table's third address is that of `sub_descriptor`. */
struct part {
    char magic[8];
    uint32_t flags, json_size;
    uint64_t json_address;
    uint32_t pointer_count, padding;
    uint64_t pointers_address;
    uint64_t pointers[3], sub_descriptor;
    char json[JSON_SIZE];
};

/* An address space that holds two parts, from address 0. A core leaves out whatever follows. */
struct space {
    struct cp_memory memory;
    struct part parts[2];
};

static cp_status read_space(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                            size_t *done)
{
    const struct space *space = CP_CONTAINER_OF(memory, struct space, memory);
    bool is_inside = address <= sizeof(space->parts) && size <= sizeof(space->parts) - address;
    *done = is_inside ? size : 0;
    if (is_inside)
        memcpy(buffer, (const char *)space->parts + address, size);
    return is_inside ? CLRPEEK_OK : CLRPEEK_NOT_DUMPED;
}

/* Each text is the members of a JSON object, with ' for ". The second part points to itself. */
static struct space space_of(const char *main_text, const char *sub_text)
{
    struct space space = {.memory = {read_space}};
    const char *texts[] = {main_text, sub_text};
    for (size_t i = 0; i < CP_COUNT_OF(texts); i++) {
        struct part *part = &space.parts[i];
        uint64_t start = i * sizeof(*part);
        *part = (struct part){
            .magic = "DNCCDAC",
            .flags = 1,
            .json_address = start + offsetof(struct part, json),
            .pointer_count = CP_COUNT_OF(part->pointers),
            .pointers_address = start + offsetof(struct part, pointers),
            .pointers = {0x111, 0x222 + i, start + offsetof(struct part, sub_descriptor)},
            .sub_descriptor = sizeof(*part),
        };
        part->json_size = (uint32_t)snprintf(part->json, JSON_SIZE, "{'version':2%s%s}",
                                             *texts[i] ? "," : "", texts[i]);
        for (char *quote; (quote = strchr(part->json, '\''));)
            *quote = '"';
    }
    return space;
}

static cp_status build_from(unsigned major, struct space *space, struct cp_layout *layout,
                            struct clrpeek_error *error)
{
    uint64_t table[SLOTS];
    for (size_t i = 0; i < SLOTS; i++)
        table[i] = FIRST_ADDRESS + i;
    struct cp_span slots = {(const uint8_t *)table, sizeof(table)};
    *layout = (struct cp_layout){0};
    const struct cp_layout_version *version;
    CP_CLEANUP(cp_descriptor_deinit) struct cp_descriptor descriptor = {0};
    cp_status status = cp_clr_layout_find_version(major, &version, error);
    if (!status)
        status = cp_descriptor_read(&descriptor, &space->memory, 0, error);
    return status
               ? status
               : cp_clr_layout_build(version, cp_clr_tables.cpu, slots, &descriptor, layout, error);
}

static cp_status build(unsigned major, const char *text, struct cp_layout *layout,
                       struct clrpeek_error *error)
{
    struct space space = space_of(text, "");
    return build_from(major, &space, layout, error);
}

static void assert_changes_are_real(const struct cp_layout_tables *tables)
{
    for (size_t i = 0; i < tables->version_count; i++) {
        const struct cp_layout_version *version = &tables->versions[i], *base;
        if (!version->base)
            continue;
        assert_int_equal(cp_layout_find_version(tables, version->base, &base, NULL), CLRPEEK_OK);
        struct cp_layout_change cells[CP_LAYOUT_ITEM_MAX];
        bool is_changed[CP_LAYOUT_ITEM_MAX] = {0};
        cp_layout_list_cells(tables, base, cells);
        for (size_t j = 0; j < version->change_count; j++) {
            const struct cp_layout_change *change = &version->changes[j];
            const struct cp_layout_change *old = &cells[change->item];
            bool is_same = change->cell == old->cell &&
                           strcmp(change->contract ?: "", old->contract ?: "") == 0;
            if (is_same || is_changed[change->item])
                fail_msg("%s %s repeats %s", tables->runtime, version->name,
                         tables->rows[change->item].label);
            is_changed[change->item] = true;
        }
    }
}

TEST(a_version_lists_only_what_it_changes_and_only_once)
{
    assert_changes_are_real(&cp_clr_tables);
    assert_changes_are_real(&cp_mono_tables);
}

TEST(a_port_lists_only_what_it_changes_and_only_once)
{
    const struct cp_layout_tables *tables = &cp_clr_tables;
    for (size_t i = 0; i < tables->version_count; i++) {
        const struct cp_layout_version *version = &tables->versions[i];
        struct cp_layout_change declared[CLR_ITEM_COUNT];
        bool is_changed[CLR_ITEM_COUNT] = {0};
        cp_layout_list_cells(tables, version, declared);
        for (const struct cp_layout_port *port = tables->ports;
             port < tables->ports + tables->port_count; port++) {
            if (port->version && strcmp(port->version, version->name) != 0)
                continue;
            for (size_t j = 0; j < port->change_count; j++) {
                const struct cp_layout_change *change = &port->changes[j];
                if (change->cell == declared[change->item].cell || is_changed[change->item])
                    fail_msg("%s on %s repeats %s", version->name, port->cpu,
                             tables->rows[change->item].label);
                is_changed[change->item] = true;
            }
        }
    }
}

TEST(a_port_applies_to_its_own_version_and_cpu)
{
    const struct cp_layout_version *version;
    struct cp_layout_change cells[CLR_ITEM_COUNT];
    struct clrpeek_error error;
    assert_int_equal(cp_clr_layout_find_version(8, &version, NULL), CLRPEEK_OK);
    cp_layout_list_cells(&cp_clr_tables, version, cells);
    assert_int_equal(cp_layout_port_cells(&cp_clr_tables, version, "riscv64", cells, &error),
                     CLRPEEK_UNSUPPORTED);
    assert_string_equal(error.message, ".NET 8 is not supported on riscv64");
    assert_int_equal(cp_layout_port_cells(&cp_clr_tables, version, "arm64", cells, NULL),
                     CLRPEEK_OK);
    assert_int_equal(cells[CLR_Thread_OSId].cell, 464);
    assert_int_equal(cells[CLR_RuntimeFunction_EndAddress].cell, CP_CELL_NONE);
    assert_int_equal(cells[CLR_Thread_ThreadLocalDataPtr].cell, CP_CELL_NONE); /* unlike in 9 */
}

TEST(changes_pass_down_a_chain_of_versions)
{
    struct cp_layout layout;
    assert_int_equal(build(8, "", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_Thread_OSId], 424);
    assert_int_equal(layout.value[CLR_ThreadStore_FirstThreadLink], 160); /* as in 9 */
    assert_int_equal(layout.value[CLR_MethodTable_BaseSize], 4);          /* as in 10 */
}

TEST(a_release_matches_whole_numbers_of_a_version)
{
    struct cp_layout layout;
    assert_int_equal(cp_mono_layout_build("6.8.0.105", "x86-64", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(cp_mono_layout_build("6.80.0", "x86-64", &layout, NULL), CLRPEEK_UNSUPPORTED);
    assert_int_equal(cp_mono_layout_build("6.1.0", "x86-64", &layout, NULL), CLRPEEK_UNSUPPORTED);
    assert_int_equal(cp_mono_layout_build("6.8.0.105", "arm64", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(cp_mono_layout_build("6.12.0", "arm64", &layout, NULL), CLRPEEK_UNSUPPORTED);
    assert_int_equal(build(100, "", &layout, NULL), CLRPEEK_UNSUPPORTED);
}

TEST(slots_count_from_either_end)
{
    struct cp_layout layout;
    assert_int_equal(build(8, "", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_ThreadStore], FIRST_ADDRESS + 16);
    assert_int_equal(layout.value[CLR_InlinedCallFrameIdentifier], FIRST_ADDRESS + SLOTS - 22);
    assert_false(layout_has(&layout, CLR_SoftwareExceptionFrameIdentifier));
}

TEST(other_major_versions_are_refused_by_number)
{
    struct cp_layout layout;
    struct clrpeek_error error;
    assert_int_equal(build(7, "", &layout, &error), CLRPEEK_UNSUPPORTED);
    assert_int_equal(build(12, "", &layout, &error), CLRPEEK_UNSUPPORTED);
    assert_non_null(strstr(error.message, ".NET 12"));
}

TEST(a_descriptor_that_agrees_keeps_the_table)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "'types':{'Thread':{'Id':[16,'uint32']}}", &layout, NULL),
                     CLRPEEK_OK);
    assert_int_equal(layout.origin[CLR_Thread_Id], CP_ORIGIN_DESCRIPTOR);
    assert_true(layout_knows(&layout, CLR_Thread_StackBase));
}

TEST(a_moved_field_discredits_its_structure_alone)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "'types':{'Thread':{'Id':24}}", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_Thread_Id], 24);
    assert_false(layout_knows(&layout, CLR_Thread_StackBase));
    assert_true(layout_has(&layout, CLR_Thread_StackBase));
    assert_true(layout_knows(&layout, CLR_MethodTable_BaseSize));
}

TEST(a_moved_global_discredits_the_other_slots)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "'globals':{'ThreadStore':[[1],'pointer']}", &layout, NULL),
                     CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_ThreadStore], 0x222);
    assert_false(layout_knows(&layout, CLR_CanonMethodTable));
}

TEST(a_row_is_found_under_its_other_name)
{
    struct cp_layout layout;
    assert_int_equal(build(11, "'types':{'Thread':{'CachedStackBase':136}}", &layout, NULL),
                     CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_Thread_StackBase], 136);
}

TEST(a_bad_descriptor_is_refused)
{
    static const struct {
        const char *json;
        cp_status status;
    } cases[] = {
        {"'types':", CLRPEEK_CORRUPT},
        {"'types':{'Thread':{'Id':3}}", CLRPEEK_CORRUPT},
        {"'types':{'Thread':{'Id':'0x100000'}}", CLRPEEK_CORRUPT},
        {"'types':{'MethodTable':{'!':0}}", CLRPEEK_CORRUPT},
        {"'types':{'TableSegment':{'NextSegment':1998}}", CLRPEEK_OK}, /* it is packed */
        {"'version':null", CLRPEEK_CORRUPT},
        {"'version':3", CLRPEEK_UNSUPPORTED},
    };
    struct cp_layout layout;
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++)
        assert_int_equal(build(10, cases[i].json, &layout, NULL), cases[i].status);
}

TEST(an_unknown_contract_distrusts_itself_alone)
{
    static const struct {
        unsigned major;
        const char *json, *message;
    } cases[] = {
        {10, "'contracts':{'Thread':1}", NULL},
        {10, "'contracts':{'Thread':2}", "version 2 of the runtime's Thread contract"},
        {10, "'contracts':{'Thread':'c1'}", "version c1 of"},
        {11, "'contracts':{'Thread':'c1','Novelty':'c9'}", NULL},
        {11, "'contracts':{'Thread':1}", "version 1 of"},
        {11, "'contracts':{'Thread':'c10'}", "version c10 of"},
        {11, "'contracts':{'Thread':'c1\\u001b'}", "Thread contract is damaged"},
        {11, "'contracts':{'Thread':[]}", "Thread contract is damaged"},
    };
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++) {
        struct cp_layout layout;
        assert_int_equal(build(cases[i].major, cases[i].json, &layout, NULL), CLRPEEK_OK);
        struct cp_layout_reader reader = layout_reader(&layout, NULL);
        layout_require(&reader, CLR_CONTRACT_Loader);
        assert_true(layout_ok(&reader));
        layout_require(&reader, CLR_CONTRACT_Thread);
        struct clrpeek_error error;
        assert_int_equal(layout_check(&reader, "threads", &error),
                         cases[i].message ? CLRPEEK_UNSUPPORTED : CLRPEEK_OK);
        if (cases[i].message)
            assert_non_null(strstr(error.message, cases[i].message));
    }
}

static const char NAMES_GC[] = "'subDescriptors':{'GC':[[2],'pointer']}";

TEST(a_sub_descriptor_has_its_own_addresses_and_may_name_itself)
{
    struct cp_layout layout;
    struct space space = space_of(NAMES_GC, "'globals':{'ThreadStore':[[1],'pointer']},"
                                            "'subDescriptors':{'GC':[2]},'contracts':{'GC':'c1'}");
    assert_int_equal(build_from(11, &space, &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_ThreadStore], 0x223);
    assert_int_equal(layout.origin[CLR_CONTRACT_GC], CP_ORIGIN_DESCRIPTOR);
}

TEST(a_bad_sub_descriptor_costs_only_its_contract)
{
    struct space spaces[] = {space_of(NAMES_GC, "'types':"), space_of(NAMES_GC, "'version':3"),
                             space_of(NAMES_GC, ""), space_of(NAMES_GC, ""),
                             space_of("'subDescriptors':{'GC':[3]}", "")};
    spaces[2].parts[1].magic[0] = 'X';
    spaces[3].parts[1].json_size = UINT32_MAX;
    for (size_t i = 0; i < CP_COUNT_OF(spaces); i++) {
        struct cp_layout layout;
        assert_int_equal(build_from(11, &spaces[i], &layout, NULL), CLRPEEK_OK);
        assert_false(layout_knows(&layout, CLR_CONTRACT_GC));
        assert_true(layout_knows(&layout, CLR_CONTRACT_Thread));
    }
}

TEST(a_sub_descriptor_that_is_unset_or_left_out_says_nothing)
{
    static const uint64_t addresses[] = {0, UINT32_MAX};
    for (size_t i = 0; i < CP_COUNT_OF(addresses); i++) {
        struct space space = space_of(NAMES_GC, "'contracts':{'GC':'c2'}");
        space.parts[0].sub_descriptor = addresses[i];
        struct cp_layout layout;
        assert_int_equal(build_from(11, &space, &layout, NULL), CLRPEEK_OK);
        assert_int_equal(layout.origin[CLR_CONTRACT_GC], CP_ORIGIN_BUILT_IN);
    }
}

TEST(options_of_other_releases)
{
    struct {
        size_t size;
        uint64_t flags, ours, newer;
    } given = {sizeof(given), 1, 5, 0};
    struct {
        size_t size;
        uint64_t flags, ours;
    } copy;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_OK);
    assert_int_equal(copy.ours, 5);
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 2, NULL), CLRPEEK_INVALID);
    given.newer = 1;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_INVALID);
    given.size = sizeof(struct cp_options_head);
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_OK);
    assert_int_equal(copy.ours, 0);
    given.size = 0;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_lists_only_what_it_changes_and_only_once),
        cmocka_unit_test(a_port_lists_only_what_it_changes_and_only_once),
        cmocka_unit_test(a_port_applies_to_its_own_version_and_cpu),
        cmocka_unit_test(changes_pass_down_a_chain_of_versions),
        cmocka_unit_test(a_release_matches_whole_numbers_of_a_version),
        cmocka_unit_test(slots_count_from_either_end),
        cmocka_unit_test(other_major_versions_are_refused_by_number),
        cmocka_unit_test(a_descriptor_that_agrees_keeps_the_table),
        cmocka_unit_test(a_moved_field_discredits_its_structure_alone),
        cmocka_unit_test(a_moved_global_discredits_the_other_slots),
        cmocka_unit_test(a_row_is_found_under_its_other_name),
        cmocka_unit_test(a_bad_descriptor_is_refused),
        cmocka_unit_test(an_unknown_contract_distrusts_itself_alone),
        cmocka_unit_test(a_sub_descriptor_has_its_own_addresses_and_may_name_itself),
        cmocka_unit_test(a_bad_sub_descriptor_costs_only_its_contract),
        cmocka_unit_test(a_sub_descriptor_that_is_unset_or_left_out_says_nothing),
        cmocka_unit_test(options_of_other_releases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
