// A healthy program whose threads allocate as fast as they can. With "small" they make only small
// objects, and with "mixed" they use every path of the allocator and start background collections.
using System;
using System.Runtime.InteropServices;
using System.Threading;

class Item
{
    public Item Next;
    public object Load;
}

class Finalizable
{
    ~Finalizable() { }
}

[StructLayout(LayoutKind.Explicit)]
struct Pair
{
    [FieldOffset(0)] public object Reference;
    [FieldOffset(8)] public long Number;
}

static class Program
{
    static readonly object[] live = new object[20000];
    static readonly object[] large = new object[8];
    static readonly GCHandle[] pins = new GCHandle[64];
    static long turns;
    // For tests to damage. Only a field refers to the array of bytes.
    static readonly Pair[] pairs = new Pair[8000];

    // Mono lacks it.
    static readonly Func<int, bool, byte[]> uninitialised =
        (Func<int, bool, byte[]>)typeof(GC).GetMethod("AllocateUninitializedArray")
            ?.MakeGenericMethod(typeof(byte)).CreateDelegate(typeof(Func<int, bool, byte[]>))
        ?? ((length, pinned) => new byte[length]);

    static void Small(Random random, long turn)
    {
        var item = new Item { Next = new Item(), Load = new byte[random.Next(2000)] };
        if (turn % 16 == 0)
            live[random.Next(live.Length)] = item;
    }

    static object Dirty(byte[] bytes)
    {
        for (int i = 0; i < bytes.Length; i += 8)
            bytes[i] = 0x41;
        return bytes;
    }

    static object Copies(Random random, int count)
    {
        var copies = new object[count];
        Array.Copy(live, random.Next(live.Length - count), copies, 0, count);
        return copies;
    }

    static object Varied(Random random)
    {
        switch (random.Next(8))
        {
            case 0: return new string('x', random.Next(500));
            case 1: return Copies(random, random.Next(100));
            case 2: return new int[random.Next(9), random.Next(9)];
            case 3: return new Finalizable();
            case 4: return Dirty(uninitialised(2048 + random.Next(9000), random.Next(50) == 0));
            case 5: return new WeakReference(new Item());
            case 6: return new Pair[random.Next(50)].Clone();
            default: return random.NextDouble();
        }
    }

    static void Pin(Random random)
    {
        lock (pins)
        {
            int index = random.Next(pins.Length);
            if (pins[index].IsAllocated)
                pins[index].Free();
            pins[index] = GCHandle.Alloc(new byte[40], GCHandleType.Pinned);
        }
    }

    static void Mixed(Random random, long turn)
    {
        Small(random, turn);
        GC.KeepAlive(Varied(random));
        if (turn % 100 == 0)
            large[random.Next(large.Length)] = turn % 200 == 0
                ? Copies(random, 12000) : Dirty(new byte[90000 + random.Next(900000)]);
        if (turn % 500 == 0)
            Pin(random);
        if (turn % 3000 == 0)
            new Thread(() => Varied(new Random(1))) { IsBackground = true }.Start();
    }

    static string AwaitTurns(string count)
    {
        for (long goal = Interlocked.Read(ref turns) + long.Parse(count); Interlocked.Read(ref turns) < goal;)
            Thread.Sleep(1);
        return "done";
    }

    static unsafe void Main(string[] args)
    {
        Action<Random, long> work = args[0] == "small" ? (Action<Random, long>)Small : Mixed;
        var bytes = new byte[100000];
        pairs[0].Reference = bytes;
        for (int i = 0; i < 4; i++)
        {
            var random = new Random(i);
            new Thread(() =>
            {
                for (long turn = 0; ; turn++)
                {
                    work(random, turn);
                    if (turn % 64 == 0)
                        Interlocked.Add(ref turns, 64);
                }
            }) { IsBackground = true }.Start();
        }
        AwaitTurns("20000");
        fixed (byte* first = bytes)
        fixed (long* number = &pairs[1].Number)
        {
            Park.Ready($"{{\"bytes\": {(long)first}, \"reference\": {(long)(number - 1)}}}");
            Park.Serve(AwaitTurns);
        }
    }
}
