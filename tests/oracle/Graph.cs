using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

/// <summary>Plain graph algorithms over ClrMD's objects, references and roots.</summary>
static class GraphCommands
{
    const int Root = 0, Unreached = -1;

    static ulong Parse(string address) => Convert.ToUInt64(address, 16);

    static int[] Depths(int[][] edges)
    {
        int[] depths = Enumerable.Repeat(Unreached, edges.Length).ToArray();
        depths[Root] = 0;
        for (var queue = new Queue<int>([Root]); queue.TryDequeue(out int node);)
        {
            foreach (int target in edges[node].Where(target => depths[target] == Unreached))
            {
                depths[target] = depths[node] + 1;
                queue.Enqueue(target);
            }
        }
        return depths;
    }

    static List<int> PostOrder(int[][] edges)
    {
        var order = new List<int>();
        var seen = new bool[edges.Length];
        for (var stack = new Stack<(int Node, int Next)>([(Root, 0)]); stack.TryPop(out var top);)
        {
            if (top.Next == edges[top.Node].Length)
            {
                order.Add(top.Node);
                continue;
            }
            stack.Push((top.Node, top.Next + 1));
            int target = edges[top.Node][top.Next];
            if (!seen[target])
                stack.Push((target, 0));
            seen[target] = true;
        }
        return order;
    }

    /// <summary>By iterating to a fixed point, which has nothing in common with clrpeek's way.</summary>
    static int[] Dominators(int[][] edges, List<int> order)
    {
        var ranks = new int[edges.Length];
        for (int rank = 0; rank < order.Count; rank++)
            ranks[order[rank]] = rank;
        int[] dominators = Enumerable.Repeat(Unreached, edges.Length).ToArray();
        dominators[Root] = Root;
        for (bool changed = true; changed;)
        {
            changed = false;
            foreach (int node in Enumerable.Reverse(order))
            {
                foreach (int target in edges[node].Where(target => dominators[target] != Root))
                {
                    int common = node, other = dominators[target] == Unreached ? node : dominators[target];
                    while (common != other)
                        (common, other) = ranks[common] < ranks[other] ? (dominators[common], other) : (common, dominators[other]);
                    changed |= dominators[target] != common;
                    dominators[target] = common;
                }
            }
        }
        return dominators;
    }

    /// <summary>Gives each object's dominator and retained size too.</summary>
    static (int[] Dominators, ulong[] Retained) WriteTypes(Utf8JsonWriter json, ClrObject[] objects, int[][] edges)
    {
        List<int> order = PostOrder(edges);
        int[] dominators = Dominators(edges, order);
        order.Remove(Root);
        var retained = new ulong[objects.Length];
        foreach (int node in order)
            retained[dominators[node]] += retained[node] += objects[node].Size;

        bool IsOutermost(int node)
        {
            int above = dominators[node];
            while (above != Root && objects[above].Type != objects[node].Type)
                above = dominators[above];
            return above == Root;
        }

        json.WriteStartObject("types");
        foreach (var type in order.GroupBy(node => objects[node].Type.MethodTable))
        {
            json.WriteStartObject($"0x{type.Key:x}");
            json.WriteNumber("live_count", type.Count());
            json.WriteNumber("live_bytes", type.Sum(node => (long)objects[node].Size));
            json.WriteNumber("retained", type.Where(IsOutermost).Sum(node => (long)retained[node]));
            json.WriteEndObject();
        }
        json.WriteEndObject();
        return (dominators, retained);
    }

    static IEnumerable<ulong> References(ClrObject item) =>
        item.EnumerateReferences(considerDependantHandles: true).Where(other => !other.IsNull).Select(other => other.Address);

    /// <summary>
    /// graph FILE: the roots are ClrMD's handles, finalizer queue and frozen objects, and those on the file's first two
    /// lines. Those on the second count for depth only where nothing else does. The third lists objects to describe.
    /// The fourth has the statics again, and the depth of what they reach is counted from them.
    /// </summary>
    [Command("graph")]
    static void Graph(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        var lines = File.ReadAllLines(args[0]).Select(line => line.Split(' ', StringSplitOptions.RemoveEmptyEntries).Select(Parse).ToArray()).ToArray();
        ClrObject[] objects = runtime.Heap.EnumerateObjects().Where(item => !item.IsFree).Prepend(default).ToArray();
        var ids = Enumerable.Range(1, objects.Length - 1).ToDictionary(id => objects[id].Address);
        int[] Ids(IEnumerable<ulong> addresses) => addresses.Where(ids.ContainsKey).Select(address => ids[address]).ToArray();
        int[][] edges = objects.Select(item => item.IsNull ? [] : Ids(References(item))).ToArray();
        json.WriteNumber("references", objects.Skip(1).Sum(item => References(item).LongCount()));

        // ClrMD takes the statics of collectible types for roots. Handles hold those of other types.
        edges[Root] = Ids(runtime.Heap.EnumerateRoots().Where(root => root.RootKind is not (ClrRootKind.StaticVar or ClrRootKind.Stack)).Select(root => root.Object.Address));
        int[] depths = Depths(edges);
        json.WriteStartArray("unreached_roots");
        foreach (int id in Ids(lines[0]).Where(id => depths[id] == Unreached))
            json.WriteStringValue($"0x{objects[id].Address:x}");
        json.WriteEndArray();

        var frozen = objects.Skip(1).Select(item => item.Address).Where(address => runtime.Heap.GetSegmentByAddress(address).Kind == GCSegmentKind.Frozen);
        int[] firm = [.. edges[Root], .. Ids(lines[0]), .. Ids(frozen)];
        edges[Root] = Ids(lines[3]);
        int[] staticDepths = Depths(edges);
        edges[Root] = firm;
        int[] firmDepths = Depths(edges);
        edges[Root] = [.. edges[Root], .. Ids(lines[1])];
        depths = Depths(edges);
        json.WriteNumber("live_count", depths.Count(depth => depth > 0));
        var (dominators, retained) = WriteTypes(json, objects, edges);
        json.WriteStartObject("objects");
        foreach (int id in Ids(lines[2]))
        {
            json.WriteStartObject($"0x{objects[id].Address:x}");
            json.WriteNumber("depth", new[] { staticDepths, firmDepths, depths }.Select(each => each[id]).FirstOrDefault(depth => depth != Unreached, Unreached));
            if (dominators[id] != Unreached)
                json.WriteNumber("retained", retained[id]);
            if (dominators[id] > Root)
                json.WriteAddress("dominator", objects[dominators[id]].Address);
            json.WriteStartArray("references");
            foreach (ClrReference reference in objects[id].EnumerateReferencesWithFields(considerDependantHandles: true))
                json.WriteStringValue($"0x{reference.Object.Address:x} {reference.Field?.Name}");
            json.WriteEndArray();
            json.WriteEndObject();
        }
        json.WriteEndObject();
    }

    /// <summary>The first path to the object args[0], as SOS's gcroot finds it.</summary>
    [Command("root-path")]
    static void RootPath(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        int length = 0;
        for (var link = new GCRoot(runtime.Heap, [Parse(args[0])]).EnumerateRootPaths().First().Path; link != null; link = link.Next)
            length++;
        json.WriteNumber("length", length);
    }
}
