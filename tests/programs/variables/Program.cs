using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Variables;

enum Mode { Off, Slow, Fast }

struct Pair
{
    public long Number;
    public string Text;

    [MethodImpl(Park.NoInlining)]
    public int Inside() => Park.Here() + Text.Length;
}

class Holder<T>
{
    [MethodImpl(Park.NoInlining)]
    public int Instance(T item) => Park.Here() + Program.Use(item) + Program.Use(this);

    [MethodImpl(Park.NoInlining)]
    public static int Static(int count) => Park.Here() + new T[count].Length;

    [MethodImpl(Park.NoInlining)]
    public static int Both<U>(T item, U other) => Park.Here() + new Dictionary<T, U> { [item] = other }.Count;

    [MethodImpl(Park.NoInlining)]
    public static int Handler(int count)
    {
        try
        {
            return Program.Throw("thrown");
        }
        catch (InvalidOperationException)
        {
            return Park.Here() + new T[count].Length;
        }
    }
}

class Derived : Holder<Uri>
{
}

/// <summary>Each thread parks below a method whose variables have the values that the tests know.</summary>
static class Program
{
    [MethodImpl(Park.NoInlining)]
    public static int Use<T>(T value) => value == null ? 0 : 1;

    // The JIT cannot see through these, so the values are really computed and kept.
    [MethodImpl(Park.NoInlining)]
    static T Opaque<T>(T value) => value;

    [MethodImpl(Park.NoInlining)]
    static string Fresh(string text) => new(text.AsSpan());

    [MethodImpl(Park.NoInlining)]
    static int Arguments(int small, long big, string text, bool yes, char letter, byte octet, short negative,
        double real, float single, Mode mode, object nothing, int[] array)
    {
        int doubled = Opaque(small * 2);
        string local = Fresh("local");
        {
            int earlier = Opaque(1);
            Use(earlier + earlier);
        }
        return Park.Here() + Use(small) + Use(big) + Use(text) + Use(yes) + Use(letter) + Use(octet) + Use(negative) +
            Use(real) + Use(single) + Use(mode) + Use(nothing) + Use(array) + Use(doubled) + Use(local);
    }

    [MethodImpl(Park.NoInlining)]
    static int Dead(int unused, string forgotten, int kept) => Use(unused) + Use(forgotten) + Park.Here() + kept;

    [MethodImpl(Park.NoInlining)]
    static int Structs(Pair pair, ref int counter, ref string slot, int? maybe, TimeSpan wait, KeyValuePair<string, int> entry,
        KeyValuePair<long, Pair> large)
    {
        pair.Number = Opaque(pair.Number + 1);
        return Park.Here() + Use(pair) + counter + slot.Length + Use(maybe) + Use(wait) + Use(entry) + Use(large);
    }

    [MethodImpl(Park.NoInlining)]
    public static int Throw(string stale)
    {
        int before = Opaque(31);
        if (before + before > 0)
            throw new InvalidOperationException();
        return stale.Length;
    }

    [MethodImpl(Park.NoInlining)]
    static int Middle(string stale) => Throw(Fresh("thrown")) + stale.Length;

    // The collection moves the strings, and does not update the frames that threw.
    [MethodImpl(Park.NoInlining)]
    static int Catch(string text, int small)
    {
        int changed = Opaque(1);
        try
        {
            return Middle(Fresh("middle")) + changed;
        }
        catch (InvalidOperationException caught)
        {
            changed = Opaque(changed + 1);
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            return Park.Here() + Use(caught) + Use(text) + small + changed + Use(caught);
        }
    }

    // Only optimised code inlines, so the frame of this method vanishes when its caller is optimised.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static bool IsOptimized() => !CallerIs(nameof(IsOptimized));

    [MethodImpl(Park.NoInlining)]
    static bool CallerIs(string name) => new StackFrame(1).GetMethod().Name == name;

    [MethodImpl(Park.NoInlining)]
    static int Loop<T>(string text, int small)
    {
        long rounds = Opaque(0L);
        int state = Opaque(1);
        for (; rounds % 10_000 != 0 || !IsOptimized(); rounds++)
            state = 2;
        state = Opaque(state > 0 ? 3 : 4);
        return Park.Here() + Use(text) + small + state + (int)rounds + new T[small].Length;
    }

