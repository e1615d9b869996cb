using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Net.Sockets;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

static partial class Case
{
    // ---- The heap ----

    static event EventHandler settingsChanged;

    public static void KeepsHandlers()
    {
        Times(3000, () => settingsChanged += new Parcel().OnChange);
        settingsChanged(null, null);
    }

    public static void KeepsTimers() => Times(3000, () =>
    {
        Parcel parcel = new Parcel();
        Timer own = null;
        own = new Timer(state => parcel.Refresh(own), null, 1000000, 1000000);
    });

    static readonly CancellationTokenSource lifetime = new CancellationTokenSource();

    public static void KeepsRegistrations() => Times(3000, () => lifetime.Token.Register(new Parcel().Refresh, null));

    public static void DisposesRegistrations() =>
        Times(3000, () => lifetime.Token.Register(new Parcel().Refresh, null).Dispose());

    static readonly BlockingCollection<Parcel> outbox = new BlockingCollection<Parcel>();
    public static Task sender;

    public static void LosesAConsumer()
    {
        Times(3000, () => outbox.Add(new Parcel()));
        sender = Task.Run(() =>
        {
            outbox.Take();
            throw new IOException(); // cause: LosesAConsumer
        });
    }

    [Busy]
    public static void WorksOffABacklog()
    {
        Times(3000, () => outbox.Add(new Parcel()));
        Start("sender", () => { while (true) { outbox.Add(outbox.Take()); Thread.Sleep(5); } });
    }

    public static void Caches() => Times(5000, () => journal.Enqueue(new Parcel()));
    public static void NearsItsLimit() => Times(13500, () => journal.Enqueue(new Parcel()));

    static readonly List<byte[]> previews = new List<byte[]>();

    static void Interleave(int count, int small, Func<object> makeWaste, bool pins)
    {
        var waste = new List<object>();
        Times(count, () =>
        {
            previews.Add(new byte[small]);
            if (pins)
                GCHandle.Alloc(previews[previews.Count - 1], GCHandleType.Pinned);
            waste.Add(makeWaste());
        });
        waste.Clear();
        Times(2, GC.Collect);
    }

    public static void FragmentsLargeObjects() => Interleave(110, 86000, () => new byte[800000], pins: false);
    public static void FragmentsByPins() => Interleave(1500, 64, () => new byte[60000], pins: true);

    // ---- Native memory ----

    static IntPtr Touch(int size) => memset(malloc((IntPtr)size), 1, (IntPtr)size);

    public static void LeaksBlocks() => Times(1500, () => Touch(50000));
    public static void LeaksMappedBlocks() => Times(300, () => Touch(256 << 10));
    public static void FreesBlocks() => Times(1500, () => free(Touch(50000)));

    public static void KeepsFreedBlocks()
    {
        var blocks = new IntPtr[2400];
        for (int i = 0; i < blocks.Length; i++)
            blocks[i] = Touch(50000);
        for (int i = 0; i < blocks.Length; i++)
        {
            if (i % 100 != 99)
                free(blocks[i]);
        }
    }

    public static void EmitsAssemblies() => Emit(300);

    static void Emit(int count)
    {
        for (int i = 0; i < count; i++)
        {
            AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Proxy" + i), AssemblyBuilderAccess.Run)
                .DefineDynamicModule("Proxy" + i).DefineType("Stub").CreateType();
        }
    }

    // ---- Descriptors and threads ----

    static readonly List<FileStream> attachments = new List<FileStream>();
    static readonly List<Socket> connections = new List<Socket>();

    public static void KeepsFilesOpen()
    {
        LimitDescriptors(400);
        Times(320, () => attachments.Add(File.Create("part" + attachments.Count)));
    }

    public static void HasFilesOpen() => Times(320, () => attachments.Add(File.Create("part" + attachments.Count)));

    public static void KeepsClosedSockets() => Times(250, () =>
    {
        connections.Add(Connect());
        listener.AcceptSocket().Close();
    });

    static void AwaitReply()
    {
        never.Wait(); // cause: PilesUpThreads
        Console.WriteLine("replied");
    }

    public static void PilesUpThreads() => Times(520, () => Start("session", AwaitReply, stack: 256 << 10));

    // Some of each thing that is a finding when there is much of it.
    public static void StaysWithinBounds()
    {
        Emit(40);
        Times(60, () => Start("session", AwaitReply, stack: 256 << 10));
        Times(60, () => { connections.Add(Connect()); listener.AcceptSocket().Close(); });
        Times(300, () => settingsChanged += new Parcel().OnChange);
        Times(300, () => Touch(50000));
        Interleave(20, 86000, () => new byte[800000], pins: true);
        AppDomain.CurrentDomain.ProcessExit += (sender, arguments) => never.Wait();
        helper = Run("cat");
    }

    public static System.Diagnostics.Process helper;
}
