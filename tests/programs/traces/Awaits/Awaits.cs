// Prints traces through each kind of async method, before and after it has suspended.
// Each line that must appear in one ends in //@.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace System.Runtime.CompilerServices
{
    // The compiler knows it by its name.
    class RuntimeAsyncMethodGenerationAttribute : Attribute
    {
        public RuntimeAsyncMethodGenerationAttribute(bool isOn) { }
    }
}

namespace Shop
{
    interface IShelf
    {
        Task<int> Count(int aisle);
    }

    class Shelf<T> : IShelf, IAsyncDisposable
    {
        async Task<int> IShelf.Count(int aisle)
        {
            await Task.Yield();
            return await Take<long>(default, aisle) is null ? 0 : 1; //@
        }

        public virtual async ValueTask<List<U>> Take<U>(T item, U size)
        {
            await Task.Yield();
            await Task.CompletedTask.ConfigureAwait(false);
            throw new Exception("generic"); //@
        }

        public async ValueTask DisposeAsync()
        {
            await Task.Yield();
            throw new Exception("dispose"); //@
        }
    }

    struct Money
    {
        public async Task<decimal> Check(decimal amount)
        {
            await Task.Yield();
            throw new Exception("struct"); //@
        }
    }

    // Resumes every method on one thread, so that each run suspends at the same places.
    class OneThread : SynchronizationContext
    {
        readonly BlockingCollection<(SendOrPostCallback, object)> queue = new();

        public override void Post(SendOrPostCallback work, object state) => queue.Add((work, state));

        public void Finish(Task task)
        {
            while (!task.IsCompleted)
            {
                var (work, state) = queue.Take();
                work(state);
            }
        }
    }

    static class Awaits
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Fail(string why) => throw new Exception(why); //@

        static async Task AtOnce()
        {
            Fail("at once"); //@
            await Task.Yield();
        }

        static async Task<int> Later(int depth)
        {
            if (depth > 0)
                return await Later(depth - 1) + 1; //@
            await Task.Yield();
            Fail("later"); //@
            return 0;
        }

        static async Task Later(string text)
        {
            Task<int> stored = Later(1);
            await Task.Yield();
            await stored; //@
        }

        // This stays a state machine, whatever the compiler is told.
        [RuntimeAsyncMethodGeneration(false)]
        static async ValueTask StateMachine()
        {
            await Task.Yield();
            await Later(0); //@
        }

        static Task PassedOn() => Later(0);

        static async Task Mixed()
        {
            await StateMachine(); //@
        }

        static async IAsyncEnumerable<int> Numbers()
        {
            yield return 1;
            await Later(0); //@
        }

        static async Task Iterate()
        {
            await foreach (int number in Numbers()) //@
                GC.KeepAlive(number);
        }

        static async Task InHandlers()
        {
            try
            {
                await Later(0); //@
            }
            catch (Exception)
            {
                await Task.Yield();
                throw;
            }
            finally
            {
                await Task.Yield();
            }
        }

        static async Task Dispose()
        {
            await using var shelf = new Shelf<int>();
            await Task.Yield();
        }

        static async Task Closures(int depth)
        {
            async Task Local() => await Later(depth); //@
            Func<Task> lambda = async () => await Local(); //@
            await lambda(); //@
        }

        static async Task Library()
        {
            using var never = new SemaphoreSlim(0);
            using var source = new CancellationTokenSource();
            source.Cancel();
            await never.WaitAsync(source.Token); //@
        }

        static async Task<int> OnTheStack(int size)
        {
            await Task.Yield();
            return Sum(stackalloc int[size]); //@
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Sum(Span<int> numbers) => numbers[numbers.Length]; //@

        static async Task Running(bool suspends)
        {
            if (suspends)
                await Task.Yield();
            Console.WriteLine(new StackTrace(true)); //@
        }

        static async Task RunTwice()
        {
            await Running(false); //@
            await Running(true);
        }

        static async Task Print(Func<Task> start)
        {
            try
            {
                await start(); //@
            }
            catch (Exception failure)
            {
                Console.WriteLine(failure);
            }
        }

        static void Main()
        {
            Func<Task>[] cases =
            {
                AtOnce, () => Later(2), () => Later(""), Mixed, PassedOn, Iterate, InHandlers,
                Dispose, () => Closures(0), Library, () => OnTheStack(3),
                () => ((IShelf)new Shelf<string>()).Count(1), () => new Money().Check(1),
            };
            var context = new OneThread();
            SynchronizationContext.SetSynchronizationContext(context);
            foreach (Func<Task> each in cases)
                context.Finish(Print(each));
            context.Finish(RunTwice()); //@
        }
    }
}
