// Built four ways: optimised and not, for .NET and for Mono. Each case suspends for good, and on
// its way down records the chain that it should be found in.
#pragma warning disable 4014
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

#if DEBUGGABLE
namespace Debuggable
#else
namespace Optimised
#endif
{
    public class Trail
    {
        public static readonly List<string> Chains = new List<string>();
        static readonly List<object> kept = new List<object>();
        string[] frames = new string[0];

        Trail With(string frame) => new Trail { frames = new[] { frame }.Concat(frames).ToArray() };

        public Trail At([CallerMemberName] string name = "", [CallerLineNumber] int line = 0) =>
            With($"[\"{name}\", {line}]");

        public Trail Via(string join) => With($"[\"{join}\", null]");

        public T End<T>(string kind, T awaited)
        {
            lock (Chains)
                Chains.Add($"[\"{kind}\", [{string.Join(", ", frames)}]]");
            return Keep(awaited);
        }

        public static T Keep<T>(T value)
        {
            lock (kept)
                kept.Add(value);
            return value;
        }

        public Task<int> Never() => End("completion-source", new TaskCompletionSource<int>().Task);
    }

    class Gate : INotifyCompletion
    {
        public Action Continuation;
        public Gate GetAwaiter() => this;
        public bool IsCompleted => false;
        public void OnCompleted(Action continuation) => Continuation = continuation;
        public void GetResult() { }
    }

    /// <summary>Takes work and never runs it.</summary>
    class StuckContext : SynchronizationContext
    {
        public override void Post(SendOrPostCallback work, object state) => Trail.Keep(state);
    }

    class Store<T>
    {
        public async Task<T> Load<TKey>(TKey key, Trail trail)
        {
            await trail.At().Never();
            return default(T);
        }
    }

    public static class Cases
    {
        static readonly SemaphoreSlim arrivals = new SemaphoreSlim(0);

        static async Task<int> Leaf(Trail trail) => await trail.At().Never();

        static async Task Plain(Trail trail)
        {
            await Leaf(trail.At()).ConfigureAwait(false);
        }

        // Awaiters of earlier awaits must not be taken for the present one.
        static async Task Later(Task<string> first, Task second, Trail trail)
        {
            await first;
            try
            {
                await second;
                await Leaf(trail.At());
                await second;
            }
            finally
            {
                Trail.Keep(first);
            }
        }

        static async Task InHandler(Trail trail)
        {
            try
            {
                throw new InvalidOperationException();
            }
            catch (InvalidOperationException)
            {
                await Leaf(trail.At());
            }
        }

        static async Task Generic(Trail trail) => await new Store<string>().Load(1, trail.At());

        static async void Forgotten(Trail trail) => await Leaf(trail.At());

        static async Task All(Trail trail)
        {
            await Task.WhenAll(Enumerable.Range(0, 5).Select(_ => Plain(trail.At().Via("Task.WhenAll"))));
        }

        static async Task AllResults(Trail trail)
        {
            await Task.WhenAll(Leaf(trail.At().Via("Task.WhenAll")), Task.FromResult(1));
        }

        static async Task Any(Trail trail)
        {
            await Task.WhenAny(Leaf(trail.At().Via("Task.WhenAny")), trail.At().Via("Task.WhenAny").End("delay", Task.Delay(3600000)));
        }

        static async Task Run(Trail trail)
        {
            await Task.Run(() => Arrive(Leaf(trail.At().Via("Task.Run or Unwrap"))));
        }

        static async Task Continued(Trail trail)
        {
            await Leaf(trail.At().Via("Task.ContinueWith")).ContinueWith(done => 1);
        }

        static async Task Locked(Trail trail) => await trail.At().End("semaphore", new SemaphoreSlim(0).WaitAsync());

        static async Task Custom(Trail trail) => await trail.At().End("other", new Gate());

        static async Task Unstarted(Trail trail) => await trail.At().End("unstarted-work", new Task(Sleep));

        static async Task Working(Trail trail) => await trail.At().End("running-work", Task.Run((Action)Sleep));

        static async Task Unresumed(Task first, Trail trail) => await trail.At().End("thread", first);

        static async Task Yielded(Trail trail) => await trail.At().End("thread", Task.Yield());

        static async Task Busy(Task first, Trail trail)
        {
            await first;
            trail.Via("Busy").End("nothing", first);
            Sleep();
        }

        static async Task AwaitsBusy(Task first, Trail trail) => await Busy(first, trail.At());

        static async Task Loader(Task source) => await source; static Trail InLoader(Trail trail) => trail.At("Loader");

        static async Task Sharer(Task loader, Trail trail) => await InLoader(trail.At()).End("completion-source", loader);

        static async Task Recursive(int depth, Trail trail)
        {
            await (depth > 0 ? Recursive(depth - 1, trail.At()) : trail.At().Never());
        }

        static async Task Finished(Task first) => await first;

#if !__MonoCS__
        static async ValueTask<int> Value(Trail trail) => await Arrive(Leaf(trail.At()));

        static async IAsyncEnumerable<int> Stream(Task first, Trail trail)
        {
            await first;
            yield return 1;
            yield return await Value(trail.At()).ConfigureAwait(false);
        }

        static async Task Consume(Task first, Trail trail)
        {
            await foreach (int item in Stream(first, trail.At()))
                Trail.Keep(item);
        }
#endif

#if NET
        [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
        static async ValueTask Pooled(Func<Trail, Task> body, Trail trail) => await body(trail.At());

        static async Task AwaitsPooled(Trail trail) => await Pooled(Leaf, trail.At());

        static async Task Converted(Trail trail) => await Pooled(Leaf, trail.At().Via("ValueTask.AsTask")).AsTask();

        static async Task Timed(Trail trail) => await Leaf(trail.At().Via("Task.WaitAsync")).WaitAsync(TimeSpan.FromHours(1));

        static async Task Reader(Trail trail)
        {
            await trail.At().End("channel", System.Threading.Channels.Channel.CreateUnbounded<int>().Reader.ReadAsync());
        }
#endif

        static T Arrive<T>(T task)
        {
            arrivals.Release();
            return task;
        }

        static void Sleep()
        {
            arrivals.Release();
            Thread.Sleep(Timeout.Infinite);
        }

        static void Start(ThreadStart body) => new Thread(body) { IsBackground = true }.Start();

        /// <summary>Gives the chains, as the items of a JSON array.</summary>
        public static string Suspend()
        {
            int elsewhere = 4; // cases that go on to other threads
            var top = new Trail();
            var first = new TaskCompletionSource<string>();
            var second = new TaskCompletionSource<int>();
            var wakeBusy = new TaskCompletionSource<int>();
            Task loader = Loader(Trail.Keep(new TaskCompletionSource<int>().Task));
            Forgotten(top);
            Trail.Keep(new[]
            {
                Plain(top), Later(first.Task, second.Task, top), InHandler(top), Generic(top), All(top),
                AllResults(top), Any(top), Continued(top), Locked(top), Custom(top), Unstarted(top),
                Sharer(loader, top), Sharer(loader, top), Sharer(loader, top), Recursive(20, top),
                Finished(first.Task), AwaitsBusy(wakeBusy.Task, top), Run(top), Working(top),
            });
#if !__MonoCS__
            elsewhere++;
            Trail.Keep(Consume(first.Task, top));
            Trail.Keep(Stream(first.Task, top).GetAsyncEnumerator()).MoveNextAsync(); // rests at a yield
#endif
#if NET
            Trail.Keep(new[] { AwaitsPooled(top), Converted(top), Timed(top), Reader(top) });
            Trail.Keep(Pooled(_ => first.Task, top).AsTask()); // its box goes back to the pool
#endif
            SynchronizationContext.SetSynchronizationContext(new StuckContext());
            Trail.Keep(new[] { Unresumed(first.Task, top), Yielded(top) });
            SynchronizationContext.SetSynchronizationContext(null);
            first.SetResult("");
            second.SetResult(0);

            Start(() => wakeBusy.SetResult(0));
            Start(() => Arrive(Plain(top.Via("a thread blocked in Wait or Result"))).Wait());
            for (int i = 0; i < elsewhere; i++)
                arrivals.Wait();
            return string.Join(", ", Trail.Chains);
        }
    }
}
