#include "unit.h"

#include <stdio.h>

#include "arch/arm64_calls.h"
#include "arch/x86_64_calls.h"
#include "coreclr/gcinfo.h"

enum {
    RAX = 0,
    RBX = 3,
    INTERIOR = 1,
    PINNED = 2,
    SP = 0x1000,
    FRAME = 0x2000,
    CALLER_SP = 0x3000,
};

struct blob {
    enum cp_gcinfo_version version;
    bool is_arm64;
    uint8_t bytes[128];
    size_t bits;
};

static const struct cp_gcinfo_encoding *encoding_of(const struct blob *blob)
{
    return blob->is_arm64 ? &cp_gcinfo_arm64 : &cp_gcinfo_x86_64;
}

static void put(struct blob *blob, uint64_t value, unsigned count)
{
    for (unsigned i = 0; i < count; i++, blob->bits++)
        blob->bytes[blob->bits / 8] |= (value >> i & 1) << blob->bits % 8;
}

static void put_number(struct blob *blob, uint64_t value, unsigned width)
{
    do {
        put(blob, value, width);
        value >>= width;
        put(blob, value != 0, 1);
    } while (value);
}

/* In one group of six bits. */
static void put_stack_offset(struct blob *blob, int offset)
{
    put(blob, (uint64_t)(offset / 8), 6);
    put(blob, 0, 1);
}

static void align(struct blob *blob)
{
    blob->bits = cp_align_up(blob->bits, 8);
}

static struct cp_span span_of(const struct blob *blob)
{
    return (struct cp_span){blob->bytes, (blob->bits + 7) / 8};
}

/* 200 bytes of code, with every optional field that the version has. */
static struct blob fat_header(enum cp_gcinfo_version version, unsigned safepoints, unsigned ranges)
{
    struct blob blob = {.version = version};
    bool old = version < CP_GCINFO_V4;
    put(&blob, 1, 1);
    put(&blob, old ? 0x3ec : 0x3e4, 10);
    put(&blob, CP_GCINFO_RETURN_OBJECT | CP_GCINFO_RETURN_INTERIOR << 2, old ? 4 : 0);
    put_number(&blob, 200, 8);
    put_number(&blob, 9, 5);      /* the prologue, less one */
    put_number(&blob, 4, 3);      /* the epilogue */
    put_stack_offset(&blob, -16); /* the cookie */
    if (old)
        put_stack_offset(&blob, 32);
    put_stack_offset(&blob, -24); /* the generic context */
    put_number(&blob, 0, 3);      /* rbp */
    put_number(&blob, 20, 4);     /* edit and continue */
    put_stack_offset(&blob, -64); /* the reverse P/Invoke frame */
    put_number(&blob, 2, 3);      /* outgoing words */
    put_number(&blob, safepoints, 2);
    put_number(&blob, ranges, 1);
    return blob;
}

/* Tracked: rax (interior), rbx, sp+8 (in the outgoing area), sp+16. Untracked: rbp-8 (pinned), and
 * caller's sp+0. */
static void put_slot_table(struct blob *blob)
{
    put(blob, 1, 1);
    put_number(blob, 2, 2);
    put(blob, 1, 1);
    put_number(blob, 2, 2);
    put_number(blob, 2, 1);
    put_number(blob, RAX, 3);
    put(blob, INTERIOR, 2);
    put_number(blob, RBX, 3);
    put(blob, 0, 2);
    put(blob, CP_GCINFO_SP, 2);
    put_stack_offset(blob, 8);
    put(blob, 0, 2);
    put(blob, CP_GCINFO_SP, 2);
    put_number(blob, 1, 4);
    put(blob, CP_GCINFO_FRAME_REGISTER, 2);
    put_stack_offset(blob, -8);
    put(blob, PINNED, 2);
    put(blob, CP_GCINFO_CALLER_SP, 2);
    put_stack_offset(blob, 0);
    put(blob, 0, 2);
}

#define UNTRACKED "1ff8pu 3000u "

