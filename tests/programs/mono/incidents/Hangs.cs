using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

static partial class Case
{
    static readonly object ledger = new object();

    // ---- Locks and semaphores ----

    [Busy]
    public static void DisposesARegistrationUnderALock()
    {
        var source = new CancellationTokenSource();
        var (held, called) = (new ManualResetEventSlim(), new ManualResetEventSlim());
        var registration = source.Token.Register(() => { called.Set(); lock (ledger) { } });
        Start("closer", () =>
        {
            lock (ledger)
            {
                held.Set();
                called.Wait();
                registration.Dispose(); // cause: DisposesARegistrationUnderALock
            }
        });
        held.Wait();
        Start("canceller", source.Cancel);
        Settle();
    }

    static readonly SemaphoreSlim debit = new SemaphoreSlim(1, 1), credit = new SemaphoreSlim(1, 1);

    static void Transfer(SemaphoreSlim first, SemaphoreSlim second, Barrier both)
    {
        first.Wait();
        both.SignalAndWait();
        second.Wait(); // cause: CrossesSemaphores
        second.Release();
    }

    public static void CrossesSemaphores()
    {
        var both = new Barrier(2);
        Start("pay", () => Transfer(debit, credit, both));
        Start("refund", () => Transfer(credit, debit, both));
    }

    static readonly SemaphoreSlim tokenGate = new SemaphoreSlim(1);
    static readonly TaskCompletionSource<int> issuer = new TaskCompletionSource<int>();

    static async Task RenewToken()
    {
        await tokenGate.WaitAsync();
        await issuer.Task; // cause: HoldsASemaphore
        tokenGate.Release();
    }

    public static void HoldsASemaphore() => Times(9, () => _ = RenewToken());

    static async Task Book(bool fails)
    {
        await debit.WaitAsync(); // cause: LosesARelease
        if (!fails)
            debit.Release();
    }

    public static void LosesARelease() => Times(6, () => _ = Book(true));

    static async Task Pay()
    {
        await debit.WaitAsync();
        await issuer.Task;
        await credit.WaitAsync(); // cause: CrossesAsyncSemaphores
        credit.Release();
        debit.Release();
    }

    static async Task Refund()
    {
        await credit.WaitAsync();
        await debit.WaitAsync();
        debit.Release();
        credit.Release();
    }

    public static void CrossesAsyncSemaphores()
    {
        _ = Pay();
        _ = Refund();
        issuer.SetResult(0);
    }

    [MethodImpl(AsWritten)]
    static void ReadToken()
    {
        tokenGate.Wait(); // cause: ReentersASemaphore
        tokenGate.Release();
    }

    public static void ReentersASemaphore() => Start("renewer", () =>
    {
        tokenGate.Wait();
        ReadToken();
        tokenGate.Release();
    });

    static readonly SemaphoreSlim filled = new SemaphoreSlim(0, 1), emptied = new SemaphoreSlim(0, 1),
                                  stopped = new SemaphoreSlim(0, 1);

    static async Task Unload()
    {
        await filled.WaitAsync();
        emptied.Release();
    }

    public static void AwaitsTwoSignals()
    {
        _ = Unload();
        Task.Run(async () => { await stopped.WaitAsync(); });
    }

    static readonly SpinLock[] shards = { new SpinLock(false), new SpinLock(false) };

    static void Count(int shard)
    {
        while (true)
        {
            bool isTaken = false;
            shards[shard].Enter(ref isTaken);
            Thread.Sleep(2);
            shards[shard].Exit();
        }
    }

    [Busy]
    public static void SharesSpinLocks()
    {
        Times(3, () => Start("counter", () => Count(0)));
        Start("counter", () => Count(1));
    }

    public static void HoldsALock()
    {
        var held = new ManualResetEventSlim();
        Start("exporter", () => { lock (ledger) { held.Set(); never.Wait(); } }); // cause: HoldsALock
        held.Wait();
        Times(4, () => Start("clerk", () => { lock (ledger) { } }));
    }

