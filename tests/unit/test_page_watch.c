#include "child.h"

#include "target/page_watch.h"

enum {
    PAGE = CP_WATCHED_PAGE,
    PAGES = 4,
};

/* A child shares these bytes, so that the test can change what it reads from there. */
struct scene {
    uint8_t *bytes;
    pid_t pid;
    struct cp_source *source;
    struct cp_watch terms;
    cp_range_set pages, ignored;
    struct cp_page_watch watch;
};

static struct cp_range range_of(const struct scene *scene, size_t start, size_t end)
{
    return (struct cp_range){(uintptr_t)scene->bytes + start, (uintptr_t)scene->bytes + end};
}

static void begin(struct scene *scene)
{
    *scene = (struct scene){.bytes = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    memset(scene->bytes, 1, (size_t)PAGES * PAGE);
    scene->pid = spawn_ready(park);
    scene->source = open_process(scene->pid);
    scene->watch = (struct cp_page_watch){cp_process_of(scene->source), &scene->terms,
                                          .key = cp_page_key_make(), .ignored = &scene->ignored};
    assert_true(cp_range_set_add(&scene->pages, range_of(scene, 0, (size_t)PAGES * PAGE)));
    assert_true(cp_range_set_add(&scene->ignored, range_of(scene, PAGE - 8, PAGE + 8)));
}

static void end(struct scene *scene)
{
    cp_page_watch_clear(&scene->watch);
    cp_vector_deinit(&scene->pages);
    cp_vector_deinit(&scene->ignored);
    cp_source_close(scene->source);
    end_child(scene->pid);
}

static void hash(struct scene *scene, bool rehashes)
{
    assert_int_equal(cp_page_watch_set(&scene->watch, &scene->pages, rehashes, NULL), CLRPEEK_OK);
}

/* These two give a bit for each page. */
static unsigned fitting(struct scene *scene)
{
    unsigned bits = 0;
    for (size_t i = 0; i < PAGES; i++) {
        const uint8_t *page = scene->bytes + i * PAGE;
        bits |= (unsigned)cp_page_watch_check(&scene->watch, (uintptr_t)page, page) << i;
    }
    return bits;
}

static unsigned restless(const struct scene *scene)
{
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    assert_true(cp_page_watch_list_restless(&scene->watch, &pages));
    unsigned bits = 0;
    for (size_t i = 0; i < PAGES; i++)
        bits |= (unsigned)cp_range_set_has(&pages, (uintptr_t)scene->bytes + i * PAGE) << i;
    return bits;
}

TEST(only_the_ignored_bytes_may_change)
{
    struct scene scene;
    begin(&scene);
    hash(&scene, true);
    memset(scene.bytes + PAGE - 8, 2, 16);
    assert_int_equal(fitting(&scene), 0xf);
    scene.bytes[PAGE - 9]++;
    assert_int_equal(fitting(&scene), 0xe);
    scene.bytes[PAGE + 8]++;
    assert_int_equal(fitting(&scene), 0xc);
    end(&scene);
}

TEST(a_hash_does_not_vouch_for_what_it_ignored)
{
    struct scene scene;
    begin(&scene);
    hash(&scene, true);
    scene.ignored.count = 0;
    assert_int_equal(fitting(&scene), 0xc);
    cp_page_watch_forget(&scene.watch, &scene.pages);
    hash(&scene, false);
    assert_int_equal(fitting(&scene), 0xf);
    end(&scene);
}

TEST(a_glimpse_finds_restless_pages_and_confirms_none)
{
    struct scene scene;
    begin(&scene);
    assert_true(cp_page_watch_expect(&scene.watch, &scene.pages));
    cp_page_watch_glimpse(&scene.watch, (uintptr_t)scene.bytes,
                          (struct cp_span){scene.bytes, (size_t)3 * PAGE});
    assert_false(cp_page_watch_trusts(&scene.watch, (uintptr_t)scene.bytes));
    scene.bytes[(size_t)2 * PAGE]++;
    scene.bytes[(size_t)3 * PAGE]++;
    hash(&scene, false);
    hash(&scene, true);
    assert_int_equal(restless(&scene), 0x4);
    assert_int_equal(fitting(&scene), 0xf);
    end(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(only_the_ignored_bytes_may_change),
        CHILD_TEST(a_hash_does_not_vouch_for_what_it_ignored),
        CHILD_TEST(a_glimpse_finds_restless_pages_and_confirms_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