/* Calls return to 20, where all is live, and to 90, where rbx is. */
static struct blob with_safepoints(enum cp_gcinfo_version version, bool shared_sets)
{
    struct blob blob = fat_header(version, 2, 0);
    put(&blob, 20 - (version < CP_GCINFO_V4), 8);
    put(&blob, 90 - (version < CP_GCINFO_V4), 8);
    put_slot_table(&blob);
    put(&blob, shared_sets, 1);
    if (!shared_sets) {
        put(&blob, 0xf, 4);
        put(&blob, 0x2, 4);
        return blob;
    }
    put_number(&blob, 4 - 1, 3);
    put(&blob, 0, 4);
    put(&blob, 10, 4);
    align(&blob);
    put(&blob, 3, 2); /* runs, mostly live */
    put_number(&blob, 0, 2);
    put_number(&blob, 4 - 1, 4);
    put(&blob, 1, 2); /* runs, mostly dead */
    put_number(&blob, 1, 4);
    put_number(&blob, 1 - 1, 2);
    put_number(&blob, 2 - 1, 4);
    return blob;
}

/* Interruptible from 10 to 50 and from 60 to 190. rax is live from 15 to 65, and rbx from 20 on. */
static struct blob with_ranges(enum cp_gcinfo_version version)
{
    struct blob blob = fat_header(version, 0, 2);
    put_number(&blob, 10, 6);
    put_number(&blob, 40 - 1, 6);
    put_number(&blob, 10, 6);
    put_number(&blob, 130 - 1, 6);
    put_slot_table(&blob);
    put_number(&blob, 1, 3);
    put(&blob, 1, 3); /* only the first of three chunks has data */
    align(&blob);
    put(&blob, 0, 1);
    put(&blob, 0x3, 4); /* it mentions rax and rbx */
    put(&blob, 0x2, 2); /* and ends with rbx live */
    put(&blob, 1 | 5 << 1, 7);
    put(&blob, 1 | 45 << 1, 7);
    put(&blob, 0, 1);
    put(&blob, 1 | 10 << 1, 7);
    put(&blob, 0, 1);
    return blob;
}

struct answer {
    char text[128];
    enum cp_gcinfo_coverage coverage;
};

static void describe(void *context, const struct cp_gcinfo_slot *slot)
{
    struct answer *answer = context;
    size_t used = strlen(answer->text);
    bool in_register = slot->base == CP_GCINFO_IN_REGISTER;
    snprintf(answer->text + used, sizeof(answer->text) - used, "%s%x%s%s%s ",
             in_register ? "r" : "", in_register ? slot->register_number : (unsigned)slot->address,
             slot->interior ? "i" : "", slot->pinned ? "p" : "", slot->untracked ? "u" : "");
}

static cp_status ask(const struct blob *blob, struct cp_span window, uint32_t offset,
                     unsigned flags, struct answer *answer)
{
    struct cp_gcinfo info;
    struct cp_gcinfo_frame frame = {offset, flags, {CALLER_SP, SP, FRAME}};
    *answer = (struct answer){0};
    cp_status status = cp_gcinfo_open(encoding_of(blob), blob->version, window, &info, NULL);
    return status ? status
                  : cp_gcinfo_live_slots(&info, &frame, describe, answer, &answer->coverage, NULL);
}

/* Also checks that every shorter window gives either the same answer or none. */
static void expect(const struct blob *blob, uint32_t offset, unsigned flags, const char *slots,
                   enum cp_gcinfo_coverage coverage)
{
    struct cp_span whole = span_of(blob);
    for (size_t size = 0; size <= whole.size; size++) {
        struct answer answer;
        cp_status status = ask(blob, cp_span_slice(whole, 0, size), offset, flags, &answer);
        if (status == CLRPEEK_TRUNCATED && size < whole.size) {
            assert_string_equal(answer.text, "");
            continue;
        }
        assert_int_equal(status, CLRPEEK_OK);
        assert_string_equal(answer.text, slots);
        assert_int_equal(answer.coverage, coverage);
    }
}

static struct cp_gcinfo open_blob(const struct blob *blob)
{
    struct cp_gcinfo info;
    assert_int_equal(cp_gcinfo_open(encoding_of(blob), blob->version, span_of(blob), &info, NULL),
                     CLRPEEK_OK);
    return info;
}

