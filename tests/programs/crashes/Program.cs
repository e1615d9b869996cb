using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Crashes;

/// <summary>Crashes on a second thread, in the way that its argument names.</summary>
static class Program
{
    [DllImport("faults")]
    static extern void faults_store(nint address);

    [DllImport("faults")]
    static extern void faults_abort();

    [DllImport("faults")]
    static extern void faults_fork_once_new_threads_end();

    static void Main(string[] args)
    {
        Park.Start("bystander", () => Park.Here());
        var thread = new Thread(() => Crash(args[0])) { Name = "culprit" };
        thread.Start();
        thread.Join();
    }

    [MethodImpl(Park.NoInlining)]
    static void Crash(string how)
    {
        Park.Ready(new { tid = Park.gettid() });
        switch (how)
        {
            case "segv":
                faults_store(0xbad000);
                break;
            case "abort":
                faults_abort();
                break;
            case "unhandled":
                throw new InvalidOperationException("nobody catches this", new FormatException("cause"));
            case "overflow":
                faults_fork_once_new_threads_end();
                Recurse();
                break;
            case "plain-overflow":
                faults_fork_once_new_threads_end();
                Descend(0);
                break;
        }
    }

    [MethodImpl(Park.NoInlining)]
    static int Recurse()
    {
        Span<byte> padding = stackalloc byte[512];
        return Recurse() + padding[0];
    }

    // Without a stackalloc, its frame is found from the stack pointer alone.
    [MethodImpl(Park.NoInlining)]
    static int Descend(int depth) => Descend(depth + 1) + 1;
}
