using System;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Sleepers
{
    class Kept
    {
    }

    /// <summary>Each argument names a thread to start, which sleeps in the kernel in its own way.</summary>
    static unsafe class Program
    {
        [DllImport("libc")] static extern int pipe(int* ends);
        [DllImport("libc")] static extern long read(int descriptor, byte* bytes, long size);
        [DllImport("libc")] static extern long write(int descriptor, byte* bytes, long size);
        [DllImport("sleeps")] static extern int sleeps_quiet_descriptor();
        [DllImport("sleeps")] static extern long sleeps_under_pushed_arguments();
        [DllImport("sleeps")] static extern void sleeps_for_ever();
        [DllImport("sleeps")] static extern void sleeps_without_rules();
        [DllImport("sleeps")] static extern long sleeps_under_alloca(long count);
        [DllImport("sleeps")] static extern long sleeps_under_alloca_in_switch(int kind, long count);
        [DllImport("sleeps")] static extern void sleeps_on_signal_stack();
        [DllImport("sleeps")] static extern long sleeps_start_ring();
        [DllImport("sleeps")] static extern int sleeps_withhold_page(IntPtr address);

        const int WriteSize = 1 << 20;
        static readonly Kept kept = new Kept();
        static readonly int[] ends = new int[2];
        static int quiet, timeouts;
        static long written;
        static object[] large;
        // Shows a core from gcore which build ran.
        public static System.Guid build;

        static void Main(string[] names)
        {
            build = typeof(Program).Module.ModuleVersionId;
            quiet = sleeps_quiet_descriptor();
            foreach (string name in names)
                Park.Start(name, () => Run(name));
            Park.Ready();
            Park.Serve(request => Answer(request).ToString());
            GC.KeepAlive(kept);
        }

        static long Answer(string request)
        {
            if (request == "move")
            {
                Console.WriteLine("moving");
                return Descend(5, Timeout.Infinite);
            }
            if (request == "withhold")
            {
                // Neither collector moves so large an array.
                large = Enumerable.Repeat<object>(kept, 100000).ToArray();
                return sleeps_withhold_page(Marshal.UnsafeAddrOfPinnedArrayElement(large, 0));
            }
            return request == "drain" ? Drain() : Volatile.Read(ref timeouts);
        }

        [MethodImpl(Park.NoInlining)]
        static void Run(string name)
        {
            if (name == "ring" && sleeps_start_ring() < 0)
                throw new NotSupportedException("io_uring is turned off");
            Park.Record();
            switch (name)
            {
                case "receive": Receive(3600 * 1000); break;
                case "impatient": Receive(1500); break;
                case "write": Write(); break;
                case "stackalloc": Read(name.Length * 10); break;
                case "pushed": sleeps_under_pushed_arguments(); break;
                case "endless": sleeps_for_ever(); break;
                case "bare": sleeps_without_rules(); break;
                case "alloca": sleeps_under_alloca(100); break;
                case "switch": sleeps_under_alloca_in_switch(2, 100); break;
                case "handler": sleeps_on_signal_stack(); break;
                case "restless": Fidget(); break;
                case "spinning": while (Volatile.Read(ref timeouts) >= 0) { } break;
            }
            Thread.Sleep(Timeout.Infinite);
        }

        [MethodImpl(Park.NoInlining)]
        static void Receive(int timeout)
        {
            var listener = new TcpListener(IPAddress.Loopback, 0);
            listener.Start();
            var socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
            socket.ReceiveTimeout = timeout;
            socket.Connect(listener.LocalEndpoint);
            for (; ; GC.KeepAlive(listener))
            {
                try
                {
                    socket.Receive(new byte[1]);
                }
                catch (SocketException)
                {
                    Interlocked.Increment(ref timeouts);
                }
            }
        }

        [MethodImpl(Park.NoInlining)]
        static void Write()
        {
            fixed (int* both = ends)
                pipe(both);
            Volatile.Write(ref written, write(ends[1], (byte*)Marshal.AllocHGlobal(WriteSize), WriteSize));
        }

        /// <summary>Reads until the write has returned, and gives what it returned.</summary>
        static long Drain()
        {
            byte* bytes = (byte*)Marshal.AllocHGlobal(WriteSize);
            for (long left = WriteSize; left > 0 && Volatile.Read(ref written) == 0;)
                left -= read(ends[0], bytes, left);
            SpinWait.SpinUntil(() => Volatile.Read(ref written) != 0);
            return written;
        }

        [MethodImpl(Park.NoInlining)]
        static long Read(int size)
        {
            byte* bytes = stackalloc byte[size];
            return read(quiet, bytes, size) + bytes[0];
        }

        /// <summary>Sleeps briefly, at one depth after another.</summary>
        [MethodImpl(Park.NoInlining)]
        static void Fidget()
        {
            for (var random = new Random(Park.gettid()); ;)
                Descend(random.Next(6), 1 + random.Next(40));
        }

        [MethodImpl(Park.NoInlining)]
        static int Descend(int depth, int milliseconds)
        {
            if (depth > 0)
                return Descend(depth - 1, milliseconds) + 1;
            Thread.Sleep(milliseconds);
            return 0;
        }
    }
}
