/* Synthetic cores. This is built twice: with the usual pages, and for arm64 with the largest. */
#include "unit.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/procfs.h>

#include "target/elf_image.h"
#include "target/snapshot.h"

enum {
#ifdef LARGE_PAGES
    MACHINE = EM_AARCH64,
    OTHER_MACHINE = EM_X86_64,
    PAGE = 64 * 1024,
#else
    MACHINE = EM_X86_64,
    OTHER_MACHINE = EM_AARCH64,
    PAGE = 4096,
#endif
    HEAP = 0x100000,
    LIBRARY = 0x200000,
    FAULT = 0x1230,
    MAIN_TID = 50,
    CRASHED_TID = 51,
};

/* The host's own record has room only for its own registers. */
union thread_note {
    struct elf_prstatus status;
    uint8_t room[392];
};

static char folder[] = "/tmp/clrpeek-core-XXXXXX";

/* A library with a page each of headers, code and data. */
static struct {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Nhdr note;
    char owner[4], build_id[8];
    _Alignas(PAGE) char code[PAGE];
    char data[PAGE];
} library;

/* A core laid out as the kernel does it. */
static struct {
    Elf64_Ehdr header;
    Elf64_Phdr segments[5];
    uint8_t notes[2048];
    _Alignas(PAGE) char library_page[PAGE];
    char heap[2][PAGE];
} core;

#define CORE_OFFSET(member) offsetof(__typeof__(core), member)

static Elf64_Ehdr header_for(uint16_t type, uint16_t segment_count)
{
    return (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                        .e_type = type,
                        .e_machine = MACHINE,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = segment_count};
}

static Elf64_Phdr load(uint32_t flags, uint64_t offset, uint64_t address, uint64_t stored,
                       uint64_t size)
{
    return (Elf64_Phdr){PT_LOAD, flags, offset, address, 0, stored, size, PAGE};
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    CP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(fd, bytes, size), size);
}

static void add_note_of(const char *owner, uint32_t type, const void *body, uint32_t size)
{
    struct {
        Elf64_Nhdr header;
        char owner[8];
    } note = {{(uint32_t)strlen(owner) + 1, size, type}, ""};
    memcpy(note.owner, owner, strlen(owner));
    uint8_t *at = core.notes + core.segments[0].p_filesz;
    memcpy(mempcpy(at, &note, sizeof(note)), body, size);
    core.segments[0].p_filesz += sizeof(note) + cp_align_up(size, 4);
}

static void add_note(uint32_t type, const void *body, uint32_t size)
{
    add_note_of("CORE", type, body, size);
}

static void build_library(void)
{
    library = (__typeof__(library)){header_for(ET_DYN, 3),
                                    {load(PF_R | PF_X, 0, 0, 2 * PAGE, 2 * PAGE),
                                     load(PF_R | PF_W, 2 * PAGE, 2 * PAGE, PAGE, PAGE),
                                     {.p_type = PT_NOTE, .p_filesz = sizeof(Elf64_Nhdr) + 12}},
                                    {4, 8, NT_GNU_BUILD_ID},
                                    "GNU",
                                    "build-1",
                                    "code",
                                    "data"};
    library.segments[2].p_offset = library.segments[2].p_vaddr =
        offsetof(__typeof__(library), note);
    write_file("lib.so", &library, sizeof(library));
}

