using System;

namespace Plugin;

/// <summary>Loaded into a collectible context.</summary>
public static class Entry
{
    public struct Pair { public object First; public int Second; }

    static class PerType<T>
    {
        public static object Value;
        [ThreadStatic] public static object PerThread;
    }

    static object shared;
    static Pair pair;
    static int number;
    [ThreadStatic] static object perThread;
    [ThreadStatic] static int perThreadNumber;

    public static void Fill(Func<string, object> make)
    {
        shared = make("Plugin.Entry.shared");
        pair.First = make("Plugin.Entry.pair");
        pair.Second = number = 77;
        perThread = make("Plugin.Entry.perThread");
        perThreadNumber = number + 1;
        PerType<string>.Value = make("Plugin.Entry.PerType<string>.Value");
        PerType<string>.PerThread = make("Plugin.Entry.PerType<string>.PerThread");
        GC.KeepAlive(shared);
        GC.KeepAlive(perThread);
        GC.KeepAlive(perThreadNumber);
    }
}