    [MethodImpl(Park.NoInlining)]
    static int OnStack(ref int outer) => Park.Here() + outer;

    [MethodImpl(Park.NoInlining)]
    static int Captures(int changed)
    {
        string shared = Fresh("shared");
        Func<int> lambda = () => ++changed + Park.Here() + shared.Length;
        return Opaque(lambda)() + changed;
    }

    static async Task Awaits(string user)
    {
        int attempt = Opaque(2);
        await Task.CompletedTask;
        Use(Park.Here() + attempt + user.Length);
    }

    [MethodImpl(Park.NoInlining)]
    static int Hot(string text, int small) => IsOptimized() ? Park.Here() + Use(text) + small : 0;

    // Small enough to go without a frame register, so its last arguments are found from sp.
    [MethodImpl(Park.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static int Frameless(int a, int b, int c, int d, int e, int f, int g, int h, int ninth, int tenth) =>
        Park.Here() + ninth + tenth;

    [MethodImpl(Park.NoInlining)]
    static int Recurse(int depth) => (depth == 0 ? Park.Here() : Recurse(depth - 1)) + depth;

    static int Compare(string left, string right) => Park.Here();

    // Every variable has its own last digit, so one that is read from the wrong place shows.
    [MethodImpl(Park.NoInlining)]
    static long Spin(long ends1, long ends2, string text)
    {
        long ends3 = Step(ends1 + 2), ends4 = Step(ends2 + 2);
        for (int i = 0; i < 3; i++)
        {
            long ends5 = Step(ends3 + 2), ends6 = Step(ends4 + 2), ends7 = Step(ends5 + 2), ends8 = Step(ends6 + 2);
            ends3 = Step(ends7 + ends8 + ends1 + ends2 + ends5 + text.Length + 6);
            ends4 = Step(ends8 + ends6 + ends7 + ends3);
        }
        return ends3 + ends4;
    }

    [MethodImpl(Park.NoInlining)]
    static long Step(long any) => any % 1000 + 1000;

    static void Main(string[] args)
    {
        if (args is ["spin"])
        {
            Park.Ready();
            for (long round = 0; ; round++)
                Spin(round % 100 * 10 + 1, round % 77 * 10 + 2, "text");
        }
        int counter = 5;
        string slot = "slot";
        var pair = new Pair { Number = 40, Text = "pair" };
        Park.Start("arguments", () => Arguments(-7, 1L << 40, Fresh("text"), true, 'x', 200, -300, 2.5, 0.25f, Mode.Fast, null, new int[3]));
        Park.Start("dead", () => Dead(1, Fresh("forgotten"), 3));
        Park.Start("structs", () => Structs(pair, ref counter, ref slot, 6, TimeSpan.FromSeconds(90), new("key", 9), new(3, pair)));
        Park.Start("struct-this", () => pair.Inside());
        Park.Start("catch", () => Catch(Fresh("text"), -7));
        Park.Start("loop", () => Loop<Uri>(Fresh("text"), 7));
        Park.Start("recurse", () => Recurse(20));
        Park.Start("frameless", () => Frameless(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
        Park.Start("instance", () => new Derived().Instance(null));
        Park.Start("static", () => Holder<string>.Static(4));
        Park.Start("both", () => Holder<string>.Both(Fresh("item"), new Version(1, 2)));
        Park.Start("handler", () => Holder<Version>.Handler(4));
        Park.Start("precompiled", () => new List<string> { "b", "a" }.Sort(Compare));
        Park.Start("debuggable", () => Debuggable.Entry.Scopes(Park.Here, (1, "one")));
        Park.Start("async", () => Debuggable.Entry.Hoisted(Park.Here, 12).Wait());
        Park.Start("awaits", () => Awaits(Fresh("ann")).Wait());
        Park.Start("captures", () => Captures(1));
        Park.Start("on-stack", () =>
        {
            int outer = 8;
            OnStack(ref outer);
        });
        Park.Start("tier1", () =>
        {
            while (Hot(Fresh("text"), -7) == 0)
                Thread.Sleep(1);
        });
        Park.Ready();
        Park.Serve();
    }
}
