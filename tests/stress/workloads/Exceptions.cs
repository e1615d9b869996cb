using System;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using static Stress;

// Funclets of each kind, and exceptions that start, end and collide inside them.
static class Exceptions
{
    static readonly Action<object>[] Cases =
    {
        Catch, CatchUnoptimised, Filters, ThrowInFilter, CatchInFilter, Finallies, ThrowInFinally,
        ThrowInCatch, CatchInCatch, Rethrow, Dispatch, GenericCatch<InvalidOperationException>,
        ThroughRuntime,
    };

    public static void Run()
    {
        object kept = New();
        try { Cases[Random.Shared.Next(Cases.Length)](New()); }
        catch (Exception e) when (Point()) { Point(); Use(e); }
        Use(kept);
    }

    [MethodImpl(NoInline)]
    static void Throw(object argument, int depth = 2)
    {
        object dead = New();
        if (depth == 0)
            throw new InvalidOperationException();
        Throw(dead, depth - 1);
        Use(dead, argument);
    }

    [MethodImpl(Unoptimised)]
    static void ThrowUnoptimised(object argument)
    {
        Pair untracked = new() { First = argument, Second = New() };
        throw new InvalidOperationException(untracked.First.ToString());
    }

    [MethodImpl(NoInline)]
    static void Catch(object argument)
    {
        object onlyInTry = New(), onlyInCatch = New(), afterwards = New();
        try { Throw(onlyInTry); Use(onlyInTry); }
        catch (InvalidOperationException e) { Point(); Spin(e, onlyInCatch); Use(e, onlyInCatch); }
        Point();
        Use(argument, afterwards);
    }

    [MethodImpl(Unoptimised)]
    static void CatchUnoptimised(object argument)
    {
        object local = New();
        try { ThrowUnoptimised(local); }
        catch (InvalidOperationException e) when (Point()) { Point(); Use(e, local, argument); }
    }

    [MethodImpl(NoInline)]
    static void Filters(object argument)
    {
        object inFilter = New();
        Pair untracked = new() { First = New(), Second = New() };
        try
        {
            try { Throw(argument); }
            catch (Exception e) when (Spin(e, inFilter) == 1) { }
            finally { Point(); }
        }
        catch (Exception e) when (Point() && inFilter != e) { Point(); }
        Use(untracked.ToString(), argument);
    }

    [MethodImpl(NoInline)]
    static bool Fail(object argument)
    {
        try { Throw(argument); }
        finally { Point(); }
        return true;
    }

    [MethodImpl(NoInline)]
    static void ThrowInFilter(object argument)
    {
        try { ThrowUnoptimised(argument); }
        catch (Exception e) when (Fail(e)) { }
        catch (Exception e) { Point(); Use(e, argument); }
    }

    [MethodImpl(NoInline)]
    static void CatchInFilter(object argument)
    {
        static bool Survive(object value) { Catch(value); return true; }
        try { Throw(argument); }
        catch (Exception e) when (Survive(e)) { Use(argument); }
    }

    [MethodImpl(NoInline)]
    static void Finallies(object argument)
    {
        object outer = New(), inner = New();
        try
        {
            try
            {
                if (Random.Shared.Next(4) != 0)
                    Fail(argument);
            }
            finally { Point(); Spin(inner, outer); Use(inner); }
        }
        finally { Point(); Catch(outer); Use(outer, argument); }
    }

    [MethodImpl(NoInline)]
    static void ThrowInFinally(object argument)
    {
        object local = New();
        try
        {
            try { Throw(argument); }
            finally { Point(); Fail(local); }
        }
        finally { Point(); Use(local); }
    }

    [MethodImpl(NoInline)]
    static void ThrowInCatch(object argument)
    {
        try
        {
            try { Fail(argument); }
            catch (Exception e) { Point(); throw new ArgumentException("outer", e); }
        }
        catch (ArgumentException e) when (Point()) { Point(); Fail(e); Use(argument); }
    }

    [MethodImpl(NoInline)]
    static void CatchInCatch(object argument)
    {
        try { Throw(argument); }
        catch (Exception first)
        {
            object local = New();
            try { Fail(local); }
            catch (Exception second) when (Point()) { Point(); Finallies(second); Use(local); }
            finally { Point(); Use(first); }
        }
        Use(argument);
    }

    [MethodImpl(NoInline)]
    static void Rethrow(object argument)
    {
        try { Fail(argument); }
        catch (Exception) { Point(); Use(argument); throw; }
        finally { Point(); }
    }

    [MethodImpl(NoInline)]
    static void Dispatch(object argument)
    {
        ExceptionDispatchInfo saved = null;
        try { Rethrow(argument); }
        catch (Exception e) { saved = ExceptionDispatchInfo.Capture(e); }
        saved.Throw();
    }

    [MethodImpl(NoInline)]
    static void GenericCatch<T>(object argument) where T : Exception
    {
        try { Throw(argument); }
        catch (T e) { Point(); Use(e, new T[1], argument); }
    }

    // The exception crosses native frames of the runtime: those of a first reflected call.
    [MethodImpl(NoInline)]
    static void ThroughRuntime(object argument)
    {
        try { ((Action<object>)Rethrow).Method.Invoke(null, new[] { argument }); }
        catch (Exception e) when (Point()) { Point(); Use(e, argument); }
    }
}

// Exceptions that the CPU or a helper raises, in frames with and without handlers of their own.
static class Faults
{
    class Node { public Node Next; public object Value = New(); }

    public static void Run()
    {
        var node = new Node { Next = new Node() };
        try
        {
            switch (Random.Shared.Next(7))
            {
                case 0: Use(Chase(node)); break;
                case 1: Use(ChaseUnoptimised(node)); break;
                case 2: Use(ChaseAndCatch(node)); break;
                case 3: Use(Divide(node, 0)); break;
                case 4: Store(null, node); break;
                case 5: Use((string)node.Value); break;
                case 6: ((IDisposable)node.Next.Next).Dispose(); break;
            }
        }
        catch (Exception e) when (Point(8)) { Point(); Use(e, node); }
    }

    [MethodImpl(Optimised)]
    static object Chase(Node node)
    {
        for (;;)
            node = node.Next;
    }

    [MethodImpl(Unoptimised)]
    static object ChaseUnoptimised(Node node) => node.Next.Next.Value;

    [MethodImpl(Optimised)]
    static object ChaseAndCatch(Node node)
    {
        object local = New();
        try { return node.Next.Next.Value; }
        catch (NullReferenceException) when (Point(8)) { Point(); return local; }
        finally { Point(); Use(node); }
    }

    [MethodImpl(NoInline)]
    static object Divide(Node node, int divisor) => 7 / divisor == 1 ? node : node.Value;

    // This one faults inside the write barrier.
    [MethodImpl(NoInline)]
    static void Store(Node node, Node next) => Unsafe.NullRef<Node>() = next ?? node;
}
