using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

namespace Shop;

/// <summary>Holds an object in each kind of root, and reports where each one is.</summary>
static class Program
{
    record Made(string Name, int Tid, GCHandle Handle);

    static readonly List<Made> made = new();
    static readonly List<(string Kind, GCHandle Handle)> handles = new();
    static DependentHandle dependent;
    static AssemblyLoadContext context;

    static object Make(string name)
    {
        var value = new Token();
        lock (made)
            made.Add(new(name, Park.gettid(), GCHandle.Alloc(value, GCHandleType.Weak)));
        return value;
    }

    static string AddressOf(object value) => $"0x{Unsafe.As<object, ulong>(ref value):x}";

    static void FillStatics()
    {
        Cache.entries = Make("Shop.Cache.entries");
        Cache.Current = Make("Shop.Cache.Current");
        Cache.pair.First = Make("Shop.Cache.pair");
        Cache.pair.Second = 41;
        Cache.count = 42;
        Cache.Inner.value = Make("Shop.Cache.Inner.value");
        Derived.own = Make("Shop.Derived.own");
        PerType<string>.Value = Make("Shop.PerType<string>.Value");
        PerType<Token>.Value = Make("Shop.PerType<Shop.Token>.Value");
        PerType<int>.Value = Make("Shop.PerType<int>.Value");
        PerType<List<Pair>>.Value = Make("Shop.PerType<System.Collections.Generic.List<Shop.Pair>>.Value");
        Typed<Token>.Value = (Token)Make("Shop.Typed<Shop.Token>.Value");
        Typed<Pair>.Value.First = Make("Shop.Typed<Shop.Pair>.Value");
        Typed<long>.Value = 43;
    }

    static void FillThreadStatics()
    {
        Cache.perThread = Make("Shop.Cache.perThread");
        Cache.perThreadPair.First = Make("Shop.Cache.perThreadPair");
        Cache.perThreadNumber = Counter.value = Park.gettid();
        PerType<string>.PerThread = Make("Shop.PerType<string>.PerThread");
        PerType<int>.PerThread = Make("Shop.PerType<int>.PerThread");
    }

    static AssemblyLoadContext LoadPlugin(Func<string, object> make)
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        Assembly plugin = context.LoadFromAssemblyPath(Path.Combine(AppContext.BaseDirectory, "Plugin.dll"));
        plugin.GetType("Plugin.Entry").GetMethod("Fill").Invoke(null, [make]);
        return context;
    }

    // With the finalizer blocked, the runtime keeps its records of the types after their statics die.
    [MethodImpl(Park.NoInlining)]
    static void HalfUnloadPlugin() => LoadPlugin(_ => new Freed()).Unload();

    static void Emit()
    {
        TypeBuilder builder = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Emitted").DefineType("Emitted.Holder");
        builder.DefineField("held", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        builder.CreateType().GetField("held").SetValue(null, Make("Emitted.Holder.held"));
    }

    // From several threads, since the server collector has a table for each processor.
    static void MakeHandles(int extra)
    {
        object target = Cache.entries;
        lock (handles)
        {
            handles.Add(("strong", GCHandle.Alloc(target, GCHandleType.Normal)));
            handles.Add(("pinned", GCHandle.Alloc(new byte[8], GCHandleType.Pinned)));
            handles.Add(("weak-short", GCHandle.Alloc(target, GCHandleType.Weak)));
            handles.Add(("weak-long", GCHandle.Alloc(target, GCHandleType.WeakTrackResurrection)));
        }
        for (int i = 0; i < extra; i++)
            GCHandle.Alloc(new Filler());
        GCHandle.Alloc(new Freed()).Free();
    }

    [MethodImpl(Park.NoInlining)]
    static void Abandon(Func<object> make, int count)
    {
        for (int i = 0; i < count; i++)
            make();
    }

    static void FillFinalizerQueue()
    {
        Abandon(() => new Blocker(), 1);
        GC.Collect();
        Blocker.Entered.Wait();
        Abandon(() => new Waiting(), 5);
        Abandon(() => new CriticalWaiting(), 3);
        Cache.registered = new Waiting();
    }

    static void Main(string[] args)
    {
        int fillers = args.Length > 0 ? int.Parse(args[0]) : 0;
        FillStatics();
        FillThreadStatics();
        context = LoadPlugin(Make);
        Emit();
        MakeHandles(fillers);
        dependent = new DependentHandle(Cache.entries, Make("dependent"));
        for (int i = 0; i < 2; i++)
            Park.Start($"worker {i}", () => { FillThreadStatics(); MakeHandles(0); Park.Here(); });
        FillFinalizerQueue();
        HalfUnloadPlugin();
        Park.Ready();

        // Nothing moves after this, since little is allocated.
        Park.Serve(_ =>
        {
            GC.Collect();
            return System.Text.Json.JsonSerializer.Serialize(new
            {
                made = made.ConvertAll(each => new { name = each.Name, tid = each.Tid, @object = AddressOf(each.Handle.Target) }),
                handles = handles.ConvertAll(each => new { kind = each.Kind, slot = $"0x{GCHandle.ToIntPtr(each.Handle) & ~1:x}", @object = AddressOf(each.Handle.Target) }),
                server = GCSettings.IsServerGC,
                dependent = dependent.IsAllocated,
            });
        });
    }
}

class Token { }
class Filler { }
class Freed { }

struct Pair
{
    public object First;
    public int Second;
}

static class Cache
{
    public static object entries, registered;
    public static Pair pair;
    public static int count;
    public static object Current { get; set; }
    [ThreadStatic] public static object perThread;
    [ThreadStatic] public static Pair perThreadPair;
    [ThreadStatic] public static int perThreadNumber;

    public static class Inner
    {
        public static object value;
    }
}

// Has only a number for each thread, which newer runtimes keep in the thread's own storage.
static class Counter
{
    [ThreadStatic] public static int value;
}

class Base
{
    public object inherited = null;
}

class Derived : Base
{
    public long added = 0;
    public static object own;
}

static class PerType<T>
{
    public static object Value;
    [ThreadStatic] public static object PerThread;
}

static class Typed<T>
{
    public static T Value;
}

class Blocker
{
    public static readonly ManualResetEventSlim Entered = new();

    ~Blocker()
    {
        Entered.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

class Waiting
{
    ~Waiting() { GC.KeepAlive(this); }
}

class CriticalWaiting : System.Runtime.ConstrainedExecution.CriticalFinalizerObject
{
    ~CriticalWaiting() { GC.KeepAlive(this); }
}