TEST(reads_every_header_field)
{
    for (enum cp_gcinfo_version version = CP_GCINFO_V2; version <= CP_GCINFO_V5; version++) {
        struct blob blob = fat_header(version, 0, 0);
        struct cp_gcinfo_header header;
        bool old = version < CP_GCINFO_V4;
        assert_int_equal(
            cp_gcinfo_read_header(&cp_gcinfo_x86_64, version, span_of(&blob), &header, NULL),
            CLRPEEK_OK);
        assert_int_equal(header.code_length, 200);
        assert_int_equal(header.prologue_size, 10);
        assert_int_equal(header.outgoing_area_size, 16);
        assert_int_equal(header.returns[0],
                         old ? CP_GCINFO_RETURN_OBJECT : CP_GCINFO_RETURN_UNKNOWN);
        assert_int_equal(header.returns[1],
                         old ? CP_GCINFO_RETURN_INTERIOR : CP_GCINFO_RETURN_UNKNOWN);
        assert_true(header.reports_only_leaf && header.has_frame_register);
        assert_int_equal(header.frame_register, 5);
        assert_int_equal(header.has_psp_sym, old);
        assert_int_equal(header.psp_sym_offset, old ? 32 : 0);
        assert_int_equal(header.context, CP_GCINFO_CONTEXT_METHOD_DESC);
        assert_int_equal(header.context_offset, -24);
        assert_true(header.has_reverse_pinvoke_frame);
        assert_int_equal(header.reverse_pinvoke_offset, -64);
    }
}

TEST(finds_a_safepoint_by_its_return_address_in_every_version_and_layout)
{
    for (enum cp_gcinfo_version version = CP_GCINFO_V2; version <= CP_GCINFO_V5; version++) {
        for (int shared_sets = 0; shared_sets < 2; shared_sets++) {
            struct blob blob = with_safepoints(version, shared_sets);
            struct cp_gcinfo info = open_blob(&blob);
            for (uint32_t offset = 0; offset <= 200; offset++)
                assert_int_equal(cp_gcinfo_is_safepoint(&info, offset),
                                 offset == 20 || offset == 90);
            expect(&blob, 20, 0, "r3 1010 " UNTRACKED, CP_GCINFO_EXACT);
            expect(&blob, 90, 0, "r3 " UNTRACKED, CP_GCINFO_EXACT);
            expect(&blob, 91, 0, UNTRACKED, CP_GCINFO_UNLISTED);
        }
    }
}

TEST(a_safepoint_describes_an_active_frame_from_version_3)
{
    struct blob blob = with_safepoints(CP_GCINFO_V2, false);
    expect(&blob, 20, CP_GCINFO_ACTIVE, UNTRACKED, CP_GCINFO_UNLISTED);
    for (enum cp_gcinfo_version version = CP_GCINFO_V3; version <= CP_GCINFO_V5; version++) {
        blob = with_safepoints(version, false);
        expect(&blob, 20, CP_GCINFO_ACTIVE, "r0i r3 1008 1010 " UNTRACKED, CP_GCINFO_EXACT);
    }
}

TEST(an_aborted_frame_without_ranges_reports_nothing_from_version_5)
{
    struct blob blob = with_safepoints(CP_GCINFO_V4, false);
    expect(&blob, 20, CP_GCINFO_ABORTED, UNTRACKED, CP_GCINFO_EXACT);
    blob = with_safepoints(CP_GCINFO_V5, false);
    expect(&blob, 20, CP_GCINFO_ABORTED, "", CP_GCINFO_EXACT);
}

TEST(flags_leave_slots_out)
{
    struct blob blob = with_safepoints(CP_GCINFO_V3, false);
    expect(&blob, 20, CP_GCINFO_ABORTED, UNTRACKED, CP_GCINFO_EXACT);
    expect(&blob, 20, CP_GCINFO_NO_UNTRACKED, "r3 1010 ", CP_GCINFO_EXACT);
    expect(&blob, 20, CP_GCINFO_PARENT_OF_FUNCLET, "", CP_GCINFO_EXACT);
    expect(&blob, 20, CP_GCINFO_FRAME_REGISTER_SLOTS_ONLY, "1ff8pu ", CP_GCINFO_EXACT);
}