static void build_core(int signal)
{
    build_library();
    /* The heap's segments are out of order and overlap. The library's code and data have none. */
    core = (__typeof__(core)){
        .header = header_for(ET_CORE, 5),
        .segments = {{.p_type = PT_NOTE, .p_offset = CORE_OFFSET(notes)},
                     load(PF_R, CORE_OFFSET(library_page), LIBRARY, PAGE, PAGE),
                     load(PF_R | PF_W, CORE_OFFSET(heap[1]), HEAP + PAGE, PAGE, 2 * PAGE),
                     load(PF_R | PF_W, CORE_OFFSET(heap), HEAP, PAGE + 8, PAGE + 8),
                     load(0, 0, HEAP - PAGE, 0, PAGE)}};
    memcpy(core.library_page, &library, PAGE);
    memset(core.heap[0], 'a', PAGE);
    memset(core.heap[1], 'b', PAGE);

    union thread_note thread = {.room = {0}};
    thread.room[sizeof(thread) - 24] = 4; /* arm64's pc, so that it is no worker of the kernel's */
    thread.status.pr_pid = CRASHED_TID;
    thread.status.pr_cursig = (short)signal;
    add_note(NT_PRSTATUS, &thread, sizeof(thread));
    struct elf_prpsinfo process = {.pr_pid = MAIN_TID, .pr_psargs = "app x "};
    add_note(NT_PRPSINFO, &process, sizeof(process));
    const uint64_t auxiliary[] = {AT_PAGESZ, PAGE, AT_NULL, 0};
    add_note(NT_AUXV, auxiliary, sizeof(auxiliary));
    siginfo_t info = {.si_signo = signal, .si_code = SEGV_MAPERR};
    info.si_addr = (void *)FAULT;
    add_note(NT_SIGINFO, &info, sizeof(info));
    struct {
        uint64_t count, page_size, entries[3][3];
        char paths[3][8];
    } files = {3,
               PAGE,
               {{LIBRARY + 2 * PAGE, LIBRARY + 3 * PAGE, 2},
                {LIBRARY, LIBRARY + 2 * PAGE, 0},
                {LIBRARY, LIBRARY + 2 * PAGE, 0}},
               {"/lib.so", "/lib.so", "/lib.so"}};
    add_note(NT_FILE, &files, sizeof(files));
    thread.status.pr_pid = MAIN_TID;
    add_note(NT_PRSTATUS, &thread, sizeof(thread));
}

static struct cp_source *open_core(size_t size)
{
    write_file("core", &core, size);
    struct cp_source *source = NULL;
    struct clrpeek_error error;
    if (cp_source_open_core("core", folder, &source, &error))
        fail_msg("%s", error.message);
    return source;
}

/* The byte at an address, or why there is none. */
static int peek(struct cp_source *source, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(&source->memory);
    uint8_t byte = cp_read_u8(&reader, address);
    return reader.status ? (int)reader.status : byte;
}

static cp_status open_library(struct cp_source *source, bool *verified)
{
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    return cp_source_copy_mapped(source, cp_source_find_region(source, LIBRARY), &copy, verified,
                                 NULL);
}

TEST(a_crash_is_described)
{
    build_core(SIGSEGV);
    struct cp_source *source = open_core(sizeof(core));
    assert_string_equal(source->command, "app x");
    assert_int_equal(source->crash.signal, SIGSEGV);
    assert_int_equal(source->crash.tid, CRASHED_TID);
    assert_int_equal(source->crash.address, FAULT);
    assert_int_equal(source->notes.texts.count, 0);
    struct cp_snapshot *snapshot;
    assert_int_equal(cp_snapshot_take(source, &snapshot, NULL), CLRPEEK_OK);
    assert_int_equal(snapshot->threads.count, 2);
    assert_int_equal(snapshot->threads.items[0].tid, MAIN_TID);
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);

    build_core(SIGSTOP);
    source = open_core(sizeof(core));
    assert_int_equal(source->crash.signal, 0);
    cp_source_close(source);
}

TEST(missing_bytes_have_reasons)
{
    build_core(0);
    struct cp_source *source = open_core(sizeof(core) - 1);
    assert_true(source->notes.gaps);
    assert_int_equal(peek(source, HEAP + PAGE - 1), 'a');
    assert_int_equal(peek(source, HEAP + PAGE + 8), 'b');
    assert_int_equal(peek(source, HEAP + 2 * PAGE - 1), CLRPEEK_TRUNCATED);
    assert_int_equal(peek(source, HEAP + 2 * PAGE), CLRPEEK_NOT_DUMPED);
    assert_int_equal(peek(source, HEAP + 3 * PAGE), CLRPEEK_UNMAPPED);
    assert_int_equal(peek(source, HEAP - 1), CLRPEEK_UNMAPPED);
    assert_int_equal(truncate("core", PAGE), 0);
    assert_int_equal(peek(source, HEAP), CLRPEEK_CHANGED);
    cp_source_close(source);
}

