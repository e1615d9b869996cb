/* What a profiler remembers of code that is replaced between two of its reads. */
#include "arch/x86_64.h"
#include "runtime/images.h"
#include "target/sampling/sample_view.h"
#include "unit.h"

enum {
    START = 0x100000,
    SIZE = 3 * CP_SNAPSHOT_SMALL_READ + 5,
};

static uint8_t content;

static cp_status read_content(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                              size_t *done)
{
    (void)memory, (void)address;
    memset(buffer, content, size);
    *done = size;
    return CLRPEEK_OK;
}

static void replace_content(void *step)
{
    content += *(uint8_t *)step;
}

static cp_status open_while_replacing(uint8_t step)
{
    struct cp_source source = {.memory = {read_content}};
    struct cp_images images;
    cp_images_init(&images, &source, NULL, 0, NULL);
    images.watch = (struct cp_image_watch){&source.memory, replace_content, &step};
    struct cp_image_location location = {{START, START + SIZE}, CP_IMAGE_FILE, {0}};
    const struct cp_image *image;
    cp_status status = cp_images_open(&images, &location, &image, NULL);
    cp_images_close_all(&images);
    return status;
}

TEST(an_image_is_not_kept_under_the_hash_of_another)
{
    assert_int_equal(open_while_replacing(1), CLRPEEK_CHANGED);
    assert_int_not_equal(open_while_replacing(0), CLRPEEK_CHANGED);
}

TEST(a_log_has_the_hash_of_what_was_read)
{
    struct cp_source source = {.memory = {read_content}, .cpu = &cp_cpu_x86_64};
    static struct cp_sample_view view;
    static const struct cp_sample sample;
    cp_read_log log = {0};
    cp_sample_view_init(&view, &source);
    cp_sample_view_show(&view, &sample);
    view.log = &log;
    uint8_t bytes[SIZE];
    struct cp_reader reader = cp_reader_over(&view.snapshot.memory);
    cp_read_u8(&reader, START);
    cp_read_bytes(&reader, START + SIZE, bytes, SIZE);
    assert_int_equal(view.log_hash, cp_sample_view_hash(&view, log.items, log.count));

    content++;
    cp_sample_view_renew(&view);
    assert_int_not_equal(view.log_hash, cp_sample_view_hash(&view, log.items, log.count));
    cp_vector_deinit(&log);
    cp_sample_view_forget(&view);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_is_not_kept_under_the_hash_of_another),
        cmocka_unit_test(a_log_has_the_hash_of_what_was_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
