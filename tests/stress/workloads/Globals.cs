using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static Stress;

// Handles of each kind, thread statics of threads that come and go, and a busy finalizer queue.
static class Globals
{
    class Finalizable
    {
        readonly object value = New();
        ~Finalizable() { Thread.Sleep(Random.Shared.Next(8) / 7); Use(value); }
    }

    class Critical : System.Runtime.ConstrainedExecution.CriticalFinalizerObject { }

    static class PerType<T>
    {
        [ThreadStatic] public static T Value;
    }

    [ThreadStatic] static object perThread;
    [ThreadStatic] static Pair perThreadPair;
    [ThreadStatic] static int perThreadNumber;
    static readonly ConditionalWeakTable<object, object> Attached = new();

    public static void Run()
    {
        var thread = new Thread(Hold);
        thread.Start();
        Hold();
        thread.Join();
    }

    static void Hold()
    {
        perThread = New();
        perThreadPair.Second = New();
        perThreadNumber++;
        PerType<string>.Value = new string('x', 2);
        PerType<Pair>.Value = perThreadPair;

        object target = New();
        Attached.Add(target, New());
        GCHandle[] handles = Array.ConvertAll(Enum.GetValues<GCHandleType>(),
                                              kind => GCHandle.Alloc(target, kind));
        Use(new Finalizable(), new Critical());
        lock (target)
            Monitor.Wait(target, 1);
        foreach (GCHandle handle in handles)
            handle.Free();
    }
}
