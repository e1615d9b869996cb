#include "profiler/reports.h"

#include <inttypes.h>
#include <locale.h>
#include <time.h>

#include "base/unicode.h"

/* ---- Names. Metadata and symbols may hold any bytes. ---- */

static const char *xml_spelling(uint32_t character)
{
    return character == '&'   ? "&amp;"
           : character == '<' ? "&lt;"
           : character == '>' ? "&gt;"
           : character == '"' ? "&quot;"
                              : NULL;
}

/* LCOV cannot escape, and a comma ends a function's name. */
static const char *function_spelling(uint32_t character)
{
    return character == ',' ? ";" : NULL;
}

static void put_text(FILE *out, const char *text, const char *(*spelling)(uint32_t))
{
    while (*text) {
        uint32_t character;
        size_t size = cp_utf8_decode(text, &character);
        const char *other = spelling ? spelling(character) : NULL;
        /* XML allows no controls, nor the last two characters of the basic plane. */
        if (!size || character < ' ' || (character | 1) == 0xffff)
            other = CP_UTF8_REPLACEMENT;
        fwrite(other ? other : text, 1, other ? strlen(other) : size, out);
        text += size ? size : 1;
    }
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    put_text(out, value, xml_spelling);
    fputc('"', out);
}

/* ---- Lines. A line's count is the highest of its statements'. ---- */

struct line {
    const char *file;
    uint32_t number;
    uint64_t hits;
};

typedef CP_VECTOR(struct line) line_list;

struct tally {
    size_t valid, covered;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* In order, each once. The caller frees them. */
static line_list lines_of(const struct cp_covered_method *methods, size_t count)
{
    line_list lines = {0};
    for (const struct cp_covered_method *method = methods; method < methods + count; method++) {
        for (size_t i = 0; i < method->statement_count; i++) {
            const struct cp_statement *statement = &method->statements[i];
            cp_require_memory(cp_vector_push(
                &lines, (struct line){statement->file, statement->line, statement->hits}));
        }
    }
    cp_vector_sort(&lines, compare_lines);
    size_t kept = 0;
    CP_FOR_EACH(line, &lines) {
        if (kept && compare_lines(&lines.items[kept - 1], line) == 0)
            lines.items[kept - 1].hits = cp_max(lines.items[kept - 1].hits, line->hits);
        else
            lines.items[kept++] = *line;
    }
    lines.count = kept;
    return lines;
}

/* The run of one file's lines that starts at `first`. It borrows them. */
static line_list file_run(line_list lines, size_t first)
{
    size_t end = first;
    while (end < lines.count && strcmp(lines.items[end].file, lines.items[first].file) == 0)
        end++;
    return (line_list){lines.items + first, end - first, 0};
}

static struct tally tally_of(line_list lines)
{
    struct tally tally = {lines.count, 0};
    CP_FOR_EACH(line, &lines)
        tally.covered += line->hits != 0;
    return tally;
}

/* How many methods from `first` on are of one class or left out. */
static size_t class_run(const struct cp_covered_assembly *assembly, size_t first)
{
    const struct cp_covered_method *methods = assembly->methods;
    size_t end = first + 1;
    while (methods[first].statement_count && end < assembly->method_count &&
           (!methods[end].statement_count || methods[end].type == methods[first].type))
        end++;
    return end - first;
}

/* ---- LCOV ---- */

static int compare_functions(const void *left, const void *right)
{
    const struct cp_covered_method *a = left, *b = right;
    int order = strcmp(a->statements->file, b->statements->file);
    order = order ? order : strcmp(a->class_name, b->class_name);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->signature, b->signature);
}

/* Overloads on generic arity or the result are told apart by their tokens. */
static void put_function(FILE *out, const struct cp_covered_method *methods, size_t count, size_t i)
{
    put_text(out, methods[i].class_name, function_spelling);
    fputc(':', out);
    put_text(out, methods[i].name, function_spelling);
    put_text(out, methods[i].signature, function_spelling);
    if ((i > 0 && compare_functions(&methods[i - 1], &methods[i]) == 0) ||
        (i + 1 < count && compare_functions(&methods[i], &methods[i + 1]) == 0))
        fprintf(out, " 0x%08x", methods[i].token);
    fputc('\n', out);
}

