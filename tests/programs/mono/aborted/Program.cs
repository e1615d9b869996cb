using System;
using System.Runtime.CompilerServices;
using System.Threading;

// Aborts a thread while it runs, and parks it in a finally block.
static class Program
{
    static volatile int spins;
    static int[] nothing = null;
    static bool faults;

    [MethodImpl(Park.NoInlining)]
    static void Spin()
    {
        for (;;)
            spins = 1;
    }

    [MethodImpl(Park.NoInlining)]
    static void CallSpin()
    {
        Spin();
        spins = 0;
    }

    [MethodImpl(Park.NoInlining)]
    static void Fault()
    {
        try
        {
            spins = nothing.Length;
        }
        catch (NullReferenceException)
        {
        }
    }

    static void Work()
    {
        try
        {
            CallSpin();
        }
        finally
        {
            if (faults)
                Fault();
            Park.Here();
        }
    }

    static void Main(string[] arguments)
    {
        faults = arguments.Length > 0;
        Park.Expect(1);
        var thread = new Thread(Work) { Name = "aborted", IsBackground = true };
        thread.Start();
        while (spins == 0)
            Thread.Sleep(1);
        thread.Abort();
        Park.Ready();
        Park.Serve();
    }
}
