using System;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

/// <summary>What `query` is asked in the benchmarks, each in the plainest way that ClrMD allows.</summary>
static class Questions
{
    /// <summary>field-above TYPE FIELD LEAST: counts the instances whose int or long field is greater.</summary>
    [Command("field-above")]
    static void FieldAbove(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        ClrType wanted = runtime.Heap.GetTypeByName(args[0]);
        ClrInstanceField field = wanted.GetFieldByName(args[1]);
        long least = long.Parse(args[2]), count = 0;
        foreach (ClrObject item in runtime.Heap.EnumerateObjects())
        {
            if (item.Type == wanted && (field.Size == 4 ? field.Read<int>(item, false) : field.Read<long>(item, false)) > least)
                count++;
        }
        json.WriteNumber("count", count);
    }

    /// <summary>The objects that refer to the object args[0].</summary>
    [Command("referrers")]
    static void Referrers(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        ulong wanted = Convert.ToUInt64(args[0], 16);
        json.WriteStartArray("sources");
        foreach (ClrObject item in runtime.Heap.EnumerateObjects())
        {
            foreach (ulong target in item.EnumerateReferenceAddresses())
            {
                if (target == wanted)
                    json.WriteStringValue($"0x{item.Address:x}");
            }
        }
        json.WriteEndArray();
    }
}
