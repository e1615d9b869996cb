using System;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Busy;

interface IShape
{
    int Sides();
}

struct Triangle : IShape
{
    public int Sides() => 3;
}

class Square : IShape
{
    public int Sides() => 4;
}

class Circle : IShape
{
    public int Sides() => 0;
}

class Link
{
    public Link Next;
}

/// <summary>Threads that never rest, each in code that is hard to unwind at some instructions.</summary>
static unsafe class Program
{
    static readonly IShape[] shapes = [new Triangle(), new Square(), new Circle()];
    static readonly Func<int, int> multicast = (Func<int, int>)Leaf + Leaf + Framed;
    static readonly int[] numbers = new int[64];
    static readonly Link old = new();
    static readonly Link nothing = null;

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [DllImport("libc", SetLastError = true)]
    static extern nuint strlen(string text);

    static void Main(string[] arguments)
    {
        Func<int, int>[] jobs = [Calls, Dispatch, Allocate, Throws, Faults, Interop, Library, Compile];
        if (arguments is [string only])
            jobs = [only == nameof(Chain) ? Chain : jobs.Single(job => job.Method.Name == only)];
        foreach (Func<int, int> job in jobs)
            Park.Start(job.Method.Name, () => Forever(job));
        Park.Ready();
        Park.Serve();
    }

    [MethodImpl(Park.NoInlining)]
    static void Forever(Func<int, int> job)
    {
        for (int round = Park.Record(); ; round++)
            job(round & 0xffff);
    }

    // Short methods, so that most instructions are in a prologue or an epilogue.
    [MethodImpl(Park.Optimized)]
    static int Calls(int n) => Saves(n, n + 1) + Saves(n + 2, n + 3);

    [MethodImpl(Park.Optimized)]
    static int Saves(int a, int b) => Framed(a) * a + Framed(b) * b + Framed(a ^ b);

    [MethodImpl(Park.Optimized)]
    static int Framed(int n)
    {
        byte* bytes = stackalloc byte[(n & 15) + 1];
        return Leaf(*bytes) + n;
    }

    [MethodImpl(Park.Optimized)]
    static int Leaf(int n) => n + 1;

    // Dispatch stubs, unboxing stubs, shuffle thunks and the multicast stub.
    [MethodImpl(Park.Optimized)]
    static int Dispatch(int n) => shapes[0].Sides() + shapes[1].Sides() + shapes[n % 3].Sides() + multicast(n);

    // Write barriers and allocation helpers. The collections signal and hijack the other threads.
    [MethodImpl(Park.Optimized)]
    static int Allocate(int n)
    {
        var link = new Link();
        for (int i = 0; i < 8; i++)
            old.Next = link;
        if (n == 0)
            GC.Collect(0);
        return n;
    }

    // Links fill the callee-saved registers while the next is made.
    [MethodImpl(Park.Optimized)]
    static int Chain(int n)
    {
        for (Link a = old, b = old, c = old, d = old, e = old; ;)
        {
            (a, b, c, d, e) = (b, c, d, e, new Link());
            a.Next = b.Next = c.Next = d.Next = null;
        }
    }

    [MethodImpl(Park.NoInlining)]
    static int Throws(int n)
    {
        try
        {
            return Rethrow(n);
        }
        catch (ArgumentException) when (Leaf(n) > 0)
        {
            return Leaf(n);
        }
    }

    [MethodImpl(Park.NoInlining)]
    static int Rethrow(int n)
    {
        try
        {
            throw new FormatException();
        }
        catch (FormatException inner)
        {
            throw new ArgumentException("again", inner);
        }
        finally
        {
            Leaf(n);
        }
    }

    [MethodImpl(Park.NoInlining)]
    static int Faults(int n)
    {
        try
        {
            return Store(nothing);
        }
        catch (NullReferenceException)
        {
            return n;
        }
    }

    // This faults inside the write barrier.
    [MethodImpl(Park.Optimized)]
    static int Store(Link link) => (link.Next = old) == null ? 0 : 1;

    [MethodImpl(Park.NoInlining)]
    static int Interop(int n)
    {
        int* items = stackalloc int[] { 3, n, 1, 2 };
        qsort(items, 4, sizeof(int), &Compare);
        return (int)strlen("marshalled");
    }

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right) => *left - *right;

    // ReadyToRun code that moves up the tiers as it runs.
    [MethodImpl(Park.NoInlining)]
    static int Library(int n) =>
        numbers.Select((_, i) => (n + i).ToString()).Order().ToDictionary(text => text).Count;

    // The compiler itself, and code that is freed again.
    [MethodImpl(Park.NoInlining)]
    static int Compile(int n)
    {
        var method = new DynamicMethod("Fleeting", typeof(int), []);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldc_I4, n);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int>>()();
    }
}
