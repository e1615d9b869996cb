using System;
using System.Threading;
using System.Threading.Tasks;

/// <summary>Makes the library's waits hot, as they are in a server, so that they are compiled again.</summary>
static class Warm
{
    public static void Up()
    {
        var gate = new object();
        var slim = new ReaderWriterLockSlim();
        var semaphore = new SemaphoreSlim(0);
        var signal = new AutoResetEvent(false);
        for (int i = 0; i < 40; i++)
        {
            var light = new ManualResetEventSlim();
            var promise = new TaskCompletionSource<int>();
            Action[] releases = { () => semaphore.Release(), () => signal.Set(), light.Set, () => promise.SetResult(0) };
            var thread = new Thread(() =>
            {
                lock (gate)
                {
                    slim.EnterWriteLock();
                    foreach (Action release in releases)
                    {
                        Thread.Sleep(1);
                        release();
                    }
                    Thread.Sleep(1);
                    slim.ExitWriteLock();
                    Thread.Sleep(1);
                }
                Thread.Sleep(1);
            });
            thread.Start();
            semaphore.Wait();
            signal.WaitOne();
            light.Wait();
            promise.Task.Wait();
            slim.EnterReadLock();
            slim.ExitReadLock();
            lock (gate) { }
            thread.Join();
        }
    }
}
