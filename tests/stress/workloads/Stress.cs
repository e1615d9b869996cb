using System;
using System.Runtime.CompilerServices;

struct Pair { public object First, Second; }
struct Triple { public object First; public long Number; public string Last; }

static class Stress
{
    public const MethodImplOptions NoInline = MethodImplOptions.NoInlining;
    public const MethodImplOptions Optimised = NoInline | MethodImplOptions.AggressiveOptimization;
    public const MethodImplOptions Unoptimised = NoInline | MethodImplOptions.NoOptimization;

    // Each is distinct, so that a root cannot be right by accident.
    [MethodImpl(NoInline)]
    public static object New() => new byte[8];

    [MethodImpl(NoInline)]
    public static void Use(object a, object b = null, object c = null) { }

    // Sometimes collects here, in a state that would be too brief to be caught by chance.
    [MethodImpl(NoInline)]
    public static bool Point(int oneIn = 32)
    {
        if (Random.Shared.Next(oneIn) == 0)
            GC.Collect(0);
        return true;
    }

    // Stays in the caller's own code for a while, where only a signal can stop the thread.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static int Spin(object first, object second)
    {
        int sum = 0;
        for (int i = 0; i < 20000; i++)
        {
            (first, second) = (second, first);
            sum += first == null ? 0 : i;
        }
        return sum;
    }
}
