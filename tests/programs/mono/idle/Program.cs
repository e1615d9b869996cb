using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

/// <summary>Parks THREADS threads, each DEPTH calls deep. It runs on Mono and on .NET.</summary>
static class Program
{
    static readonly SemaphoreSlim arrivals = new SemaphoreSlim(0);

    [DllImport("__Internal")]
    static extern long mono_get_root_domain();

    [MethodImpl(Park.NoInlining)]
    static int Descend(int depth)
    {
        if (depth > 0)
            return Descend(depth - 1) + 1;
        arrivals.Release();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    static void Main(string[] arguments)
    {
        int threads = arguments.Length > 0 ? int.Parse(arguments[0]) : 1;
        int depth = arguments.Length > 1 ? int.Parse(arguments[1]) : 1;
        for (int i = 0; i < threads; i++)
            new Thread(() => Descend(depth), 256 * 1024) { IsBackground = true }.Start();
        for (int i = 0; i < threads; i++)
            arrivals.Wait();
        Park.Ready(Type.GetType("Mono.Runtime") == null ? "null" : $"{{\"root_domain\": {mono_get_root_domain()}}}");
        Park.Serve(request => request == "descend" ? Descend(depth).ToString() : request);
    }
}