TEST(only_unmodified_parts_of_a_matching_file_stand_in)
{
    build_core(0);
    struct cp_source *source = open_core(sizeof(core));
    bool verified;
    assert_int_equal(open_library(source, &verified), CLRPEEK_OK);
    assert_true(verified);
    assert_int_equal(peek(source, LIBRARY + PAGE), 'c');
    assert_int_equal(peek(source, LIBRARY + 2 * PAGE), CLRPEEK_NOT_DUMPED);
    struct cp_elf_image image;
    assert_true(cp_elf_image_containing(source, LIBRARY + 2 * PAGE, &image));
    assert_string_equal((char *)image.build_id, "build-1");
    cp_source_close(source);

    library.build_id[0]++;
    write_file("lib.so", &library, sizeof(library));
    source = open_core(sizeof(core));
    assert_int_equal(open_library(source, &verified), CLRPEEK_CHANGED);
    assert_int_equal(peek(source, LIBRARY + PAGE), CLRPEEK_NOT_DUMPED);
    cp_source_close(source);
}

TEST(without_dumped_bytes_only_the_size_is_checked)
{
    build_core(0);
    core.segments[1].p_filesz = 0;
    struct cp_source *source = open_core(sizeof(core));
    bool verified;
    assert_int_equal(open_library(source, &verified), CLRPEEK_OK);
    assert_false(verified);
    cp_source_close(source);

    assert_int_equal(truncate("lib.so", 2 * PAGE), 0);
    source = open_core(sizeof(core));
    assert_int_equal(open_library(source, &verified), CLRPEEK_CHANGED);
    cp_source_close(source);
}

static cp_status open_unverified_library(size_t size)
{
    write_file("lib.so", &library, size);
    core.segments[1].p_filesz = 0;
    struct cp_source *source = open_core(sizeof(core));
    bool verified;
    cp_status status = open_library(source, &verified);
    cp_source_close(source);
    return status;
}

TEST(a_file_may_end_early_in_its_last_page)
{
    build_core(0);
    library.segments[1].p_filesz = 8;
    assert_int_equal(open_unverified_library(2 * PAGE + 8), CLRPEEK_OK);
}

TEST(a_file_for_another_cpu_is_another_build)
{
    build_core(0);
    library.header.e_machine = OTHER_MACHINE;
    assert_int_equal(open_unverified_library(sizeof(library)), CLRPEEK_CHANGED);
}

TEST(an_impossible_page_size_is_ignored)
{
    static const uint64_t sizes[] = {0, 2048, 3 * 4096, UINT64_C(1) << 63};
    for (size_t i = 0; i < CP_COUNT_OF(sizes); i++) {
        build_core(0);
        const uint64_t auxiliary[] = {AT_PAGESZ, sizes[i], AT_NULL, 0};
        add_note(NT_AUXV, auxiliary, sizeof(auxiliary));
        struct cp_source *source = open_core(sizeof(core));
        assert_int_equal(source->page_size, PAGE);
        cp_source_close(source);
    }
}