static void write_lcov_file(FILE *out, line_list lines, const struct cp_covered_method *methods,
                            size_t count)
{
    fputs("TN:\nSF:", out);
    put_text(out, lines.items->file, NULL);
    fputc('\n', out);
    size_t called = 0;
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "FN:%u,", methods[i].statements->line);
        put_function(out, methods, count, i);
    }
    for (size_t i = 0; i < count; i++) {
        called += methods[i].statements->hits != 0;
        fprintf(out, "FNDA:%" PRIu64 ",", methods[i].statements->hits);
        put_function(out, methods, count, i);
    }
    fprintf(out, "FNF:%zu\nFNH:%zu\n", count, called);
    CP_FOR_EACH(line, &lines)
        fprintf(out, "DA:%u,%" PRIu64 "\n", line->number, line->hits);
    fprintf(out, "LF:%zu\nLH:%zu\nend_of_record\n", lines.count, tally_of(lines).covered);
}

static void write_lcov(FILE *out, const struct cp_covered_assembly *assembly)
{
    CP_VECTOR(struct cp_covered_method) methods = {0};
    for (size_t i = 0; i < assembly->method_count; i++) {
        if (assembly->methods[i].statement_count)
            cp_require_memory(cp_vector_push(&methods, assembly->methods[i]));
    }
    if (!methods.count)
        return;
    cp_vector_sort(&methods, compare_functions);
    line_list lines = lines_of(methods.items, methods.count), file;
    for (size_t first = 0, next = 0; first < lines.count; first += file.count) {
        file = file_run(lines, first);
        size_t start = next;
        while (next < methods.count &&
               strcmp(methods.items[next].statements->file, file.items->file) == 0)
            next++;
        write_lcov_file(out, file, methods.items + start, next - start);
    }
    cp_vector_deinit(&lines);
    cp_vector_deinit(&methods);
}

/* ---- Cobertura ---- */

static void put_rates(FILE *out, struct tally tally)
{
    fprintf(out, " line-rate=\"%.4f\" branch-rate=\"0\" complexity=\"0\">\n",
            tally.valid ? (double)tally.covered / (double)tally.valid : 1.0);
}

static void put_lines(FILE *out, line_list lines)
{
    fputs("<lines>\n", out);
    CP_FOR_EACH(line, &lines)
        fprintf(out, "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"false\"/>\n", line->number,
                line->hits);
    fputs("</lines>\n", out);
}

/* A constructor has lines in each file of a partial class that initialises a field. */
static void write_cobertura_method(FILE *out, const struct cp_covered_method *method,
                                   const char *path)
{
    line_list lines = lines_of(method, 1), file;
    for (size_t first = 0; first < lines.count; first += file.count) {
        file = file_run(lines, first);
        if (strcmp(file.items->file, path) != 0)
            continue;
        fputs("<method", out);
        put_attribute(out, "name", method->name);
        put_attribute(out, "signature", method->signature);
        put_rates(out, tally_of(file));
        put_lines(out, file);
        fputs("</method>\n", out);
    }
    cp_vector_deinit(&lines);
}

static void write_cobertura_class(FILE *out, const struct cp_covered_method *methods, size_t count)
{
    line_list lines = lines_of(methods, count), file;
    for (size_t first = 0; first < lines.count; first += file.count) {
        file = file_run(lines, first);
        fputs("<class", out);
        put_attribute(out, "name", methods->class_name);
        put_attribute(out, "filename", file.items->file);
        put_rates(out, tally_of(file));
        fputs("<methods>\n", out);
        for (size_t i = 0; i < count; i++)
            write_cobertura_method(out, &methods[i], file.items->file);
        fputs("</methods>\n", out);
        put_lines(out, file);
        fputs("</class>\n", out);
    }
    cp_vector_deinit(&lines);
}

static struct tally tally_assembly(const struct cp_covered_assembly *assembly)
{
    line_list lines = lines_of(assembly->methods, assembly->method_count);
    struct tally tally = tally_of(lines);
    cp_vector_deinit(&lines);
    return tally;
}

