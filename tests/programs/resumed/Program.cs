using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

/// <summary>resumed [busy [collect] | odd | block KIND]: async methods that are suspended, and some that have been
/// resumed, and then sleep or work.</summary>
static class Program
{
    static readonly Dictionary<string, int> lines = new();
    static readonly List<object> kept = new();
    static readonly TaskCompletionSource never = new();
    static volatile int sink;

    class Basket
    {
        public int Items = 3;
    }

    /// <summary>Notes the line of an await, for the test.</summary>
    public static T At<T>(T value, string name, [CallerLineNumber] int line = 0)
    {
        lock (lines)
            lines[name] = line;
        return value;
    }

    // These two save the same layout, so the runtime gives their continuations one type.
    [MethodImpl(Park.NoInlining)]
    static async Task Order(string customer, long number)
    {
        Basket basket = At(new Basket(), "Basket");
        await never.Task;
        kept.Add((customer, number, basket));
    }

    [MethodImpl(Park.NoInlining)]
    static async Task Refund(string payer, long amount)
    {
        Version receipt = At(new Version(1, 2), "Receipt");
        await never.Task;
        kept.Add((payer, amount, receipt));
    }

    [MethodImpl(Park.NoInlining)]
    static async Task<int> Inner(Task start)
    {
        await start;
        return Park.Here();
    }

    /// <summary>It is not async, so it is nobody's logical caller.</summary>
    [MethodImpl(Park.NoInlining)]
    static Task<int> Pass(Task start) => Inner(start);

    [MethodImpl(Park.NoInlining)]
    static async Task<int> Middle(Task first, Task second)
    {
        await first;
        int result = await Pass(At(second, "Middle"));
        await first;
        return result;
    }

    [MethodImpl(Park.NoInlining)]
    static async Task Outer(Task first, Task second)
    {
        kept.Add(await Middle(At(first, "Outer"), second));
    }

    [MethodImpl(Park.NoInlining)]
    static void Work()
    {
        for (int i = 0; i < 200_000; i++)
            sink++;
    }

    // Two lines of descent take turns, so callers that are read late would be the other's.
    [MethodImpl(Park.NoInlining)]
    static async Task Left()
    {
        await Task.Yield();
        Work();
    }

    [MethodImpl(Park.NoInlining)]
    static async Task Right()
    {
        await Task.Yield();
        Work();
    }

    [MethodImpl(Park.NoInlining)]
    static async Task CallsLeft(int mark)
    {
        await Left(); At(mark, "CallsLeft");
    }

    [MethodImpl(Park.NoInlining)]
    static async Task CallsRight(int mark)
    {
        await Right(); At(mark, "CallsRight");
    }

    [MethodImpl(Park.NoInlining)]
    static async Task Loop(bool collects, ManualResetEventSlim begun)
    {
        for (int turn = 1; ; turn++)
        {
            await CallsLeft(At(turn, "Loop left"));
            await CallsRight(At(turn, "Loop right"));
            begun.Set();
            if (collects && turn % 4 == 0)
                GC.Collect(0);
        }
    }

    static void Suspend()
    {
        for (int i = 0; i < 5; i++)
            kept.Add(Order("Ada", 42));
        for (int i = 0; i < 3; i++)
            kept.Add(Refund("Grace", 7));
        TaskCompletionSource first = new(), second = new();
        kept.Add(Outer(first.Task, second.Task));
        first.SetResult();
        Park.Start("resumed", second.SetResult);
    }

    static void Main(string[] args)
    {
        if (args.Length == 0)
        {
            Suspend();
        }
        else if (args[0] == "odd")
        {
            Odd.Suspend();
        }
        else if (args[0] == "block")
        {
            Blocked.Start(args[1]);
        }
        else
        {
            var begun = new ManualResetEventSlim();
            kept.Add(Loop(args.Length > 1, begun));
            begun.Wait();
        }
        Dictionary<string, int> known;
        lock (lines)
            known = new(lines);
        Park.Ready(known);
        Park.Serve(count =>
        {
            for (int i = int.Parse(count); i > 0; i--)
                kept.Add(Order("Ada", 42));
            return "done";
        });
    }
}