TEST(only_arm64_has_a_note_of_the_thread_pointer_and_signs_addresses)
{
    const bool is_arm64 = MACHINE == EM_AARCH64;
    const uint64_t pointers[] = {HEAP, 0}, signed_address = LIBRARY | UINT64_C(0x007fff8) << 28;
    build_core(0);
    add_note_of("LINUX", NT_ARM_TLS, pointers, sizeof(pointers));
    struct cp_source *source = open_core(sizeof(core));
    struct cp_snapshot *snapshot;
    assert_int_equal(cp_snapshot_take(source, &snapshot, NULL), CLRPEEK_OK);
    assert_int_equal(cp_snapshot_find_thread(snapshot, MAIN_TID)->thread_pointer,
                     is_arm64 ? HEAP : 0);
    assert_int_equal(cp_snapshot_find_thread(snapshot, CRASHED_TID)->thread_pointer, 0);
    assert_int_equal(cp_source_strip(source, signed_address), is_arm64 ? LIBRARY : signed_address);
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
}

TEST(an_extended_segment_count_is_found)
{
    for (int cut_off = 0; cut_off < 2; cut_off++) {
        build_core(0);
        core.header.e_phnum = PN_XNUM;
        core.header.e_shoff = cut_off ? sizeof(core) : CORE_OFFSET(heap[1]);
        memcpy(core.heap[1], &(Elf64_Shdr){.sh_info = 4}, sizeof(Elf64_Shdr));
        struct cp_source *source = open_core(sizeof(core));
        assert_int_equal(peek(source, HEAP), 'a');
        assert_int_equal(cp_source_find_region(source, HEAP - 1) != NULL, cut_off);
        cp_source_close(source);
    }
}

TEST(every_cut_is_an_error_or_a_gap)
{
    build_core(SIGSEGV);
    write_file("core", &core, sizeof(core));
    for (off_t size = sizeof(core) - 1; size >= SELFMAG; size -= size > 4096 ? PAGE / 512 - 1 : 7) {
        assert_int_equal(truncate("core", size), 0);
        struct cp_source *source = NULL;
        cp_status status = cp_source_open_core("core", folder, &source, NULL);
        assert_true(status ? status == CLRPEEK_TRUNCATED && size < PAGE : source->notes.gaps);
        cp_source_close(source);
    }
}

static void assert_refused(const char *path, const char *words)
{
    struct cp_source *source;
    struct clrpeek_error error;
    assert_int_not_equal(cp_source_open_core(path, NULL, &source, &error), CLRPEEK_OK);
    if (!strstr(error.message, words))
        fail_msg("%s", error.message);
}

TEST(other_files_are_named)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"text", "not an ELF"},
        {"MDMP", "minidump"},
        {"\x1f\x8b", "cut short"},
        {"\x28\xb5\x2f\xfd", "cut short"},
        {"\x04\x22\x4d\x18", "lz4 -d"},
        {"\xfd\x37\x7a\x58\x5a", "xz -d"},
    };
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++) {
        write_file("core", cases[i][0], strlen(cases[i][0]));
        assert_refused("core", cases[i][1]);
    }
    assert_refused(folder, "directory");
    assert_refused("/proc/self/exe", "a program");
    build_core(0);
    core.header.e_machine = EM_RISCV;
    write_file("core", &core, sizeof(core));
    assert_refused("core", "RISC-V");
}

static int enter_folder(CP_UNUSED void **state)
{
    return !mkdtemp(folder) || chdir(folder) != 0;
}

static int remove_folder(CP_UNUSED void **state)
{
    return unlink("core") != 0 || unlink("lib.so") != 0 || rmdir(folder) != 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_is_described),
        cmocka_unit_test(missing_bytes_have_reasons),
        cmocka_unit_test(only_unmodified_parts_of_a_matching_file_stand_in),
        cmocka_unit_test(without_dumped_bytes_only_the_size_is_checked),
        cmocka_unit_test(a_file_may_end_early_in_its_last_page),
        cmocka_unit_test(a_file_for_another_cpu_is_another_build),
        cmocka_unit_test(an_impossible_page_size_is_ignored),
        cmocka_unit_test(only_arm64_has_a_note_of_the_thread_pointer_and_signs_addresses),
        cmocka_unit_test(an_extended_segment_count_is_found),
        cmocka_unit_test(every_cut_is_an_error_or_a_gap),
        cmocka_unit_test(other_files_are_named),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
