// The consumer of an unbounded channel died of an exception that nobody observed.
using System;
using System.Threading.Channels;
using System.Threading.Tasks;

sealed class Event { public int Id; public byte[] Body = new byte[4000]; }

static class ChannelBacklog
{
    static readonly Channel<Event> events = Channel.CreateUnbounded<Event>();
    public static Task consumer;

    static async Task Consume()
    {
        await foreach (Event item in events.Reader.ReadAllAsync())
            if (item.Id == 9) throw new FormatException("bad event");
    }

    public static void Run()
    {
        consumer = Consume();
        for (int i = 0; i < 10000; i++) events.Writer.TryWrite(new Event { Id = i });
        Console.WriteLine("READY");
    }
}
