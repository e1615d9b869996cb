using System;
using System.Runtime.CompilerServices;

namespace Graphs;

class Node
{
    public Node Next;
    public object Data;
    public int Id;
}

class Link
{
    public object Next;
}

class Leaf
{
    public long Number;
}

class Far { }

/// <summary>graphs SHAPE OBJECTS: a large heap for benchmarks, with one Far at the end of a path.</summary>
static class Program
{
    const int Lists = 1000;

    static object everything;
    static readonly WeakReference far = new(null);

    /// <summary>Interleaved lists, whose nodes each own a small object.</summary>
    [MethodImpl(Park.Optimized)]
    static object MakeLists(int objects)
    {
        var heads = new Node[Lists];
        for (int i = 0; i < objects / 2; i++)
        {
            object data = (i % 3) switch
            {
                _ when i == 0 => far.Target = new Far(),
                0 => new Leaf { Number = i },
                1 => new byte[i % 64],
                _ => new string('x', i % 20 + 1),
            };
            heads[i % Lists] = new Node { Id = i, Next = heads[i % Lists], Data = data };
        }
        return heads;
    }

    [MethodImpl(Park.Optimized)]
    static object MakeList(int objects)
    {
        object head = far.Target = new Far();
        for (int i = 1; i < objects; i++)
            head = new Link { Next = head };
        return head;
    }

    /// <summary>The worst for caches: each node refers to any two others.</summary>
    [MethodImpl(Park.Optimized)]
    static object MakeRandom(int objects)
    {
        var random = new Random(1);
        var nodes = new Node[objects];
        for (int i = 0; i < objects; i++)
            nodes[i] = new Node { Id = i };
        foreach (Node node in nodes)
            (node.Next, node.Data) = (nodes[random.Next(objects)], nodes[random.Next(objects)]);
        Node last = nodes[0];
        for (int i = 0; i < 100; i++)
            last = last.Next;
        last.Data = far.Target = new Far();
        return nodes[0];
    }

    [MethodImpl(Park.NoInlining)]
    static string AddressOfFar()
    {
        object value = far.Target;
        return $"0x{Unsafe.As<object, nuint>(ref value):x}";
    }

    static void Main(string[] args)
    {
        int objects = int.Parse(args[1]);
        everything = args[0] switch
        {
            "lists" => MakeLists(objects),
            "list" => MakeList(objects),
            "random" => MakeRandom(objects),
            _ => throw new ArgumentException(args[0]),
        };
        GC.Collect();
        GC.Collect();
        Park.Ready(new { far = AddressOfFar() });
        Park.Serve();
        GC.KeepAlive(everything);
    }
}
