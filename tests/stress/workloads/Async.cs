using System;
using System.Collections.Generic;
using System.Linq;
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
