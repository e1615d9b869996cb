using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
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
    static Process Run(string program) => Process.Start(new ProcessStartInfo(program)
        { UseShellExecute = false, RedirectStandardInput = true, RedirectStandardOutput = true });

    static void Await(Process child) => Start("runner", () =>
    {
        child.WaitForExit(); // cause: AwaitsAChild, AwaitsAChildThatWrites
        Console.WriteLine(child.ExitCode);
    });

    public static void AwaitsAChild() => Await(Run("cat"));
    public static void AwaitsAChildThatWrites() => Await(Run("yes"));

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

    // ---- Exit ----

    static void Poll()
    {
        Settle();
        Say("READY");
        while (true)
            Thread.Sleep(1000000); // cause: LeavesAForegroundThread
    }

    [Returns, Busy]
    public static void LeavesAForegroundThread()
    {
        Start("idler", never.Wait);
        Start("poller", Poll, isBackground: false);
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
    static void Spin(string name, ThreadStart body)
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

    public static void FinalizerIsSlow() => Drop(() => new Spool());
    public static void Finalizes() => Drop(() => new Ticket());
}
