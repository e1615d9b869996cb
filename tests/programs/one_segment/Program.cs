using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace OneSegment;

[StructLayout(LayoutKind.Sequential, Size = 200)]
struct Ballast
{
}

class Marker
{
}

class Node
{
    public Node Previous;
    public Ballast Ballast = default;
}

/// <summary>
/// Some 50 MB in a row, in which a walk that starts at a guess goes wrong: between the nodes are
/// arrays that hold copies of nodes, and free space that holds dead ones. The arrays stay among the
/// small objects only if DOTNET_GCLOHThreshold is raised.
/// </summary>
static unsafe class Program
{
    // A round is a tenth shorter than a piece, so that pieces begin in every part of one. With more
    // of the dead the collector would compact.
    const int Rounds = 13, NodeSize = 224, NodesPerRound = 10_000, DecoysPerRound = 3800, DeadPerRound = 3200;

    static Node last;
    static readonly List<byte[]> decoys = new(Rounds);
    static readonly List<Node> doomed = new(Rounds);
    static readonly List<Marker> markers = new(Rounds);

    static byte* Start(object value) => (byte*)Unsafe.As<object, nuint>(ref value);

    static Node Chain(Node previous, int count)
    {
        for (int i = 0; i < count; i++)
            previous = new Node { Previous = previous };
        return previous;
    }

    [MethodImpl(Park.NoInlining)]
    static void Fill()
    {
        for (int round = 0; round < Rounds; round++)
        {
            markers.Add(new Marker());
            last = Chain(last, NodesPerRound);
            byte[] decoy = new byte[DecoysPerRound * NodeSize];
            for (int i = 0; i < DecoysPerRound; i++)
                BitConverter.TryWriteBytes(decoy.AsSpan(i * NodeSize + 8), typeof(Node).TypeHandle.Value.ToInt64());
            decoys.Add(decoy);
            doomed.Add(Chain(null, DeadPerRound));
        }
    }

    [MethodImpl(Park.NoInlining)]
    static string First()
    {
        Node node = last;
        while (node.Previous != null)
            node = node.Previous;
        return $"0x{(nuint)Start(node):x}";
    }

    static void Main()
    {
        Fill();
        for (int i = 0; i < 2; i++)
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        doomed.Clear();
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        Park.Ready(new
        {
            nodes = Rounds * NodesPerRound, node_size = NodeSize, first = First(),
            decoys = decoys.ConvertAll(decoy => (ulong)Start(decoy)), decoy_size = 24 + decoys[0].Length,
            dead_size = DeadPerRound * NodeSize,
        });
        Park.Serve(request => request);
    }
}