    public static void IdlesAtSignals()
    {
        var signal = new SemaphoreSlim(0);
        var queue = new BlockingCollection<int>();
        Times(3, () => Task.Run(async () => { await signal.WaitAsync(); }));
        Times(3, () => Start("consumer", () => queue.Take()));
    }

    static readonly SemaphoreSlim throttle = new SemaphoreSlim(2, 2);

    static async Task Upload()
    {
        while (true)
        {
            await throttle.WaitAsync();
            await Task.Delay(10);
            throttle.Release();
        }
    }

    [Busy]
    public static void Throttles() => Times(2000, () => _ = Upload());

    [Busy]
    public static void Contends() =>
        Start("batch", () => Parallel.For(0, int.MaxValue, i => { lock (ledger) Thread.Sleep(1); }));

    // ---- The outside ----

    static void Log()
    {
        while (true)
            Console.WriteLine(new string('x', 500)); // cause: FillsItsOutput
    }

    public static void FillsItsOutput()
    {
        var ends = new int[2];
        pipe(ends);
        dup2(ends[1], 1);
        Times(3, () => Start("logger", Log));
    }

    static TcpListener listener;

    static Socket Connect()
    {
        if (listener == null)
            (listener = new TcpListener(IPAddress.Loopback, 0)).Start(1000);
        var socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        socket.Connect(listener.LocalEndpoint);
        return socket;
    }

    public static void AsksASilentPeer() => Start("client", () =>
    {
        connections.Add(Connect());
        Thread.Sleep(30);
        connections[0].Send(new byte[4]);
        connections[0].Receive(new byte[4]); // cause: AsksASilentPeer
        connections[0].Close();
    });

    // Part of it has been sent, so a stop ends the call with no error.
    public static void FloodsADeafPeer() => Start("uploader", () =>
    {
        connections.Add(Connect());
        connections[0].Send(new byte[32 << 20]); // cause: FloodsADeafPeer
        connections[0].Close();
    });

    public static void ServesIdleClients()
    {
        Socket client = Connect(), accepted = listener.AcceptSocket();
        Start("reader", () => { accepted.Receive(new byte[1]); GC.KeepAlive(client); });
        Start("acceptor", () => listener.AcceptSocket());
        Start("prompt", () => Console.In.ReadLine());
    }

    public static void WantsALockedFile()
    {
        const int Exclusive = 2;
        flock(creat("index.lock", 0x180), Exclusive);
        Start("indexer", () =>
        {
            flock(creat("index.lock", 0x180), Exclusive); // cause: WantsALockedFile
            Console.WriteLine("locked");
        });
    }

    // Each child ends when its pipes close.
    static Process Run(string program, string arguments = "") => Process.Start(new ProcessStartInfo(program, arguments)
        { UseShellExecute = false, RedirectStandardInput = true, RedirectStandardOutput = true, RedirectStandardError = true });

    static void Await(Process child) => Start("runner", () =>
    {
        child.WaitForExit(); // cause: AwaitsAChild, AwaitsAChildThatWrites
        Console.WriteLine(child.ExitCode);
    });

    public static void AwaitsAChild() => Await(Run("cat"));
    public static void AwaitsAChildThatWrites() => Await(Run("yes"));

    // The shell traces each command to its standard error. It goes on when that breaks, so it counts.
    public static void ReadsTheWrongPipe()
    {
        Process child = Run("sh", "-xc \"i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done\"");
        Start("runner", () =>
        {
            string all = child.StandardOutput.ReadToEnd(); // cause: ReadsTheWrongPipe
            Console.WriteLine(all + child.ExitCode);
        });
        while (!System.IO.File.ReadAllText($"/proc/{child.Id}/stat").Contains(") S "))
            Thread.Sleep(10);
    }

    // ---- The thread pool ----

    static async Task<int> LookUp()
    {
        await Task.Delay(300).ConfigureAwait(false);
        return 1;
    }

    static void Handle(object state)
    {
        Console.WriteLine(LookUp().Result); // cause: BlocksOnAsync
    }

