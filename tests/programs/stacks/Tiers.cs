using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Stacks;

static class Tiers
{
    static readonly object gate = new();

    public static void Start()
    {
        Park.Start("tier0", Cold);
        Park.Start("tier1", CallUntilHot);
        Park.Start("osr", Loop);
        Park.Start("ready-to-run", () => new List<int> { 2, 1 }.Sort(Compare));
        Park.Start("stackalloc", () => Allocate(100));
        Park.Start("big-frame", BigFrame);
        Park.Start("deep", () => Recurse(300));
        Monitor.Enter(gate);
        for (int i = 0; i < 4; i++)
            Park.Start($"waiter {i}", WaitForGate);
    }

    [MethodImpl(Park.NoInlining)]
    static void Cold()
    {
        Park.Here();
    }

    // Only optimised code inlines, so the frame of this method vanishes when its caller is optimised.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static bool IsOptimized() => !CallerIs(nameof(IsOptimized));

    [MethodImpl(Park.NoInlining)]
    static bool CallerIs(string name) => new StackFrame(1).GetMethod().Name == name;

    [MethodImpl(Park.NoInlining)]
    static int Hot()
    {
        if (IsOptimized())
            return Park.Here() + 1;
        return 0;
    }

    [MethodImpl(Park.Optimized)]
    static void CallUntilHot()
    {
        while (Hot() == 0)
            Thread.Sleep(1);
    }

    [MethodImpl(Park.NoInlining)]
    static void Loop()
    {
        for (long i = 0; ; i++)
        {
            if (i % 10_000 == 0 && IsOptimized())
                Park.Here();
        }
    }

    static int Compare(int left, int right) => Park.Here();

    [MethodImpl(Park.Optimized)]
    static unsafe int Allocate(int size)
    {
        byte* bytes = stackalloc byte[size];
        return bytes[Park.Here()];
    }

    unsafe struct Large
    {
        public fixed byte Bytes[600_000];
    }

    [MethodImpl(Park.Optimized)]
    static void BigFrame()
    {
        Large large = default;
        large.Touch();
        large.Touch();
    }

    [MethodImpl(Park.NoInlining)]
    static unsafe void Touch(this ref Large large) => large.Bytes[0] = (byte)Park.Here();

    [MethodImpl(Park.NoInlining)]
    static int Recurse(int depth) => 1 + (depth == 0 ? Park.Here() : Recurse(depth - 1));

    [MethodImpl(Park.NoInlining)]
    static void WaitForGate()
    {
        Monitor.TryEnter(gate, Park.Record() + Timeout.Infinite);
    }
}
