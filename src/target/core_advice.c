/* What to tell someone whose core lacks a file: which it is, and the command that gets it. */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "target/core_files.h"

/* It is only ever named, for the user to give. */
static const char MICROSOFT_SERVER[] = "https://msdl.microsoft.com/download/symbols";

static void append_shell_word(struct cp_text *text, const char *word)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-=.,/:@%";
    if (*word && !word[strspn(word, PLAIN)]) {
        cp_text_append(text, word);
        return;
    }
    cp_text_append(text, "'");
    for (; *word; word++) {
        /* fish gives a backslash its meaning even between single quotes. */
        if (*word == '\'' || *word == '\\')
            cp_text_printf(text, "'\\%c'", *word);
        else
            cp_text_append_bytes(text, word, 1);
    }
    cp_text_append(text, "'");
}

const char *cp_core_spell_fetch(struct cp_arena *arena, const char *path, const char *sysroot,
                                const struct cp_stores_options *stores)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append(&text, "clrpeek files ");
    append_shell_word(&text, path);
    if (sysroot) {
        cp_text_append(&text, " --sysroot ");
        append_shell_word(&text, sysroot);
    }
    for (size_t i = 0; i < stores->folder_count; i++) {
        cp_text_append(&text, " --symbols ");
        append_shell_word(&text, stores->folders[i]);
    }
    cp_text_append(&text, " --symbol-server");
    return cp_text_keep(&text, arena);
}

const char *cp_likely_symbol_server(const char *path)
{
    static const char *const PREFIXES[] = {"System.",     "Microsoft.",    "libSystem.",
                                           "libcoreclr.", "libclrjit.",    "libclrgc",
                                           "libhostfxr.", "libhostpolicy."};
    const char *name = cp_path_file_name(path);
    bool is_microsofts = strstr(path, "/shared/Microsoft.") || strcmp(name, "dotnet") == 0;
    for (size_t i = 0; i < CP_COUNT_OF(PREFIXES); i++)
        is_microsofts |= cp_starts_with(name, PREFIXES[i]);
    return is_microsofts && !strstr(path, "/lib/mono/") ? MICROSOFT_SERVER : "URL";
}

static void append_pack(struct cp_text *text, const struct cp_core *core, const char *framework,
                        const char *version)
{
    CP_AUTO_TEXT struct cp_text pack = {0};
    cp_text_printf(&pack, "Microsoft.%s.App.Runtime.linux%s-%s@%.*s", framework,
                   core->uses_musl ? "-musl" : "", core->source.cpu->runtime_id,
                   (int)strcspn(version, "/"), version);
    cp_text_append(text, " ");
    append_shell_word(text, pack.failed ? "" : pack.data);
}

/* For a file of a shared framework. The runtime's own pack vouches for that of ASP.NET Core. */
static bool advise_packs(struct cp_text *text, const struct cp_core *core, const char *path)
{
    static const char BASE[] = "/shared/Microsoft.NETCore.App/";
    static const char WEB[] = "/shared/Microsoft.AspNetCore.App/";
    const char *base = strstr(path, BASE), *web = strstr(path, WEB);
    if (!base && !web)
        return false;
    const char *version = base ? base + strlen(BASE) : web + strlen(WEB);
    cp_text_append(text, ", or get it with `dotnet package download");
    append_pack(text, core, "NETCore", version);
    if (!base)
        append_pack(text, core, "AspNetCore", version);
    cp_text_printf(text, " -o %s`",
                   secure_getenv("NUGET_PACKAGES") ? "\"$NUGET_PACKAGES\"" : "~/.nuget/packages");
    return true;
}

cp_status cp_core_fail_without_file(struct cp_core *core, struct cp_core_file *file,
                                    cp_status status, struct clrpeek_error *error)
{
    enum {
        /* Callers put some words before and after the message. */
        ROOM = sizeof(error->message) - 48
    };
    const char *path = file->mappings.items[0]->path;
    struct cp_file_identity identity = cp_core_file_identity(core, file);
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_printf(&text,
                   status == CLRPEEK_NOT_FOUND
                       ? "%s%s is missing; give it with --sysroot"
                       : "%s is not the build that ran%s; give that with --sysroot",
                   path, cp_file_identity_text(&identity).text);
    size_t plain_length = text.length;

    /* A single-file program may have the key, and yet not the assemblies that ran. */
    bool can_fetch = core->source.fetch_command && !file->is_from_store &&
                     *cp_file_identity_key(&identity, path).id;
    if (can_fetch) {
        cp_text_printf(&text, ", or fetch it with `%s %s`", core->source.fetch_command,
                       cp_likely_symbol_server(path));
    } else if (!advise_packs(&text, core, path)) {
        cp_text_append(&text, " DIR, after `cp --parents ");
        append_shell_word(&text, path);
        cp_text_append(&text, " DIR` where it ran");
    }
    if (text.failed) {
        cp_error_set(error, status, "%s cannot be used", path);
    } else if (text.length > ROOM) {
        /* Half a command is worse than none. */
        cp_error_set(error, status, "%.*s%s", (int)plain_length, text.data,
                     can_fetch ? ", or see `clrpeek files`" : "");
    } else {
        cp_error_set(error, status, "%s", text.data);
    }
    return status;
}
