using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading.Channels;
using System.Threading.Tasks;
using static Stress;

static class Async
{
    public static void Run() =>
        Task.WhenAll(Enumerable.Range(0, 4).Select(_ => Task.Run(Exchange))).Wait();

    static async Task Exchange()
    {
        Channel<Pair> channel = Channel.CreateBounded<Pair>(2);
        Task producer = Produce(channel.Writer);
        try
        {
            await foreach (object item in Unpack(channel.Reader))
                Use(await Echo(item, 3));
        }
        catch (InvalidOperationException e) when (Point())
        {
            await Task.Yield();
            Use(e);
        }
        await producer;
    }

    static async Task Produce(ChannelWriter<Pair> writer)
    {
        for (int i = 0; i < 20; i++)
            await writer.WriteAsync(new() { First = New(), Second = New() });
        writer.Complete(new InvalidOperationException());
    }

    static async IAsyncEnumerable<object> Unpack(ChannelReader<Pair> reader)
    {
        await foreach (Pair pair in reader.ReadAllAsync())
        {
            yield return pair.First;
            yield return pair.Second;
        }
    }

    static async ValueTask<T> Echo<T>(T value, int depth)
    {
        object kept = New();
        if (depth > 0)
            value = await Echo(value, depth - 1);
        else if (Random.Shared.Next(2) == 0)
            await Task.Yield();
        Point(2048);
        Use(kept);
        return value;
    }
}

// Keeps suspending and resuming a chain. With runtime-async, each method returns its
// continuation in a register, where a thread is then often stopped.
static class Suspensions
{
    class Turn : INotifyCompletion
    {
        public Action Next;
        public bool IsCompleted => false;
        public Turn GetAwaiter() => this;
        public void OnCompleted(Action next) => Next = next;
        public void GetResult() { }
    }

    public static void Run()
    {
        var turn = new Turn();
        Task all = Loop(turn);
        while (!all.IsCompleted)
            turn.Next();
    }

    static long slow = long.MaxValue, one = 1;

    // Takes long, with no call or loop at which the thread could stop: only its return will do.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Dawdle() => slow = Divide(Divide(Divide(Divide(Divide(Divide(slow))))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Divide(long number) => number / one / one / one / one / one / one / one / one;

    static async Task Loop(Turn turn)
    {
        for (int i = 0; i < 100; i++)
            Use((await Descend(turn, New(), 2)).Second);
    }

    [MethodImpl(Optimised)]
    static async Task<Pair> Descend(Turn turn, object kept, int depth)
    {
        if (depth == 0)
        {
            // A method that suspends again needs no new continuation, so this allocates nothing.
            for (int i = 0; i < 200; i++)
            {
                Use(kept);
                Dawdle();
                await turn;
            }
            return new() { First = kept, Second = kept };
        }
        try
        {
            Pair inner = await Descend(turn, kept, depth - 1);
            return new() { First = inner.Second, Second = kept };
        }
        finally
        {
            Use(kept);
        }
    }
}
