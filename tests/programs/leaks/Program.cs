using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Leaks;

class Order
{
    public byte[] Receipt = new byte[1000];
}

class Store
{
    public readonly List<Order> Orders = new();
}

class Session
{
    public byte[] State = new byte[1000];
}

class Link
{
    public object Next;
}

class Wrapper
{
    public object Inner;
}

class Branch
{
    public object Left, Right;
}

class Base
{
    public object Inherited { get; set; }
}

class Derived : Base { }

struct Slot
{
    public long Number;
    public object First, Second;
}

class Marker
{
    public long Number;
}

class Ticket { }

/// <summary>leaks [LINKS]: one leak of each kind, and objects that are held in every way.</summary>
static class Program
{
    const string HostileName = "</script><img src=x onerror=\"document.title='run'\">\u001b'&amp;";

    static readonly Store store = new();
    static readonly List<Session> sessions = new();
    static readonly Dictionary<int, Session> sessionsById = new();
    static readonly ConditionalWeakTable<object, object> table = new();
    static readonly List<Ticket> queued = new();
    static readonly Dictionary<int, Ticket> issued = new();
    static object chain, alternating, zigzag, irregular, nested, key, plugin, hostile, near, far, doomed;
    static WeakReference weak;

    // These do not keep their objects alive.
    static readonly Dictionary<string, WeakReference> marked = new();

    static T Mark<T>(string name, T value)
    {
        marked[name] = new WeakReference(value);
        return value;
    }

    static object Chain(string name, int length, Func<int, object, object> wrap)
    {
        object head = Mark(name, new Marker());
        for (int i = 0; i < length; i++)
            head = wrap(i, head);
        return head;
    }

    static Type Emit(string name, AssemblyBuilderAccess access)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted"), access);
        TypeBuilder type = assembly.DefineDynamicModule("Emitted").DefineType(name, TypeAttributes.Public);
        type.DefineField("Shared", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        type.DefineField("Own", typeof(object), FieldAttributes.Public);
        return type.CreateType();
    }

    [MethodImpl(Park.NoInlining)]
    static void MakeLeaks(int links)
    {
        for (int i = 0; i < 4000; i++)
            store.Orders.Add(new Order());
        for (int i = 0; i < 2000; i++)
            sessions.Add(sessionsById[i] = new Session());
        chain = Chain("chain", links, (_, next) => new Link { Next = next });

        hostile = Activator.CreateInstance(Emit(HostileName, AssemblyBuilderAccess.Run));
        hostile.GetType().GetField("Own").SetValue(hostile, new byte[1_200_000]);
    }

    [MethodImpl(Park.NoInlining)]
    static void MakePaths()
    {
        var random = new Random(1);
        alternating = Chain("alternating", 200, (i, next) => i % 2 == 0 ? new Wrapper { Inner = next } : new Link { Next = next });
        zigzag = Chain("zigzag", 100, (_, next) => random.Next(2) == 0 ? new Branch { Left = next } : new Branch { Right = next });
        irregular = Chain("irregular", 2000, (_, next) => random.Next(3) switch
        {
            0 => new Wrapper { Inner = next },
            1 => new Branch { Left = next },
            _ => new Derived { Inherited = next },
        });

        var slots = new Slot[1000];
        slots[700] = new Slot { Number = 1, First = "first", Second = new Derived { Inherited = Mark("nested", new Marker()) } };
        nested = slots;

        near = Mark("twice", new Marker());
        far = new Wrapper { Inner = new Wrapper { Inner = near } };

        for (int i = 0; i < 30; i++)
            queued.Add(new Ticket());
        for (int i = 0; i < 70; i++)
            issued[i] = new Ticket();

        table.Add(key = new Wrapper(), Mark("dependent", new Marker()));
        plugin = Activator.CreateInstance(Emit("Leaks.Plugin", AssemblyBuilderAccess.RunAndCollect));
        plugin.GetType().GetField("Shared").SetValue(null, Mark("collectible", new Marker()));

        // All of these outlive the last collection, and then lose their only holder.
        object deadKey = new Wrapper(), weakly = Mark("weak", new Marker());
        table.Add(deadKey, Mark("dead key", new Marker()));
        weak = new WeakReference(weakly);
        doomed = new[] { deadKey, weakly, Enumerable.Range(0, 5).Select(_ => new Ticket()).ToArray() };
    }

    [MethodImpl(Park.NoInlining)]
    static ref long NumberOfNewMarker() => ref Mark("interior", new Marker()).Number;

    [MethodImpl(Park.Optimized)]
    static void HoldInterior()
    {
        ref long number = ref NumberOfNewMarker();
        Park.Here();
        Volatile.Write(ref number, 1);
    }

    [MethodImpl(Park.NoInlining)]
    static Dictionary<string, string> Addresses() => marked.ToDictionary(pair => pair.Key, pair =>
    {
        object value = pair.Value.Target;
        return $"0x{Unsafe.As<object, nuint>(ref value):x}";
    });

    static void Main(string[] args)
    {
        MakeLeaks(args.Length > 0 ? int.Parse(args[0]) : 60_000);
        MakePaths();
        var holder = new Thread(HoldInterior) { Name = "holder", IsBackground = true };
        Park.Expect(1);
        holder.Start();
        while (!holder.ThreadState.HasFlag(ThreadState.WaitSleepJoin))
            Thread.Yield();

        // After these, no collection that the rest of the program may cause moves what is marked.
        GC.Collect();
        GC.Collect();
        doomed = null;
        Park.Ready(Addresses());
        Park.Serve();
    }
}
