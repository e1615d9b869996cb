using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using Shop;

/// <summary>
/// Objects of every layout, held by every kind of root. With "churn" it also keeps allocating.
/// Requests go to the native collector library first, which passes on "grow", "unload" and "kill".
/// </summary>
public static class Program
{
    const int ChainLength = 20000, YoungCount = 500, DoomedCount = 25;

    static long unusedVTable;
    static AppDomain other;

    [DllImport("mono-profiler-collector")]
    static extern IntPtr collector_serve();

    [DllImport("__Internal")]
    static extern int mono_gc_register_root(IntPtr start, IntPtr size, IntPtr descriptor, int source, IntPtr key, IntPtr label);

    static unsafe long AddressOf(object value)
    {
        TypedReference reference = __makeref(value);
        return **((long**)&reference + 1);
    }

    static object[] EveryLayout(int length)
    {
        Func<object> some = () => new object();
        var shifted = Array.CreateInstance(typeof(object), new[] { length }, new[] { 5 });
        shifted.SetValue(some(), 5);
        var table = new object[length, 3];
        table[length - 1, 2] = some();
        return new object[]
        {
            new RunOfReferences { first = some(), second = some() },
            new Scattered { near = some(), far = some() },
            new LargeAndPlain(), new WideAndPlain[length], new byte[length], new byte[length, 3], new object[0],
            new string('x', length), shifted, table, new Pair { item = some() },
            Enumerable.Range(0, length).Select(_ => some()).ToArray(),
            Enumerable.Range(0, length).Select(i => new Pair { count = i, item = some() }).ToArray(),
            Enumerable.Range(0, length).Select(_ => new TwoReferences { right = some() }).ToArray(),
            Enumerable.Range(0, length).Select(_ => new Wide { near = some(), far = some() }).ToArray(),
        };
    }

    [MethodImpl(Park.NoInlining)]
    static void Fail() => throw new InvalidOperationException("out of tea");

    static Order NewOrder()
    {
        var order = new Order();
        order.shipped = order.Ship;
        order.closed = ((Entity)order).Cancel;
        order.closed += ((IDisposable)order).Dispose;
        order.closed += Order.Log<int>;
        try { Fail(); }
        catch (InvalidOperationException failure) { order.failure = failure; }
        return order;
    }

    /// <summary>It writes the bytes of -12.34 and of a moment on 29 February 2020, an hour east of UTC.</summary>
    static unsafe Invoice NewInvoice()
    {
        var invoice = new Invoice();
        long* amount = (long*)(AddressOf(invoice) + 24);
        amount[0] = 0x80020000L;
        amount[1] = 1234;
        amount[2] = new DateTime(2020, 2, 29, 11, 0, 0).Ticks;
        amount[3] = 60;
        return invoice;
    }

    static T[] Neighbours<T>() where T : new() => Enumerable.Range(0, 40).Select(_ => new T()).ToArray();

    static void FillOtherDomain() => Cache.entries = new InOtherDomain();

    static void FillRoots()
    {
        Node chain = null;
        for (int i = 0; i < ChainLength; i++)
            chain = new Node { next = chain, serial = i };
        Cache.chain = chain;
        Cache.order = NewOrder();
        Cache.invoice = NewInvoice();
        unusedVTable = Marshal.ReadInt64((IntPtr)AddressOf(new Extinct()));
        Cache.pair.item = new InStaticStruct();
        Cache<string>.only = new InGenericStatic();
        Cache.inContext = new InContextStatic();
        Cache.neighbours = Neighbours<Neighbour>();

        var key = new EphemeronKey();
        var table = new ConditionalWeakTable<object, object>();
        var removed = new object();
        table.Add(key, new EphemeronValue());
        table.Add(removed, new object());
        table.Remove(removed);
        Cache.table = table;

        var watched = new Watched();
        Cache.entries = new object[] { new InStatic(), key, watched, EveryLayout(3), EveryLayout(1500) };
        GCHandle.Alloc(new InStrongHandle());
        GCHandle.Alloc(new ushort[7], GCHandleType.Pinned);
        GCHandle.Alloc(watched, GCHandleType.Weak);
        GCHandle.Alloc(watched, GCHandleType.WeakTrackResurrection);

        var native = new InNativeRoot();
        IntPtr slot = Marshal.AllocHGlobal(8);
        Marshal.WriteInt64(slot, AddressOf(native));
        mono_gc_register_root(slot, (IntPtr)8, IntPtr.Zero, 0, IntPtr.Zero, Marshal.StringToHGlobalAnsi("Host Table"));
        GC.KeepAlive(native);

        other = AppDomain.CreateDomain("other");
        other.DoCallBack(FillOtherDomain);
    }

    /// <summary>What a thread leaves on its stack would be a root, so this one ends.</summary>
    static void Aside(ThreadStart body)
    {
        var thread = new Thread(body);
        thread.Start();
        thread.Join();
    }

    [MethodImpl(Park.NoInlining)]
    static void HoldOnStack()
    {
        var held = new OnStack();
        Park.Here();
        GC.KeepAlive(held);
    }

    [MethodImpl(Park.NoInlining)]
    static void HoldField(ref long field)
    {
        Park.Here();
        field++;
    }

    static void HoldThreadStatics()
    {
        Cache.current = new InThreadStatic();
        Cache.currentPair.item = new InThreadStaticStruct();
        Park.Here();
    }

    /// <summary>Leaves old blocks in which every other object is dead.</summary>
    static void KillEveryOther()
    {
        object[] all = Enumerable.Range(0, 2000).Select(_ => (object)new Dead()).ToArray();
        Cache.survivors = all;
        GC.Collect();
        for (int i = 0; i < all.Length; i += 2)
            all[i] = null;
    }

    static void Churn()
    {
        var random = new Random(1);
        for (var kept = new object[50000]; ;)
            kept[random.Next(kept.Length)] = random.Next(2000) == 0
                ? new object[2000] : new object[] { new Young(), new byte[random.Next(900)] };
    }

    public static void Serve()
    {
        while (true)
        {
            switch (Marshal.PtrToStringAnsi(collector_serve()))
            {
                case "grow":
                    Cache.grown.AddRange(Enumerable.Range(0, 1000).Select(_ => new Grown()));
                    break;
                case "unload":
                    Blocker.released.Set();
                    AppDomain.Unload(other);
                    break;
                case "kill":
                    KillEveryOther();
                    GC.Collect();
                    break;
            }
            Console.WriteLine("done");
        }
    }

    static void Main(string[] arguments)
    {
        Aside(FillRoots);
        while (!Blocker.entered.Wait(10))
        {
            Aside(() => new Blocker());
            GC.Collect();
        }
        Aside(() => { for (int i = 0; i < DoomedCount; i++) new Doomed(); });
        GC.Collect();

        Park.Start("stack", HoldOnStack);
        Park.Start("interior", () => HoldField(ref new BehindInteriorPointer().second));
        Park.Start("statics", HoldThreadStatics);
        var young = new object[YoungCount + 1];
        for (int i = 0; i < YoungCount; i++)
            young[i] = new Young { serial = i + 1 };
        young[YoungCount] = new object[] { EveryLayout(3), Neighbours<YoungNeighbour>() };
        Cache.young = young;
        if (arguments.Contains("churn"))
            for (int i = 0; i < 2; i++)
                new Thread(Churn) { IsBackground = true }.Start();
        Park.Ready($"{{\"chain\": {ChainLength}, \"young\": {YoungCount}, \"doomed\": {DoomedCount}, " +
                   $"\"unused_vtable\": {unusedVTable} }}");
        Serve();
    }
}