    public static void BlocksOnAsync()
    {
        ThreadPool.SetMinThreads(Environment.ProcessorCount + 2, 1);
        ThreadPool.SetMaxThreads(Environment.ProcessorCount + 2, 100);
        Times(Environment.ProcessorCount + 50, () => ThreadPool.QueueUserWorkItem(Handle));
    }

    // Caps the pool, and has no item begin its work until each worker has one.
    internal static void FillThePool(Action work)
    {
        int workers = Environment.ProcessorCount + 2, begun = 0;
        ThreadPool.SetMinThreads(workers, 1);
        ThreadPool.SetMaxThreads(workers, 100);
        var full = new ManualResetEventSlim();
        Times(workers + 50, () => ThreadPool.QueueUserWorkItem(state =>
        {
            if (Interlocked.Increment(ref begun) == workers)
                full.Set();
            full.Wait();
            work();
        }));
        full.Wait();
    }

    [MethodImpl(AsWritten)]
    static void Split()
    {
        using (var done = new ManualResetEventSlim())
        {
            ThreadPool.QueueUserWorkItem(state => done.Set());
            done.Wait(); // cause: WaitsForQueuedWork
        }
    }

    public static void WaitsForQueuedWork() => FillThePool(Split);

    [MethodImpl(AsWritten)]
    static void Consume()
    {
        outbox.Take(); // cause: ConsumesOnEveryWorker
    }

    public static void ConsumesOnEveryWorker() => FillThePool(Consume);

    public static void AwaitsOnEveryWorker() => FillThePool(async () => await issuer.Task);

    // ---- Exit ----

    static void Poll(int pause)
    {
        Settle();
        Say("READY");
        while (true)
            Thread.Sleep(pause); // cause: LeavesAForegroundThread
    }

    [Returns, Busy]
    public static void LeavesAForegroundThread()
    {
        Start("idler", never.Wait);
        Start("poller", () => Poll(Forever), isBackground: false);
    }

    [Returns, Busy]
    public static void PollsInTheForeground() => Start("poller", () => Poll(1000000), isBackground: false);

    [Returns, Busy]
    public static void FeedsAForegroundThread()
    {
        Start("consumer", () => { while (true) outbox.Take(); }, isBackground: false);
        Start("producer", () =>
        {
            Settle();
            Say("READY");
            for (; ; Thread.Sleep(5))
                outbox.Add(null);
        });
    }

    [Returns, Busy]
    public static void ExitsUnderALock()
    {
        AppDomain.CurrentDomain.ProcessExit += (sender, arguments) =>
        {
            Start("herald", () => { Settle(); Say("READY"); });
            lock (ledger) Console.WriteLine("flushed"); // cause: ExitsUnderALock
        };
        var held = new ManualResetEventSlim();
        Start("exporter", () => { lock (ledger) { held.Set(); never.Wait(); } });
        held.Wait();
        Environment.Exit(0);
    }

    [Returns]
    public static void WaitsInAnExitHandler() => AppDomain.CurrentDomain.ProcessExit += (sender, arguments) =>
    {
        Start("herald", () => { Settle(); Say("READY"); });
        never.Wait(); // cause: WaitsInAnExitHandler
        Console.WriteLine("flushed");
    };

    public static void HasAForegroundThread() => Start("worker", never.Wait, isBackground: false);

    // ---- Spins ----

    // Returns once the thread is well under way.
    internal static void Spin(string name, ThreadStart body)
    {
        Start(name, body);
        TimeSpan before = Process.GetCurrentProcess().TotalProcessorTime;
        while (Process.GetCurrentProcess().TotalProcessorTime - before < TimeSpan.FromSeconds(0.25))
            Thread.Sleep(50);
    }

    [Busy]
    public static void Backtracks()
    {
        var address = new Regex("^([a-z]+)*@$");
        address.IsMatch("a");
        Spin("validator", () =>
        {
            Console.WriteLine(address.IsMatch(new string('a', 60) + "!")); // cause: Backtracks
        });
    }

    static volatile bool isDone = false;

    [MethodImpl(AsWritten)]
    static void AwaitFlag()
    {
        for (long turns = 0; !isDone; turns++) { } // cause: WaitsBusily
    }

