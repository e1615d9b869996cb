/* What compilers do not write: indirect and unsorted tables, and hostile metadata. */
#include "unit.h"

#include "format/compressed.h"
#include "format/metadata.h"
#include "symbols/assembly.h"
#include "symbols/csharp_names.h"

#define SPAN(...)                                                                                  \
    ((struct cp_span){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})
#define TYPE(row) cp_token(CP_TABLE_TYPE_DEF, row)
#define METHOD(row) cp_token(CP_TABLE_METHOD, row)

struct buffer {
    uint8_t data[2048];
    size_t size;
};

/* Builds an uncompressed (#-) image whose cells are all narrow. */
static struct builder {
    struct buffer tables[CP_TABLE_COUNT], strings, blobs, image;
    uint32_t row_counts[CP_TABLE_COUNT];
    struct cp_assembly *assembly;
} builder;

static uint16_t put(struct buffer *buffer, const void *data, size_t size)
{
    assert_true(cp_fits(buffer->size, size, sizeof(buffer->data)));
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return (uint16_t)(buffer->size - size);
}

static void put_number(struct buffer *buffer, uint64_t value, size_t width)
{
    put(buffer, &value, width);
}

static uint16_t string(const char *text)
{
    return put(&builder.strings, text, strlen(text) + 1);
}

static uint16_t blob(struct cp_span bytes)
{
    put_number(&builder.blobs, bytes.size, 1);
    return put(&builder.blobs, bytes.data, bytes.size) - 1;
}

/* A four-byte column takes two values. */
#define ROW(table, ...)                                                                            \
    (put(&builder.tables[table], (uint16_t[]){__VA_ARGS__}, sizeof((uint16_t[]){__VA_ARGS__})),    \
     builder.row_counts[table]++)

static void add_type(const char *name, uint16_t first_method)
{
    ROW(CP_TABLE_TYPE_DEF, 0, 0, string(name), 0, 0, 1, first_method);
}

static void add_method(const char *name, struct cp_span signature)
{
    ROW(CP_TABLE_METHOD, 0, 0, 0, 0, string(name), blob(signature), 1);
}

static void put_stream(struct buffer *image, const char *name, const struct buffer *stream,
                       size_t *offset)
{
    char padded[12] = "";
    memcpy(padded, name, strlen(name) + 1);
    put_number(image, *offset, 4);
    put_number(image, stream->size, 4);
    put(image, padded, cp_align_up(strlen(name) + 1, 4));
    assert_true(cp_fits(*offset, stream->size, sizeof(image->data)));
    memcpy(image->data + *offset, stream->data, stream->size);
    *offset += stream->size;
}

static const struct cp_metadata *build(void)
{
    struct buffer tables = {.size = 8};
    uint64_t present = 0;
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++)
        present |= (uint64_t)(builder.row_counts[i] != 0) << i;
    put_number(&tables, present, 8);
    put_number(&tables, UINT64_MAX, 8); /* a false claim that all are sorted */
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++)
        put_number(&tables, builder.row_counts[i], builder.row_counts[i] ? 4 : 0);
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++)
        put(&tables, builder.tables[i].data, builder.tables[i].size);

    struct buffer *image = &builder.image;
    size_t end = 128;
    put(image, "BSJB", 4);
    image->size += 14; /* an empty version, and flags */
    put_number(image, 3, 2);
    put_stream(image, "#Strings", &builder.strings, &end);
    put_stream(image, "#Blob", &builder.blobs, &end);
    put_stream(image, "#-", &tables, &end);
    image->size = end;
    assert_int_equal(cp_assembly_open((struct cp_span){image->data, end}, CP_IMAGE_METADATA, NULL,
                                      NULL, &builder.assembly, NULL),
                     CLRPEEK_OK);
    return cp_assembly_metadata(builder.assembly);
}

static int reset(CP_UNUSED void **state)
{
    cp_assembly_close(builder.assembly);
    memset(&builder, 0, sizeof(builder));
    builder.strings.size = builder.blobs.size = 1;
    return 0;
}

