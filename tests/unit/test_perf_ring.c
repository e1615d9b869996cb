/* Records of perf_event_open that only some kernels, or some settings, give. */
#include "arch/x86_64.h"
#include "target/sampling/perf_ring.h"
#include "unit.h"

/* The first word is left for the header. */
static struct cp_perf_record record_of(uint32_t type, uint64_t *words, size_t size)
{
    struct perf_event_header header = {.type = type, .size = (uint16_t)size};
    memcpy(words, &header, sizeof(header));
    struct cp_perf_ring ring = {{(const uint8_t *)words, size}, 0, size};
    struct cp_perf_record record;
    assert_true(cp_perf_ring_next(&ring, &record));
    return record;
}

static void throttling_has_a_start_and_an_end(void **state CP_UNUSED)
{
    uint64_t words[] = {0, 1234, 7, 8}; /* the time, and two ids */
    struct cp_perf_throttle found;
    assert_true(
        cp_perf_read_throttle(record_of(PERF_RECORD_THROTTLE, words, sizeof(words)), &found));
    assert_true(found.begins);
    assert_int_equal(found.time_ns, 1234);
    assert_true(
        cp_perf_read_throttle(record_of(PERF_RECORD_UNTHROTTLE, words, sizeof(words)), &found));
    assert_false(found.begins);
    assert_false(cp_perf_read_throttle(record_of(PERF_RECORD_LOST, words, sizeof(words)), &found));
    assert_false(
        cp_perf_read_throttle(record_of(PERF_RECORD_THROTTLE, words, sizeof(*words)), &found));
}

static bool has_registers(uint64_t sp, uint64_t pc)
{
    enum {
        ABI = 4,
        SP = 12,
        PC = 13,
        WORD_COUNT = 23, /* the last says that there is no stack */
    };
    static uint8_t spare[CP_PERF_RECORD_MAX];
    uint64_t words[WORD_COUNT] = {[ABI] = PERF_SAMPLE_REGS_ABI_64, [SP] = sp, [PC] = pc};
    struct cp_perf_sample found;
    assert_true(cp_perf_read_sample(
        &cp_cpu_x86_64, record_of(PERF_RECORD_SAMPLE, words, sizeof(words)), spare, &found));
    return cp_register_known(&found.sample.registers, CP_RIP);
}

static void a_worker_of_io_uring_has_no_registers(void **state CP_UNUSED)
{
    assert_false(has_registers(0, 0));
    assert_true(has_registers(0x7000, 0)); /* a call through a null pointer */
    assert_true(has_registers(0x7000, 0x4000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throttling_has_a_start_and_an_end),
        cmocka_unit_test(a_worker_of_io_uring_has_no_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