TEST(follows_lifetimes_through_ranges_and_chunks)
{
    struct blob blob = with_ranges(CP_GCINFO_V3);
    struct cp_gcinfo info = open_blob(&blob);
    for (uint32_t offset = 0; offset < 200; offset++) {
        bool inside = (10 <= offset && offset < 50) || (60 <= offset && offset < 190);
        char slots[64];
        snprintf(slots, sizeof(slots), "%s%s" UNTRACKED, 15 <= offset && offset < 65 ? "r0i " : "",
                 offset >= 20 ? "r3 " : "");
        assert_int_equal(cp_gcinfo_is_interruptible(&info, offset), inside);
        expect(&blob, offset, CP_GCINFO_ACTIVE, inside ? slots : "",
               inside ? CP_GCINFO_EXACT : CP_GCINFO_ABSENT);
    }
    expect(&blob, 55, CP_GCINFO_ABORTED, "", CP_GCINFO_EXACT);
}

TEST(looks_inside_the_call_up_to_version_3)
{
    struct blob blob = with_ranges(CP_GCINFO_V3);
    expect(&blob, 20, 0, UNTRACKED, CP_GCINFO_EXACT);
    expect(&blob, 20, CP_GCINFO_ABORTED | CP_GCINFO_AT_INSTRUCTION, "r3 " UNTRACKED,
           CP_GCINFO_EXACT);
    blob = with_ranges(CP_GCINFO_V4);
    expect(&blob, 20, 0, "r3 " UNTRACKED, CP_GCINFO_EXACT);
}

TEST(finds_where_a_handler_becomes_interruptible)
{
    struct blob blob = with_ranges(CP_GCINFO_V4);
    struct cp_gcinfo info = open_blob(&blob);
    uint32_t offset;
    assert_true(cp_gcinfo_first_interruptible(&info, 50, 70, &offset));
    assert_int_equal(offset, 60);
    assert_true(cp_gcinfo_first_interruptible(&info, 30, 70, &offset));
    assert_int_equal(offset, 30);
    assert_false(cp_gcinfo_first_interruptible(&info, 50, 60, &offset));
    assert_false(cp_gcinfo_first_interruptible(&info, 190, 200, &offset));
}

TEST(tells_damage_from_a_short_window)
{
    struct answer answer;
    struct blob endless = {.version = CP_GCINFO_V4, .bits = sizeof(endless.bytes) * 8};
    memset(endless.bytes, 0xff, sizeof(endless.bytes));
    assert_int_equal(ask(&endless, span_of(&endless), 0, 0, &answer), CLRPEEK_CORRUPT);

    struct blob long_range = fat_header(CP_GCINFO_V4, 0, 1);
    put_number(&long_range, 0, 6);
    put_number(&long_range, 200, 6);
    assert_int_equal(ask(&long_range, span_of(&long_range), 0, 0, &answer), CLRPEEK_CORRUPT);

    struct blob bad_register = fat_header(CP_GCINFO_V4, 0, 0);
    put(&bad_register, 1, 1);
    put_number(&bad_register, 1, 2);
    put(&bad_register, 0, 1);
    put_number(&bad_register, 16, 3);
    assert_int_equal(ask(&bad_register, span_of(&bad_register), 0, 0, &answer), CLRPEEK_CORRUPT);
}

/* 400 bytes of code that keeps its frame in x29, with a generic context and Edit and Continue. */
static struct blob arm64_header(enum cp_gcinfo_version version, unsigned safepoints,
                                unsigned ranges)
{
    struct blob blob = {.version = version, .is_arm64 = true};
    bool old = version < CP_GCINFO_V4;
    put(&blob, 1, 1);
    put(&blob, 0x160, 10);
    put(&blob, 0, old ? 4 : 0);
    put_number(&blob, 400 / 4, 8);
    put_number(&blob, (old ? 24 : 24 / 4) - 1, 5); /* the prologue */
    put_stack_offset(&blob, 40);                   /* the generic context */
    put_number(&blob, 0, 2);                       /* x29 */
    put_number(&blob, 20, 4);                      /* edit and continue, twice */
    put_number(&blob, 48, 4);
    put_number(&blob, 2, 3); /* outgoing words */
    put_number(&blob, safepoints, 3);
    put_number(&blob, ranges, 1);
    return blob;
}

