// Standard output is a pipe that nobody reads. The console logger's thread blocks in write, its
// queue fills, and four threads block in LogInformation; or they call Console.WriteLine.
using System;
using System.Runtime.InteropServices;
using System.Threading;
using Microsoft.Extensions.Logging;

static class ConsolePipe
{
    [DllImport("libc")] static extern int pipe(int[] ends);
    [DllImport("libc")] static extern int dup(int from);
    [DllImport("libc")] static extern int dup2(int from, int to);
    [DllImport("libc")] static extern nint write(int to, byte[] bytes, nint count);

    static void Handle(ILogger log, bool direct)
    {
        for (int i = 0; ; i++)
            if (direct) Console.WriteLine("order " + i); else log.LogInformation("order {Number}", i); // cause: ConsolePipe.Run, ConsolePipe.Direct
    }

    public static void Run() => Start(false);
    public static void Direct() => Start(true);

    static void Start(bool direct)
    {
        int original = dup(1);
        var ends = new int[2];
        pipe(ends);
        dup2(ends[1], 1);
        ILogger log = LoggerFactory.Create(builder => builder.AddConsole()).CreateLogger("orders");
        for (int i = 0; i < 4; i++) new Thread(() => Handle(log, direct)) { IsBackground = true, Name = "request" }.Start();
        write(original, "READY\n"u8.ToArray(), 6);
    }
}
