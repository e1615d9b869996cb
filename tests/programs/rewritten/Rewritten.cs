using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

/// <summary>The profiler beside this file rewrites every method of this class.</summary>
static class Patched
{
    [MethodImpl(Park.NoInlining)]
    public static void Work(int count, string name)
    {
        int local = count + 1;
        Park.Here(); // WORK
        Console.WriteLine("one " + local + local);
        Console.WriteLine("two " + name);
        Console.WriteLine("three");
        Console.WriteLine("four");
    }

    public static void Generic<T>(T item)
    {
        Park.Here(); // GENERIC
        Console.WriteLine("one " + item);
        Console.WriteLine("two " + item);
        Console.WriteLine("three");
    }

    public static void Fail(bool really)
    {
        if (really)
            throw new InvalidOperationException("as asked"); // FAIL
        Console.WriteLine("one");
        Console.WriteLine("two");
        Console.WriteLine("three");
        Console.WriteLine("four");
        Console.WriteLine("five");
    }

    public static void Spin()
    {
        for (int turn = 0; turn >= 0; turn = (turn + 1) % int.MaxValue)
            Rewritten.Burn(turn); // SPIN
        Console.WriteLine("one");
        Console.WriteLine("two");
        Console.WriteLine("three");
        Console.WriteLine("four");
        Console.WriteLine("five");
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Small()
    {
        Park.Here(); // SMALL
        Console.WriteLine("one");
        Console.WriteLine("two");
    }

    public static void Early()
    {
        Park.Here(); // EARLY
        Console.WriteLine("one");
        Console.WriteLine("two");
    }
}

static class Rewritten
{
    static Exception kept;
    static volatile int turns;

    [System.Runtime.InteropServices.DllImport("profiler")]
    static extern void request_rejit();

    [MethodImpl(Park.NoInlining)]
    public static void Burn(int turn)
    {
        // By now the loop that calls this has been compiled again, and replaced on the stack.
        while (turn == 200_000)
            turns++;
    }

    static void Untouched()
    {
        Patched.Work(41, "kettle"); // UNTOUCHED
    }

    [MethodImpl(Park.Optimized)]
    static void Inliner() => Patched.Small();

    static void Main()
    {
        var early = new Thread(Patched.Early) { Name = "early", IsBackground = true };
        Park.Expect(1);
        early.Start();
        while (!early.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
            Thread.Sleep(1);
        request_rejit();

        Park.Start("work", Untouched);
        Park.Start("generic", () => Patched.Generic("text"));
        Park.Start("inlined", Inliner);
        try
        {
            Patched.Fail(true);
        }
        catch (InvalidOperationException exception)
        {
            kept = exception;
        }
        Park.Ready(new { thrown_at = new StackTrace(kept, true).GetFrame(0).GetFileLineNumber() });
        Park.Serve(request =>
        {
            new Thread(Patched.Spin) { IsBackground = true }.Start();
            SpinWait.SpinUntil(() => turns != 0);
            return "spinning";
        });
    }
}