static void write_cobertura(FILE *out, const struct cp_covered_assembly *assemblies)
{
    struct tally total = {0};
    for (const struct cp_covered_assembly *each = assemblies; each; each = each->next) {
        struct tally tally = tally_assembly(each);
        total = (struct tally){total.valid + tally.valid, total.covered + tally.covered};
    }
    fprintf(out,
            "<coverage version=\"" CP_VERSION "\" timestamp=\"%lld\" lines-valid=\"%zu\" "
            "lines-covered=\"%zu\" branches-valid=\"0\" branches-covered=\"0\"",
            (long long)time(NULL), total.valid, total.covered);
    put_rates(out, total);
    fputs("<packages>\n", out);
    for (const struct cp_covered_assembly *each = assemblies; each; each = each->next) {
        fputs("<package", out);
        put_attribute(out, "name", each->name);
        put_rates(out, tally_assembly(each));
        fputs("<classes>\n", out);
        for (size_t i = 0; i < each->method_count; i += class_run(each, i))
            write_cobertura_class(out, &each->methods[i], class_run(each, i));
        fputs("</classes>\n</package>\n", out);
    }
    fputs("</packages>\n</coverage>\n", out);
}

/* ---- Mono's XML ---- */

static void put_method_totals(FILE *out, const struct cp_covered_method *methods, size_t count)
{
    size_t listed = 0, full = 0, partial = 0;
    for (const struct cp_covered_method *method = methods; method < methods + count; method++) {
        size_t ran = 0;
        for (size_t i = 0; i < method->statement_count; i++)
            ran += method->statements[i].hits != 0;
        listed += method->statement_count != 0;
        full += ran && ran == method->statement_count;
        partial += ran && ran < method->statement_count;
    }
    fprintf(out, " method-count=\"%zu\" full=\"%zu\" partial=\"%zu\"/>\n", listed, full, partial);
}

static void write_mono_method(FILE *out, const char *assembly,
                              const struct cp_covered_method *method)
{
    fputs("\t<method", out);
    put_attribute(out, "assembly", assembly);
    put_attribute(out, "class", method->class_name);
    fputs(" name=\"", out);
    put_text(out, method->name, xml_spelling);
    fputc(' ', out);
    put_text(out, method->signature, xml_spelling);
    fputc('"', out);
    put_attribute(out, "filename", method->statements->file);
    fprintf(out, " token=\"%u\">\n", method->token);
    for (size_t i = 0; i < method->statement_count; i++) {
        const struct cp_statement *statement = &method->statements[i];
        fprintf(out,
                "\t\t<statement offset=\"%u\" counter=\"%" PRIu64
                "\" line=\"%u\" column=\"%u\"/>\n",
                statement->il_offset, statement->hits, statement->line, statement->column);
    }
    fputs("\t</method>\n", out);
}

static void write_mono_assembly(FILE *out, const struct cp_covered_assembly *assembly)
{
    const struct cp_covered_method *methods = assembly->methods;
    fputs("\t<assembly", out);
    put_attribute(out, "name", assembly->name);
    put_attribute(out, "guid", assembly->guid);
    put_attribute(out, "filename", assembly->path);
    put_method_totals(out, methods, assembly->method_count);
    for (size_t i = 0; i < assembly->method_count; i += class_run(assembly, i)) {
        if (!methods[i].statement_count)
            continue;
        fputs("\t<class", out);
        put_attribute(out, "name", methods[i].class_name);
        put_method_totals(out, &methods[i], class_run(assembly, i));
    }
    for (size_t i = 0; i < assembly->method_count; i++) {
        if (methods[i].statement_count)
            write_mono_method(out, assembly->name, &methods[i]);
    }
}

void cp_write_report(FILE *out, enum cp_coverage_format format,
                     const struct cp_covered_assembly *assemblies)
{
    /* The program's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    cp_require_memory(plain);
    locale_t previous = uselocale(plain);
    if (format != CP_LCOV)
        fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    if (format == CP_COBERTURA) {
        write_cobertura(out, assemblies);
    } else {
        fputs(format == CP_LCOV ? "" : "<coverage version=\"0.3\">\n", out);
        for (const struct cp_covered_assembly *each = assemblies; each; each = each->next)
            (format == CP_LCOV ? write_lcov : write_mono_assembly)(out, each);
        fputs(format == CP_LCOV ? "" : "</coverage>\n", out);
    }
    uselocale(previous);
    freelocale(plain);
}
