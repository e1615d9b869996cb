using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Stuck;

/// <summary>Starts a collection that waits for ever for a thread that cannot be suspended.</summary>
static unsafe class Program
{
    [DllImport("holdout"), SuppressGCTransition]
    static extern void holdout_block(int* entered);

    static void Main()
    {
        int* entered = (int*)NativeMemory.AllocZeroed(sizeof(int));
        new Thread(() => HoldOut(entered)) { Name = "holdout" }.Start();
        while (Volatile.Read(ref *entered) == 0)
            Thread.Yield();
        GC.Collect();
    }

    [MethodImpl(Park.NoInlining)]
    static void HoldOut(int* entered) => holdout_block(entered);
}