static void assert_method_name(uint32_t row, const char *expected)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_name_scope scope = {.metadata = cp_assembly_metadata(builder.assembly)};
    cp_name_method_def(&text, &scope, METHOD(row));
    assert_string_equal(text.failed ? "(failed)" : text.data, expected);
}

#define NO_PARAMETERS SPAN(0, 0, CP_ELEMENT_VOID)
#define ONE_PARAMETER(...) SPAN(0, 1, CP_ELEMENT_VOID, __VA_ARGS__)

TEST(compressed_integers_match_the_standard)
{
    struct cp_cursor cursor = cp_cursor_at(
        SPAN(0xae, 0x57, 0xdf, 0xff, 0xff, 0xff, 0x7b, 0x80, 0x01, 0xc0, 0, 0, 0x01, 0xe0, 0, 0, 0),
        0);
    assert_int_equal(cp_compressed_uint(&cursor), 0x2e57);
    assert_int_equal(cp_compressed_uint(&cursor), 0x1fffffff);
    assert_int_equal(cp_compressed_int(&cursor), -3);
    assert_int_equal(cp_compressed_int(&cursor), -8192);
    assert_int_equal(cp_compressed_int(&cursor), -268435456);
    assert_false(cursor.failed);
    cp_compressed_uint(&cursor);
    assert_true(cursor.failed);
}

TEST(signatures_refuse_depth_and_false_counts)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    uint8_t deep[CP_SIGNATURE_MAX_DEPTH + 1];
    memset(deep, CP_ELEMENT_PTR, sizeof(deep));
    deep[CP_SIGNATURE_MAX_DEPTH] = CP_ELEMENT_I4;
    struct cp_span span = {deep, sizeof(deep)};
    struct cp_sig_type type;
    assert_int_equal(cp_sig_decode_type(span, &arena, &type), CLRPEEK_LIMIT);
    assert_int_equal(cp_sig_decode_type(cp_span_from(span, 1), &arena, &type), CLRPEEK_OK);
    struct cp_sig_locals locals;
    assert_int_equal(cp_sig_decode_locals(SPAN(7, 0xdf, 0xff, 0xff, 0xff), &arena, &locals),
                     CLRPEEK_CORRUPT);
}

TEST(signatures_carry_the_runtimes_handles)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_sig_method method;
    struct cp_span bytes = ONE_PARAMETER(CP_ELEMENT_CMOD_INTERNAL, 1, 9, 9, 9, 9, 9, 9, 9, 9,
                                         CP_ELEMENT_INTERNAL, 1, 0, 0, 0, 0, 0x7f, 0, 0);
    assert_int_equal(cp_sig_decode_method(bytes, &arena, &method), CLRPEEK_OK);
    assert_int_equal(method.parameters[0].handle, 0x7f0000000001);
}

TEST(indirect_and_unsorted_tables_are_followed)
{
    add_type("A", 1);
    add_type("B", 3);
    add_type("C", 3);
    add_method("First", NO_PARAMETERS);
    add_method("Second", NO_PARAMETERS);
    add_method("Third", NO_PARAMETERS);
    ROW(CP_TABLE_METHOD_PTR, 3);
    ROW(CP_TABLE_METHOD_PTR, 1);
    ROW(CP_TABLE_METHOD_PTR, 2);
    ROW(CP_TABLE_NESTED_CLASS, 3, 2);
    ROW(CP_TABLE_NESTED_CLASS, 2, 1);
    const struct cp_metadata *metadata = build();

    struct cp_rows methods = cp_metadata_type_methods(metadata, TYPE(1));
    assert_int_equal(methods.count, 2);
    assert_int_equal(cp_rows_token(&methods, 0), METHOD(3));
    assert_int_equal(cp_metadata_find_type(metadata, "", "A"), TYPE(1));
    assert_int_equal(cp_metadata_find_type(metadata, "", "B"), 0);
    assert_method_name(2, "A.B.C.Second()");
    assert_method_name(3, "A.Third()");
    assert_method_name(4, "(failed)");

    for (size_t size = 0; size < builder.image.size; size++) {
        struct cp_metadata cut;
        assert_int_equal(
            cp_metadata_init(&cut, (struct cp_span){builder.image.data, size}, NULL, NULL, NULL),
            CLRPEEK_CORRUPT);
    }
}

