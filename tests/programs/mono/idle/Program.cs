using System.Runtime.CompilerServices;
using System.Threading;

/// <summary>Parks THREADS threads, each DEPTH calls deep. It runs on Mono and on .NET.</summary>
static class Program
{
    static CountdownEvent arrivals;

    [MethodImpl(Park.NoInlining)]
    static int Descend(int depth)
    {
        if (depth > 0)
            return Descend(depth - 1) + 1;
        arrivals.Signal();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    static void Main(string[] arguments)
    {
        int threads = arguments.Length > 0 ? int.Parse(arguments[0]) : 1;
        int depth = arguments.Length > 1 ? int.Parse(arguments[1]) : 1;
        arrivals = new CountdownEvent(threads);
        for (int i = 0; i < threads; i++)
            new Thread(() => Descend(depth), 256 * 1024) { IsBackground = true }.Start();
        arrivals.Wait();
        Park.Ready();
        Park.Serve();
    }
}
