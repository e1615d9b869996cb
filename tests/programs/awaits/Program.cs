using System.Linq;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

/// <summary>awaits [cycle | diamonds | many COUNT]: async methods that never finish.</summary>
static class Program
{
    static readonly TaskCompletionSource never = new();
    static Task ping, pong;

    static async Task Ping(Task start)
    {
        await start;
        await pong;
    }

    static async Task Pong() => await ping;

    static async Task Step(Task before) => await before;

    static async Task Request() => await Step(Optimised.Trail.Keep(new TaskCompletionSource().Task));

    static void Main(string[] args)
    {
        ThreadPool.SetMinThreads(8, 8);
        string chains = "";
        switch (args.FirstOrDefault())
        {
            case "cycle":
                var start = new TaskCompletionSource();
                ping = Ping(start.Task);
                pong = Pong();
                start.SetResult();
                break;
            case "diamonds": // 2 to the power of 60 paths
                ping = never.Task;
                for (int i = 0; i < 60; i++)
                    ping = Task.WhenAll(Step(ping), Step(ping));
                break;
            case "many":
                for (int i = int.Parse(args[1]); i > 0; i--)
                    _ = Request();
                break;
            default:
                chains = Optimised.Cases.Suspend() + ", " + Debuggable.Cases.Suspend();
                break;
        }
        Park.Ready(JsonDocument.Parse($"[{chains}]"));
        Park.Serve();
    }
}