TEST(overloads_are_not_guessed)
{
    add_type("Cart", 1);
    add_method("Add", NO_PARAMETERS);
    add_method("Add", ONE_PARAMETER(CP_ELEMENT_I4));
    add_method("<Add>b__1_0", ONE_PARAMETER(CP_ELEMENT_STRING));
    build();
    assert_method_name(3, "Cart.Add+lambda(string)");
}

TEST(names_from_mcs_are_understood)
{
    add_type("Cart", 1);
    add_type("<Items>c__Iterator0", 3);
    add_type("<Items>c__AnonStorey1", 4);
    ROW(CP_TABLE_NESTED_CLASS, 2, 1);
    ROW(CP_TABLE_NESTED_CLASS, 3, 2);
    add_method("Items", ONE_PARAMETER(CP_ELEMENT_I4));
    add_method("<Items`1>m__0", NO_PARAMETERS);
    add_method("MoveNext", NO_PARAMETERS);
    add_method("<>m__0", ONE_PARAMETER(CP_ELEMENT_CHAR));
    build();
    assert_method_name(2, "Cart.Items(int)+lambda()");
    assert_method_name(3, "Cart.Items(int)");
    assert_method_name(4, "Cart.Items(int)+lambda(char)");
}

TEST(cycles_of_nesting_fail)
{
    add_type("A", 1);
    add_type("<MoveNext>d__0", 2);
    ROW(CP_TABLE_NESTED_CLASS, 1, 1);
    ROW(CP_TABLE_NESTED_CLASS, 2, 2);
    add_method("Run", NO_PARAMETERS);
    add_method("MoveNext", NO_PARAMETERS);
    build();
    assert_method_name(1, "(failed)");
    assert_method_name(2, "(failed)");
}

TEST(type_specs_cannot_loop_or_explode)
{
#define SPEC(row) CP_ELEMENT_CLASS, (uint8_t)((row) << 2 | 2)
#define PAIR_OF(row) CP_ELEMENT_GENERICINST, CP_ELEMENT_CLASS, 1 << 2, 2, SPEC(row), SPEC(row)
    add_type("P", 1);
    ROW(CP_TABLE_TYPE_SPEC, blob(SPAN(CP_ELEMENT_I4)));
    for (int row = 2; row <= 30; row++)
        ROW(CP_TABLE_TYPE_SPEC, blob(SPAN(PAIR_OF(row - 1))));
    ROW(CP_TABLE_TYPE_SPEC, blob(SPAN(SPEC(31))));
    add_method("Small", ONE_PARAMETER(SPEC(2)));
    add_method("Huge", ONE_PARAMETER(SPEC(30)));
    add_method("Endless", ONE_PARAMETER(SPEC(31)));
    build();
    assert_method_name(1, "P.Small(P<int, int>)");
    assert_method_name(2, "(failed)");
    assert_method_name(3, "(failed)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compressed_integers_match_the_standard),
        cmocka_unit_test(signatures_refuse_depth_and_false_counts),
        cmocka_unit_test(signatures_carry_the_runtimes_handles),
        cmocka_unit_test_setup(indirect_and_unsorted_tables_are_followed, reset),
        cmocka_unit_test_setup(overloads_are_not_guessed, reset),
        cmocka_unit_test_setup(names_from_mcs_are_understood, reset),
        cmocka_unit_test_setup(cycles_of_nesting_fail, reset),
        cmocka_unit_test_setup(type_specs_cannot_loop_or_explode, reset),
    };
    return cmocka_run_group_tests(tests, NULL, reset);
}
