using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

/// <summary>Marks a static method (ClrRuntime, string[], Utf8JsonWriter) that writes an object's members.</summary>
[AttributeUsage(AttributeTargets.Method)]
class CommandAttribute(string name) : Attribute
{
    public string Name => name;
}

/// <summary>oracle COMMAND PID|CORE [ARGUMENT...]: ClrMD's answer, as one JSON object.</summary>
static class Program
{
    public static void WriteAddress(this Utf8JsonWriter json, string name, ulong address) =>
        json.WriteString(name, $"0x{address:x}");

    static void Main(string[] args)
    {
        var command = typeof(Program).Assembly.GetTypes()
            .SelectMany(type => type.GetMethods(BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic))
            .Single(method => method.GetCustomAttribute<CommandAttribute>()?.Name == args[0])
            .CreateDelegate<Action<ClrRuntime, string[], Utf8JsonWriter>>();

        // No symbol server: the DAC lies beside the runtime. The mapped reader is ClrMD's fastest.
        var options = new DataTargetOptions { SymbolPaths = [], UseLockFreeMemoryMapReader = true };
        using DataTarget target = int.TryParse(args[1], out int pid)
            ? DataTarget.AttachToProcess(pid, suspend: true, options)
            : DataTarget.LoadDump(args[1], options);
        ClrInfo clr = target.ClrVersions.Single();
        string dac = Path.Combine(Path.GetDirectoryName(clr.ModuleInfo.FileName), "libmscordaccore.so");
        using ClrRuntime runtime = clr.CreateRuntime(dac, ignoreMismatch: true);
        using var json = new Utf8JsonWriter(Console.OpenStandardOutput());
        json.WriteStartObject();
        command(runtime, args[2..], json);
        json.WriteEndObject();
    }
}
