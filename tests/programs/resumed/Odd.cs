using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

/// <summary>Takes work and never runs it.</summary>
class StuckContext : SynchronizationContext
{
    readonly List<object> posted = new();

    public override void Post(SendOrPostCallback work, object state) => posted.Add(state);
}

/// <summary>Awaits at which a chain has no record of a task to wait for.</summary>
static class Odd
{
    static readonly List<object> kept = new();
    static readonly TaskCompletionSource never = new();

    readonly struct Wrapper(Task task) : ICriticalNotifyCompletion
    {
        public Wrapper GetAwaiter() => this;
        public bool IsCompleted => task.IsCompleted;
        public void OnCompleted(Action next) => task.GetAwaiter().OnCompleted(next);
        public void UnsafeOnCompleted(Action next) => task.GetAwaiter().UnsafeOnCompleted(next);
        public void GetResult() { }
    }

    static async Task Leaf() => await Program.At(never.Task, "Leaf");

    static async Task Wrapped() => await new Wrapper(Program.At(Leaf(), "Wrapped"));

    static async Task Quiet() =>
        await Program.At(Leaf(), "Quiet").ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);

    static async Task Returns(Task start) => await start.ConfigureAwait(false);

    /// <summary>Its callee has returned, and it is posted to its context.</summary>
    static async Task Posted(Task start) => await Returns(Program.At(start, "Posted"));

    /// <summary>Optimised code inlines WaitAsync, and loses the place of both awaits.</summary>
    static async Task Twice(Task first)
    {
        await first.WaitAsync(TimeSpan.FromHours(1));
        await Program.At(never.Task, "Twice").WaitAsync(TimeSpan.FromHours(1));
    }

    public static void Suspend()
    {
        TaskCompletionSource start = new();
        kept.Add(new[] { Wrapped(), Quiet(), Twice(Task.CompletedTask) });
        SynchronizationContext.SetSynchronizationContext(new StuckContext());
        kept.Add(Posted(start.Task));
        SynchronizationContext.SetSynchronizationContext(null);
        start.SetResult();
    }
}
