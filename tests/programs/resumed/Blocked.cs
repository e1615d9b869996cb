using System.Threading;
using System.Threading.Tasks;

/// <summary>A thread that blocks on async methods, in ways that can and cannot end.</summary>
static class Blocked
{
    static readonly TaskCompletionSource start = new();

    static async Task Joins(Thread waiter)
    {
        await start.Task;
        Park.Record(); waiter.Join();
    }

    [System.Runtime.CompilerServices.RuntimeAsyncMethodGeneration(false)]
    static async Task Machine() => await Joins(Thread.CurrentThread);

    static async Task Begin() => await Machine();

    static async Task Load(bool onContext) => await start.Task.ConfigureAwait(onContext);

    static async Task Handle(bool loadsOnContext, bool onContext)
    {
        await Load(loadsOnContext).ConfigureAwait(onContext);
        Park.Here();
    }

    static void WaitForJoiner()
    {
        Task task = Begin();
        Park.Start("runner", start.SetResult);
        Park.Record(); task.Wait();
    }

    static void WaitOnContext(bool loadsOnContext, bool onContext)
    {
        SynchronizationContext.SetSynchronizationContext(new StuckContext());
        Task task = Handle(loadsOnContext, onContext);
        var runner = new Thread(start.SetResult) { Name = "runner", IsBackground = true };
        if (!loadsOnContext && !onContext)
            Park.Expect(1);
        runner.Start();
        if (loadsOnContext || onContext)
            runner.Join();
        Park.Record(); task.Wait();
    }

    public static void Start(string kind) => Park.Start("waiter", () =>
    {
        if (kind == "join")
            WaitForJoiner();
        else
            WaitOnContext(kind == "inner-context", kind == "outer-context");
    });
}

namespace System.Runtime.CompilerServices
{
    /// <summary>The compiler knows it by name, and then writes a state machine after all.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    class RuntimeAsyncMethodGenerationAttribute(bool runtimeAsync) : Attribute
    {
        public bool RuntimeAsync => runtimeAsync;
    }
}
