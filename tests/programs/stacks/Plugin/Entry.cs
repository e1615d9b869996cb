using System;
using System.Runtime.CompilerServices;

namespace Plugin;

public static class Entry
{
    public static int Run(Func<int> park)
    {
        return park() + 1;
    }

    public static int CallLazily(Func<int> park)
    {
        return NeedsLazy("text", park) + 1;
    }

    // Compiling this loads Lazy.dll, so a load context that blocks holds the thread in the prestub.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int NeedsLazy(string text, object other) => Lazy.Dependency.Answer() + text.Length;
}
