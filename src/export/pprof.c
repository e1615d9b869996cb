/* pprof's gzipped protocol buffer. Messages that follow one another merge into one, so each record
 * is written as a profile of its own, and the whole is never in memory. */
#include <zlib.h>

#include "export/export.h"
#include "pprof.pb-c.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    OUTPUT_SIZE = 16 * 1024,
    MAPPING_ID = 1,
};

struct writer {
    ProtobufCBuffer buffer; /* first, so that the callback can find the rest */
    struct cp_sink *out;
    z_stream gzip;
    json_t *strings; /* each one's index */
};

static void compress_bytes(struct writer *writer, const uint8_t *bytes, size_t size, int flush)
{
    writer->gzip.next_in = (uint8_t *)bytes;
    writer->gzip.avail_in = (uInt)size;
    do {
        uint8_t output[OUTPUT_SIZE];
        writer->gzip.next_out = output;
        writer->gzip.avail_out = sizeof(output);
        deflate(&writer->gzip, flush);
        cp_sink_write(writer->out, output, sizeof(output) - writer->gzip.avail_out);
    } while (writer->gzip.avail_out == 0);
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    compress_bytes((struct writer *)buffer, bytes, size, Z_NO_FLUSH);
}

/* Its index in the table, to which it is added if it is new. */
static int64_t string_index(struct writer *writer, const char *text)
{
    text = text ? text : "";
    const json_t *known = json_object_get(writer->strings, text);
    if (known)
        return json_integer_value(known);
    int64_t index = (int64_t)json_object_size(writer->strings);
    CP_AUTO_FREE char *valid = cp_utf8_repair(text);
    if (!valid || json_object_set_new_nocheck(writer->strings, text, json_integer(index)) != 0) {
        cp_sink_require(writer->out, NULL);
        return 0;
    }
    CpPprof__Profile part = CP_PPROF__PROFILE__INIT;
    part.n_strings = 1;
    part.strings = &valid;
    cp_pprof__profile__pack_to_buffer(&part, &writer->buffer);
    return index;
}

static CpPprof__ValueType value_type(struct writer *writer, const char *type, const char *unit)
{
    CpPprof__ValueType value = CP_PPROF__VALUE_TYPE__INIT;
    value.type = string_index(writer, type);
    value.unit = string_index(writer, unit);
    return value;
}

/* They are named as in Go's profiles, by which viewers know them. */
static CpPprof__ValueType weight_type(struct writer *writer, const struct clrpeek_profile *profile)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_ALLOCATIONS)
        return value_type(writer, "alloc_space", "bytes");
    if (profile->kind == CLRPEEK_PROFILE_OF_LOCKS)
        return value_type(writer, "delay", "nanoseconds");
    return value_type(writer, profile->is_wall ? "wall" : "cpu", "nanoseconds");
}

static void write_head(struct writer *writer, const struct cp_recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    string_index(writer, "");
    CpPprof__ValueType count = value_type(writer, "samples", "count");
    CpPprof__ValueType weight = weight_type(writer, profile);
    CpPprof__ValueType period = profile->kind == CLRPEEK_PROFILE_OF_ALLOCATIONS
                                    ? value_type(writer, "space", "bytes")
                                    : weight;

    /* This tells readers that the names are final, and that there is no program to look them up in.
     */
    CpPprof__Mapping mapping = CP_PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.file = string_index(writer, recording->process->runtime);
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;

    int64_t *comments =
        cp_sink_require(writer->out, calloc(profile->warning_count + 1, sizeof(*comments)));
    if (!comments)
        return;
    comments[0] = string_index(writer, recording->title);
    for (size_t i = 0; i < profile->warning_count; i++)
        comments[i + 1] = string_index(writer, profile->warnings[i]);

    CpPprof__Profile part = CP_PPROF__PROFILE__INIT;
    part.n_sample_types = 2;
    part.sample_types = (CpPprof__ValueType *[]){&count, &weight};
    part.n_mappings = 1;
    part.mappings = (CpPprof__Mapping *[]){&mapping};
    part.time_ns = (int64_t)profile->began_ns;
    part.duration_ns = (int64_t)profile->duration_ns;
    part.period_type = &period;
    part.period = (int64_t)profile->period_ns;
    part.n_comments = profile->warning_count + 1;
    part.comments = comments;
    cp_pprof__profile__pack_to_buffer(&part, &writer->buffer);
    free(comments);
}

/* A function has the file here, and ours may span several. Readers merge functions that are equal.
 */
static void write_location(struct writer *writer, const struct clrpeek_location *place)
{
    CpPprof__Function function = CP_PPROF__FUNCTION__INIT;
    function.id = place->index + 1;
    function.name = string_index(writer, place->function->name);
    function.file = string_index(writer, place->file ? place->file : place->function->module);
    CpPprof__Line line = CP_PPROF__LINE__INIT;
    line.function_id = function.id;
    line.line = place->line;
    CpPprof__Location location = CP_PPROF__LOCATION__INIT;
    location.id = place->index + 1;
    location.mapping_id = MAPPING_ID;
    location.n_lines = 1;
    location.lines = (CpPprof__Line *[]){&line};

    CpPprof__Profile part = CP_PPROF__PROFILE__INIT;
    part.n_functions = part.n_locations = 1;
    part.functions = (CpPprof__Function *[]){&function};
    part.locations = (CpPprof__Location *[]){&location};
    cp_pprof__profile__pack_to_buffer(&part, &writer->buffer);
}

static void write_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct writer *writer = context;
    CpPprof__Label thread = CP_PPROF__LABEL__INIT;
    thread.key = string_index(writer, "thread");
    thread.text = string_index(writer, stack->thread);
    CpPprof__Sample sample = CP_PPROF__SAMPLE__INIT;
    sample.n_location_ids = stack->location_count;
    sample.location_ids =
        cp_sink_require(writer->out, calloc(stack->location_count, sizeof(*sample.location_ids)));
    if (!sample.location_ids)
        return;
    for (size_t i = 0; i < stack->location_count; i++)
        sample.location_ids[i] = stack->locations[i]->index + 1;
    sample.n_values = 2;
    sample.values = (int64_t[]){(int64_t)stack->samples, (int64_t)stack->weight};
    sample.n_labels = 1;
    sample.labels = (CpPprof__Label *[]){&thread};

    CpPprof__Profile part = CP_PPROF__PROFILE__INIT;
    part.n_samples = 1;
    part.samples = (CpPprof__Sample *[]){&sample};
    cp_pprof__profile__pack_to_buffer(&part, &writer->buffer);
    free(sample.location_ids);
}

void cp_write_pprof(struct cp_sink *out, const struct cp_recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    struct writer writer = {{append}, out, .strings = json_object()};
    if (!writer.strings ||
        deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        json_decref(writer.strings);
        cp_sink_require(out, NULL);
        return;
    }
    write_head(&writer, recording);
    for (size_t i = 0; i < profile->location_count; i++)
        write_location(&writer, profile->locations[i]);
    recording->visit(recording->stacks, write_stack, &writer);
    compress_bytes(&writer, NULL, 0, Z_FINISH);
    deflateEnd(&writer.gzip);
    json_decref(writer.strings);
}
