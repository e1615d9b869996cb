using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Weighed
{
    /// <summary>A holder and a waiter for each kind of lock. A holder has its lock only within Inside.</summary>
    class Locks
    {
        static readonly Locks self = new Locks();
        static readonly object gate = new object();
        static readonly ReaderWriterLockSlim shelf = new ReaderWriterLockSlim();
        static readonly ReaderWriterLockSlim ledger = new ReaderWriterLockSlim();
        static readonly Mutex turnstile = new Mutex();
        static readonly Type lockType = Type.GetType("System.Threading.Lock");
        static readonly object modern = lockType == null ? null : Activator.CreateInstance(lockType);
        readonly object door = new object();
        int uses;

        static readonly List<Thread> threads = new List<Thread>();
        static readonly SemaphoreSlim holding = new SemaphoreSlim(0);
        static readonly ManualResetEventSlim over = new ManualResetEventSlim();
        static volatile bool isOver, spins;

        static class Slow
        {
            public static readonly int value;
            static Slow() { Inside(); value = 1; }
        }

        [MethodImpl(Park.NoInlining)]
        static void Inside()
        {
            holding.Release();
            while (spins && !isOver) { }
            over.Wait();
            self.uses++;
        }

        [MethodImpl(Park.NoInlining)]
        static void Nothing() { }

        static Action Method(object of, string name) => (Action)Delegate.CreateDelegate(typeof(Action), of, name);

        [MethodImpl(Park.NoInlining)]
        void Take(string kind, bool holds)
        {
            Action work = holds ? (Action)Inside : Nothing;
            switch (kind)
            {
            case "monitor":
                lock (gate) work();
                break;
            case "field":
                lock (door) work();
                break;
            case "lock":
                Method(modern, "Enter")();
                work();
                Method(modern, "Exit")();
                break;
            case "writer":
                shelf.EnterWriteLock();
                work();
                shelf.ExitWriteLock();
                break;
            case "reader":
                if (holds) ledger.EnterReadLock(); else ledger.EnterWriteLock();
                work();
                if (holds) ledger.ExitReadLock(); else ledger.ExitWriteLock();
                break;
            case "mutex":
                turnstile.WaitOne();
                work();
                turnstile.ReleaseMutex();
                break;
            case "type":
                RuntimeHelpers.RunClassConstructor(typeof(Slow).TypeHandle);
                break;
            }
            uses++;
        }

        [MethodImpl(Park.NoInlining)]
        static void Holder(string kind) { self.Take(kind, true); self.uses++; }

        [MethodImpl(Park.NoInlining)]
        static void Waiter(string kind) { self.Take(kind, false); self.uses++; }

        [MethodImpl(Park.NoInlining)]
        static void Spin(int steps) { while (steps-- > 0 && !isOver) { } }

        [MethodImpl(Park.NoInlining)]
        static void Within(int turn) { if (turn % 2 == 0) Thread.Sleep(turn % 8); else Spin(turn % 5 * 1000000); self.uses++; }

        [MethodImpl(Park.NoInlining)]
        static void Outside(int turn) { if (turn % 3 == 0) Thread.Sleep(1); else Spin(300000); self.uses++; }

        /// <summary>The lock changes hands all the time, and its last holder goes straight on to Outside.</summary>
        static void Contend(bool shares)
        {
            object own = new object();
            for (int turn = 0; !isOver; turn++)
            {
                lock (shares ? gate : own)
                    Within(turn);
                Outside(turn);
                if (turn % 64 == 0)
                    GC.Collect(0);
            }
        }

        /// <summary>The same with a mutex, whose release wakes only one of its waiters.</summary>
        static void Queue()
        {
            for (int turn = 0; !isOver; turn++)
            {
                turnstile.WaitOne();
                Within(turn);
                turnstile.ReleaseMutex();
                Outside(turn);
            }
        }

        static void Start(string name, ThreadStart body)
        {
            threads.Add(new Thread(body) { Name = name, IsBackground = true });
            threads[threads.Count - 1].Start();
        }

        [MethodImpl(Park.NoInlining)]
        static void Abandon()
        {
            var thread = new Thread(() => Monitor.Enter(gate));
            thread.Start();
            thread.Join();
        }

        public static string Do(string[] words)
        {
            if (words[0] == "release")
            {
                isOver = true;
                over.Set();
                threads.ForEach(thread => thread.Join());
                threads.Clear();
                over.Reset();
                isOver = false;
            }
            else if (words[0] == "abandon")
            {
                Abandon();
                // The thread's id is free once its object has been finalized.
                for (int i = 0; i < 2; i++)
                {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
                Start("heir", () => over.Wait());
                Start("waiter", () => Waiter("monitor"));
            }
            else if (words[0] == "queue")
            {
                for (int i = 0; i < 4; i++)
                    Start("rival", Queue);
            }
            else if (words[0] == "hold")
            {
                spins = words[1] == "running";
                foreach (string kind in words[2].Split(','))
                {
                    Start("holder", () => Holder(kind));
                    holding.Wait();
                    Start("waiter", () => Waiter(kind));
                }
            }
            else
            {
                for (int i = 0; i < 3; i++)
                    Start("rival", () => Contend(words[0] == "contend"));
            }
            return "done";
        }
    }
}
