using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using static Stress;

// Inlined and marshalled P/Invokes, and callbacks of both kinds beneath them.
static unsafe class Interop
{
    delegate int Callback(int depth);

    [DllImport("native")]
    static extern int hold(byte* buffer, int microseconds);

    [DllImport("native", EntryPoint = "hold", SetLastError = true)]
    static extern int HoldArray(byte[] buffer, int microseconds);

    [DllImport("native", EntryPoint = "hold")]
    static extern int HoldText(StringBuilder buffer, int microseconds);

    [DllImport("native")]
    static extern int call_back(delegate* unmanaged<int, int> callback, int depth);

    [DllImport("native", EntryPoint = "call_back")]
    static extern int CallDelegate(Callback callback, int depth);

    public static void Run() => Descend(4);

    [MethodImpl(NoInline)]
    static int Descend(int depth)
    {
        object kept = New();
        byte[] buffer = new byte[16];
        fixed (byte* pinned = buffer)
        {
            hold(pinned, 20);
            Point(256); // The P/Invoke frame is linked here, but not active.
            hold(pinned, 20);
        }
        HoldArray(buffer, 20);
        HoldText(new StringBuilder("text"), 20);
        if (depth % 2 == 1)
            call_back(&Unmanaged, depth - 1);
        else if (depth > 0)
            CallDelegate(next => Descend(next) + buffer.Length, depth - 1);
        Use(kept);
        return depth;
    }

    [UnmanagedCallersOnly]
    static int Unmanaged(int depth)
    {
        object kept = New();
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { depth = Descend(depth); }
        Use(kept);
        return depth;
    }
}