    [Busy]
    public static void WaitsBusily() => Spin("poller", AwaitFlag);

    [MethodImpl(AsWritten)]
    static int CountLetters(string text)
    {
        int letters = 0;
        for (int at = 0; at < text.Length;) { if (text[at] == ' ') continue; letters++; at++; } // cause: SkipsItsStep
        return letters;
    }

    [Busy]
    public static void SkipsItsStep() => Spin("parser", () => Console.WriteLine(CountLetters("a b")));

    class Link
    {
        public Link next;
    }

    [MethodImpl(AsWritten)]
    static long Length(Link link) { long length = 0; for (; link != null; link = link.next) length++; return length; } // cause: FollowsACycle

    [Busy]
    public static void FollowsACycle()
    {
        var first = new Link();
        first.next = new Link { next = first };
        Spin("walker", () => Console.WriteLine(Length(first)));
    }

    [Busy]
    public static void WalksAListOften()
    {
        Link first = null;
        Times(100000, () => first = new Link { next = first });
        Spin("walker", () => { while (Length(first) > 0) { } });
    }

    // Two writers can leave such a loop. Dictionary and HashSet notice one, and throw.
    [Busy]
    public static void SearchesADamagedSet()
    {
        var names = new SortedSet<string>(StringComparer.Ordinal) { "a" };
        object root = names.GetType().GetField("root", BindingFlags.NonPublic | BindingFlags.Instance).GetValue(names);
        root.GetType().GetProperty("Right").SetValue(root, root);
        Spin("finder", () =>
        {
            Console.WriteLine(names.Contains("b")); // cause: SearchesADamagedSet
        });
    }

    [Busy]
    public static void FillsADictionary() => Spin("counter", () =>
    {
        var counts = new Dictionary<int, int>();
        for (long i = 0; ; i++)
            counts[(int)(i % 1000)] = 1;
    });

    [Busy]
    public static void Computes() => Spin("solver", () =>
    {
        long hash = 0;
        for (long i = 0; i < long.MaxValue; i++)
            hash = hash * 31 + i;
        Console.WriteLine(hash);
    });

    [MethodImpl(AsWritten)]
    static void Reconnect() => throw new TimeoutException();

    [Busy]
    public static void RetriesAtOnce() => Spin("retrier", () =>
    {
        while (true)
        {
            try { Reconnect(); }
            catch (TimeoutException) { }
        }
    });

    public static void RetriesAfterAPause() => Start("retrier", () =>
    {
        for (int tries = 0; ; tries++)
        {
            try { Reconnect(); }
            catch (TimeoutException) { }
            if (tries == 200)
                never.Wait(1000000);
        }
    });

    [Busy]
    public static void ComputesInParallel() => Spin("batch", () =>
        Parallel.For(0, int.MaxValue, i => GC.KeepAlive(Regex.Replace(string.Join(",", Enumerable.Range(i / 2, 200)), "1+", "x"))));

    // ---- Finalizers ----

    class Lease
    {
        ~Lease() { lock (ledger) GC.KeepAlive(this); } // cause: FinalizerWantsALock
    }

    class Spool
    {
        ~Spool() { Thread.Sleep(100000); GC.KeepAlive(this); } // cause: FinalizerIsSlow
    }

    class Ticket
    {
        ~Ticket() => isDone = true;
    }

    static void Drop(Func<object> make)
    {
        Start("maker", () => Times(500, () => make())).Join();
        GC.Collect();
    }

    public static void FinalizerWantsALock()
    {
        Monitor.Enter(ledger);
        Drop(() => new Lease());
    }

    [Returns]
    public static void AwaitsFinalizersUnderALock()
    {
        lock (ledger)
        {
            Drop(() => new Lease());
            Start("herald", () => { Settle(); Say("READY"); });
            GC.WaitForPendingFinalizers(); // cause: AwaitsFinalizersUnderALock
        }
    }

    public static void FinalizerIsSlow() => Drop(() => new Spool());
    public static void Finalizes() => Drop(() => new Ticket());
}
