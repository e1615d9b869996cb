using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

namespace Reported;

/// <summary>Parks threads in inlined calls, and unloads contexts of which two are still referred to.</summary>
static class Program
{
    static readonly List<object> cache = new();
    static readonly AsyncLocal<object> current = new();
    static volatile int counter;

    [MethodImpl(Park.Optimized)]
    static void Nested()
    {
        Sibling();
        Outer(); // at: Nested
        Sibling();
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Outer()
    {
        Sibling();
        Inner(); // at: Outer
        Sibling();
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Inner()
    {
        counter++;
        Park.Here(); // at: Inner
        counter++;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Sibling()
    {
        counter++;
        return counter;
    }

    [MethodImpl(Park.Optimized)]
    static void Afterwards()
    {
        Wait(Sibling()); // at: Afterwards
        counter++;
    }

    [MethodImpl(Park.NoInlining)]
    static void Wait(int count)
    {
        counter = Park.Here() + count; // at: Wait
    }

    [MethodImpl(Park.NoInlining)]
    static void UsePlugin(Action<object> use)
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        use(context.LoadFromAssemblyPath(Path.Combine(AppContext.BaseDirectory, "Plugin.dll")).CreateInstance("Plugin.Widget"));
        context.Unload();
    }

    static void Main()
    {
        Park.Start("nested", Nested);
        Park.Start("afterwards", Afterwards);
        UsePlugin(cache.Add);
        UsePlugin(widget => current.Value = widget);
        UsePlugin(_ => { });
        for (int i = 0; i < 5; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        Park.Ready();
        Park.Serve();
    }
}
