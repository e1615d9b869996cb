using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

/// <summary>Crashes in native code, in the way that a line of its input names.</summary>
static class Program
{
    [DllImport("faults")]
    static extern int read_at(long address);

    [DllImport("faults")]
    static extern int call_at(long address);

    [DllImport("faults")]
    static extern int give_up();

    [DllImport("__Internal")]
    static extern long mono_image_get_name(long image);

    [MethodImpl(Park.NoInlining)]
    static string Crash(string how)
    {
        switch (how)
        {
            case "null": return read_at(0).ToString();
            case "wild": return read_at(1L << 46).ToString();
            case "call": return call_at(0).ToString();
            case "runtime": return mono_image_get_name(0).ToString();
            default: return give_up().ToString();
        }
    }

    static void Main()
    {
        Park.Ready();
        Park.Serve(Crash);
    }
}
