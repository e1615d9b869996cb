using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

static class HeapCommands
{
    class Tally
    {
        public long Count;
        public ulong Bytes;
    }

    /// <summary>Count and bytes by type, in the plainest way that ClrMD allows.</summary>
    [Command("census")]
    static void Census(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        var tallies = new Dictionary<ClrType, Tally>(ReferenceEqualityComparer.Instance);
        foreach (ClrObject item in runtime.Heap.EnumerateObjects())
        {
            if (!tallies.TryGetValue(item.Type, out Tally tally))
                tallies[item.Type] = tally = new Tally();
            tally.Count++;
            tally.Bytes += item.Size;
        }
        json.WriteStartArray("types");
        foreach (var (type, tally) in tallies.Where(pair => !pair.Key.IsFree))
        {
            json.WriteStartObject();
            json.WriteAddress("id", type.MethodTable);
            json.WriteString("name", type.Name);
            json.WriteNumber("count", tally.Count);
            json.WriteNumber("bytes", tally.Bytes);
            json.WriteEndObject();
        }
        json.WriteEndArray();
    }

    /// <summary>Writes to the file args[0] what tests/drivers/heap_list.c prints.</summary>
    [Command("heap-list")]
    static void List(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        using var file = new StreamWriter(args[0]);
        ulong free = 0;
        foreach (ClrSegment segment in runtime.Heap.Segments.OrderBy(segment => segment.Start))
        {
            foreach (ClrObject item in segment.EnumerateObjects())
            {
                if (item.IsFree)
                {
                    free += item.Size;
                    continue;
                }
                string generation = segment.GetGeneration(item).ToString().ToLower().Replace("generation", "gen");
                file.Write($"{item.Address:x} {item.Type.MethodTable:x} {item.Size} {generation}");
                foreach (ulong target in item.EnumerateReferences(considerDependantHandles: false).Select(other => other.Address).Order())
                    file.Write($" {target:x}");
                file.WriteLine();
            }
        }
        json.WriteNumber("free_bytes", free);
        json.WriteNumber("unused_bytes", runtime.Heap.EnumerateAllocationContexts().Sum(context => (long)context.Length + 24));
        json.WriteNumber("heaps", runtime.Heap.SubHeaps.Length);
    }

    [Command("duplicates")]
    static void Duplicates(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        var groups = runtime.Heap.EnumerateObjects().Where(item => item.Type.IsString)
            .GroupBy(item => item.AsString(int.MaxValue), StringComparer.Ordinal).ToList();
        json.WriteNumber("count", groups.Sum(group => group.Count()));
        json.WriteNumber("distinct", groups.Count);
        json.WriteNumber("wasted_bytes", groups.Sum(group => group.Skip(1).Sum(item => (long)item.Size)));
    }

    [Command("verify")]
    static void Verify(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        json.WriteStartArray("problems");
        foreach (ObjectCorruption problem in runtime.Heap.VerifyHeap())
            json.WriteStringValue($"0x{problem.Object.Address:x}");
        json.WriteEndArray();
    }
}
