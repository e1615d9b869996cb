using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Heap;

[StructLayout(LayoutKind.Explicit)]
struct Mixed
{
    [FieldOffset(0)] public long Before;
    [FieldOffset(8)] public object A;
    [FieldOffset(16)] public long Between;
    [FieldOffset(24)] public object B;
    [FieldOffset(32)] public object C;
    [FieldOffset(40)] public long After;

    public static Mixed Make() => new() { Before = -1, A = "a", Between = -1, B = new(), C = new Link[1], After = -1 };
}

record struct Pair(object Left, object Right);

[InlineArray(3)]
struct Three
{
    Mixed first;
}

class Base
{
    public object Inherited = new();
    public long Number = -1;
}

class Derived<T> : Base
{
    public T Value;
    public Mixed Inline = Mixed.Make();
    public Three Repeated;
}

class Young0 { }
class Young1 { }
struct Large { public long Value; }
struct Pinned { public long Value; }

/// <summary>Objects of every layout, in every generation.</summary>
static class Shapes
{
    static readonly List<object> kept = new();

    public static object Shared => kept[0];

    static object OfCollectibleType()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        return Activator.CreateInstance(assembly.DefineDynamicModule("Plugin").DefineType("Heap.Collectible").CreateType());
    }

    [MethodImpl(Park.NoInlining)]
    public static void Make()
    {
        var derived = new Derived<string> { Value = "a literal, which is frozen" };
        derived.Repeated[0] = derived.Repeated[2] = Mixed.Make();
        object collectible = OfCollectibleType();
        kept.AddRange(new object[]
        {
            derived,
            new Derived<Pair> { Value = new(new(), new()) },
            Mixed.Make(),
            new Mixed[0],
            new Mixed[,] { { Mixed.Make(), default }, { default, Mixed.Make() } },
            new object[,,] { { { new(), null, "x" } } },
            Array.CreateInstance(typeof(string), new[] { 3 }, new[] { 5 }),
            new Pair[] { new(new(), null), new(null, new()) },
            collectible,
            OfCollectibleType(),
            Array.CreateInstance(collectible.GetType(), 2),
            // These two are longer than a batch of edges, and than a window.
            Enumerable.Range(0, 50_000).Select(i => i % 3 == 0 ? null : derived).ToArray(),
            Enumerable.Repeat(Mixed.Make(), 10_000).ToArray(),
            new Large[50_000],
            GC.AllocateArray<Pinned>(100, pinned: true),
            Enumerable.Range(0, 1000).Select(_ => string.Concat("repeated ", "a thousand times".AsSpan())).ToArray(),
            Enumerable.Range(0, 3).Select(_ => new string('é', 200_000)).ToArray(),
            Enumerable.Range(0, 200).Select(_ => string.Concat("\u001b[31m\n", "<b>\0\ud800".AsSpan())).ToArray(),
            new string('é', 199_999) + "!",
        });
        // Large objects do not move, so the dead among them leave holes.
        kept.Add(Enumerable.Range(0, 6).Select(_ => new byte[100_000]).Where((_, i) => i % 2 == 1).ToArray());
        Damage.Prepare();
    }

    [DllImport("libc")]
    static extern unsafe int pthread_create(out nint thread, nint attributes, delegate* unmanaged<nint, nint> body, nint argument);

    [DllImport("libc")]
    static extern int pthread_join(nint thread, nint result);

    [UnmanagedCallersOnly]
    static nint AllocateAndExit(nint argument)
    {
        kept.Add(new object());
        return 0;
    }

    [MethodImpl(Park.NoInlining)]
    public static unsafe void MakeYoung()
    {
        kept.Add(new Young1());
        GC.Collect(0);
        kept.Add(new Young0());
        // Each thread leaves a hole where it would allocate next.
        for (int i = 0; i < 3; i++)
            Park.Start($"allocator {i}", () => Park.Here());
        // So does a native thread that has gone, until the runtime gets round to it.
        pthread_create(out nint thread, 0, &AllocateAndExit, 0);
        pthread_join(thread, 0);
    }
}
