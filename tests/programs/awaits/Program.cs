using System.Linq;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

/// <summary>awaits [cycle [SHAPE] | diamonds [LEVELS] | many COUNT | steps COUNT | callback | foreign]: async methods that never finish.</summary>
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

    static Task Shape(string shape) => shape switch
    {
        "second-branch" => Task.WhenAll(Step(never.Task), Pong(), Step(never.Task)),
        "watched" => Watch(Pong()),
        "every-branch" => Task.WhenAny(Pong(), Pong()),
        "any" => Task.WhenAny(Pong(), never.Task),
        "token" => Pong().WaitAsync(Optimised.Trail.Keep(new CancellationTokenSource()).Token),
        "timeout" => Pong().WaitAsync(System.TimeSpan.FromHours(1)),
        _ => Pong(),
    };

    /// <summary>A WhenAny outside a cycle is no way out of it.</summary>
    static Task Watch(Task task)
    {
        _ = Step(Task.WhenAny(task, never.Task));
        return task;
    }

    static async Task Step(Task before) => await before;

    static async Task Request() => await Step(Optimised.Trail.Keep(new TaskCompletionSource().Task));

    static readonly TaskCompletionSource bridge = new();

    static void Finish() => bridge.SetResult();

    static async Task Watcher(Task task) => await task;

    static void Main(string[] args)
    {
        ThreadPool.SetMinThreads(8, 8);
        string chains = "";
        switch (args.FirstOrDefault())
        {
            case "cycle":
                // A test loses the page of this task, and must not lose the cycle with it.
                System.GC.KeepAlive(never.Task);
                for (int i = 0; i < 400; i++)
                    System.GC.KeepAlive(i.ToString("D4"));
                var start = new TaskCompletionSource();
                ping = Ping(start.Task);
                pong = Shape(args.ElementAtOrDefault(1));
                start.SetResult();
                break;
            case "diamonds": // 2 to the power of LEVELS paths
                ping = never.Task;
                for (int i = 0; i < int.Parse(args.ElementAtOrDefault(1) ?? "60"); i++)
                    ping = Task.WhenAll(Step(ping), Step(ping));
                break;
            case "callback":
                ping = Step(never.Task);
                ping.GetAwaiter().OnCompleted(Finish);
                pong = Watcher(bridge.Task);
                break;
            case "foreign":
                ping = Step(Foreign.Start(never.Task));
                break;
            case "many":
                for (int i = int.Parse(args[1]); i > 0; i--)
                    _ = Request();
                break;
            case "steps":
                for (int i = int.Parse(args[1]); i > 0; i--)
                    _ = Step(Optimised.Trail.Keep(new TaskCompletionSource<int>()).Task);
                break;
            default:
                chains = Optimised.Cases.Suspend() + ", " + Debuggable.Cases.Suspend();
                break;
        }
        Park.Ready(JsonDocument.Parse($"[{chains}]"));
        Park.Serve();
    }
}