/* x0, x19, x28 and lr. */
static void put_arm64_registers(struct blob *blob)
{
    put(blob, 1, 1);
    put_number(blob, 4, 3);
    put(blob, 0, 1);
    put_number(blob, 0, 3);
    put(blob, 0, 2);
    put_number(blob, 19 - 1, 2);
    put_number(blob, 9 - 1, 2);
    put_number(blob, 2 - 1, 2);
}

TEST(arm64_counts_offsets_in_instructions_from_version_4)
{
    for (enum cp_gcinfo_version version = CP_GCINFO_V2; version <= CP_GCINFO_V5; version++) {
        bool old = version < CP_GCINFO_V4;
        struct blob blob = arm64_header(version, 2, 0);
        put(&blob, old ? 40 - 1 : 40 / 4, old ? 9 : 7);
        put(&blob, old ? 360 - 1 : 360 / 4, old ? 9 : 7);
        put_arm64_registers(&blob);
        put(&blob, 0, 1);
        put(&blob, 0xf, 4);
        put(&blob, 0x4, 4);

        struct cp_gcinfo info = open_blob(&blob);
        assert_int_equal(info.header.code_length, 400);
        assert_int_equal(info.header.prologue_size, 24);
        assert_int_equal(info.header.frame_register, 29);
        assert_int_equal(info.header.context_offset, 40);
        assert_int_equal(info.header.outgoing_area_size, 16);
        for (uint32_t offset = 0; offset <= 400; offset++)
            assert_int_equal(cp_gcinfo_is_safepoint(&info, offset), offset == 40 || offset == 360);
        expect(&blob, 40, 0, "r13 r1c ", CP_GCINFO_EXACT);
        expect(&blob, 360, 0, "r1c ", CP_GCINFO_EXACT);
        expect(&blob, 40, CP_GCINFO_PARENT_OF_FUNCLET, "", CP_GCINFO_EXACT);
        if (version > CP_GCINFO_V2)
            expect(&blob, 40, CP_GCINFO_ACTIVE, "r0 r13 r1c r1e ", CP_GCINFO_EXACT);
    }
}

/* Interruptible from 24 to 384, and lr is live from 324 on: in the fifth chunk of bytes, but in the
 * second of instructions. */
TEST(arm64_chunks_follow_the_unit_of_offsets)
{
    for (enum cp_gcinfo_version version = CP_GCINFO_V2; version <= CP_GCINFO_V5; version++) {
        unsigned unit = version < CP_GCINFO_V4 ? 1 : 4, change = (324 - 24) / unit;
        struct blob blob = arm64_header(version, 0, 1);
        put_number(&blob, 24 / unit, 6);
        put_number(&blob, 360 / unit - 1, 6);
        put_arm64_registers(&blob);
        put_number(&blob, 1, 3);
        put(&blob, 1U << change / 64, (360 / unit + 63) / 64);
        align(&blob);
        put(&blob, 0, 1);
        put(&blob, 0x8, 4);
        put(&blob, 1, 1);
        put(&blob, 1 | change % 64 << 1, 7);
        put(&blob, 0, 1);
        for (uint32_t offset = 0; offset < 400; offset += 4) {
            bool inside = 24 <= offset && offset < 384;
            expect(&blob, offset, CP_GCINFO_ACTIVE, inside && offset >= 324 ? "r1e " : "",
                   inside ? CP_GCINFO_EXACT : CP_GCINFO_ABSENT);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_header_field),
        cmocka_unit_test(finds_a_safepoint_by_its_return_address_in_every_version_and_layout),
        cmocka_unit_test(a_safepoint_describes_an_active_frame_from_version_3),
        cmocka_unit_test(an_aborted_frame_without_ranges_reports_nothing_from_version_5),
        cmocka_unit_test(flags_leave_slots_out),
        cmocka_unit_test(follows_lifetimes_through_ranges_and_chunks),
        cmocka_unit_test(looks_inside_the_call_up_to_version_3),
        cmocka_unit_test(finds_where_a_handler_becomes_interruptible),
        cmocka_unit_test(tells_damage_from_a_short_window),
        cmocka_unit_test(arm64_counts_offsets_in_instructions_from_version_4),
        cmocka_unit_test(arm64_chunks_follow_the_unit_of_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
