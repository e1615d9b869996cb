using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Rewire
{
    /// <summary>
    /// rewire ELDERS SEED sweeping|background|compacting
    ///
    /// Rewires its graph under a seeded plan, among survivors whose numbers are known. The last
    /// argument is its kind of full collection. It starts quiet, and one thread makes every change,
    /// both those of the plan and those that are asked for. tests/e2e/harness/rewiring.py checks it.
    /// </summary>
    static class Program
    {
        // Busy forces young collections. Roomy leaves them to the runtime, and fills the nursery faster.
        enum Pace { Quiet, Service, Busy, Roomy }

        static readonly SemaphoreSlim asked = new SemaphoreSlim(0), answered = new SemaphoreSlim(0);
        static readonly Stopwatch clock = Stopwatch.StartNew();
        static string request, fullKind;
        static Random chance;
        static Pace pace;
        static int fullEveryMs, turnsUncollected;
        static long nextFullMs;

        static void Main(string[] arguments)
        {
            chance = new Random(int.Parse(arguments[1]));
            fullKind = arguments[2];
            new Thread(() => Run(int.Parse(arguments[0]))) { Name = "rewirer", IsBackground = true }.Start();
            answered.Wait();
            Park.Ready(
                $"{{\"beacon\": {Movers.BeaconData}, \"living\": {Cohorts.Living}, \"members\": {Cohorts.Members}, " +
                $"\"names\": {Cohorts.Names}, \"kits\": {Cohorts.Kits}, \"copies\": {Old.Copies}, " +
                $"\"sleepers\": {Awaits.Sleepers}, \"relays\": {Awaits.Relays}, \"entries\": {Gates.Entries}, " +
                "\"survivors\": {" +
                $"\"Elder\": {arguments[0]}, \"Slab[]\": {Old.Slabs}, \"Peg[]\": {Old.Pegs}, \"Beacon[]\": 1, " +
                $"\"Traveller\": {Movers.Travellers}, \"Luggage\": {Movers.Travellers}, " +
                $"\"Lower\": {Gates.Count}, \"Prize\": {Gates.Count}}}}}");
            Park.Serve(line => line == "heart" ? Heart.Take() : Ask(line));
        }

        static string Ask(string line)
        {
            request = line;
            asked.Release();
            answered.Wait();
            return request;
        }

        [MethodImpl(Park.NoInlining)]
        static void Build(int elders)
        {
            Locks.Start();
            Awaits.Start();
            Old.Build(elders, Movers.Makers().Concat(Gates.Makers()).Concat(Cohorts.Makers()).ToList(), chance);
            Movers.Build();
            Churn.Tick();
        }

        static void Run(int elders)
        {
            object pocket = null;
            Build(elders);
            Old.OpenGaps();
            answered.Release();
            while (true)
            {
                if (!asked.Wait(pace == Pace.Quiet ? Timeout.Infinite : 1))
                {
                    Turn(ref pocket);
                    continue;
                }
                foreach (string order in request.Split(new[] { ' ' }, StringSplitOptions.RemoveEmptyEntries))
                    Obey(order.Split('='), ref pocket);
                request = $"{{\"born\": {Cohorts.Born}, \"ticks\": {Churn.Ticks}, " +
                          $"\"collections\": {GC.CollectionCount(0)}, \"full\": {GC.CollectionCount(GC.MaxGeneration)}}}";
                answered.Release();
            }
        }

        [MethodImpl(Park.NoInlining)]
        static void Obey(string[] order, ref object pocket)
        {
            switch (order[0])
            {
                case "quiet": pace = Pace.Quiet; break;
                case "service": pace = Pace.Service; break;
                case "busy": pace = Pace.Busy; break;
                case "roomy": pace = Pace.Roomy; break;
                case "litter": Churn.Allocate(60000); break;
                case "full-every-ms": fullEveryMs = int.Parse(order[1]); PlanFull(); break;
                // Keeps the young cohorts young for so many turns, so that they are promoted in mid-read.
                case "delay": turnsUncollected = int.Parse(order[1]); break;
                case "bear": Cohorts.Bear(); break;
                case "age": Collect(0); break;
                case "promote": Collect(1); break;
                case "full": CollectFully(); break;
                case "leave": Movers.Leave(chance, ref pocket); break;
                case "return": Movers.Return(ref pocket); break;
                case "courier": Movers.SendCourier(ref pocket); break;
                case "locks": Locks.Advance(); break;
                case "large": Churn.AllocateBulk(chance, true); break;
                case "flip":
                    for (int i = 0; i < Gates.Count; i++)
                        Gates.Flip(i);
                    break;
                case "flip-entry":
                    for (int i = int.Parse(order[1]); i < Gates.Count; i += Gates.Entries)
                        Gates.Flip(i);
                    break;
                case "rewire":
                    for (int i = 0; i < 20; i++)
                        Rewire(ref pocket);
                    break;
                default: throw new ArgumentException(order[0]);
            }
        }

        static void Rewire(ref object pocket)
        {
            for (int i = 0; i < 4; i++)
            {
                Movers.MoveOne(chance, pace != Pace.Service, ref pocket);
                Gates.Flip(chance.Next(Gates.Count));
            }
            Awaits.Resume(chance.Next(Awaits.Relays));
            if (pace != Pace.Service)
            {
                Churn.Tick();
                Churn.AllocateBulk(chance, false);
            }
        }

        /// <summary>About a millisecond's work. A service leaves it to the runtime when to collect.</summary>
        [MethodImpl(Park.NoInlining)]
        static void Turn(ref object pocket)
        {
            Rewire(ref pocket);
            Churn.Allocate(pace == Pace.Busy ? 200 : 1000);
            if (pace == Pace.Service)
                return;
            if (chance.Next(20) == 0)
                Locks.Advance();
            if (chance.Next(50) == 0)
                Churn.AllocateBulk(chance, true);
            if (turnsUncollected > 0)
                turnsUncollected--;
            else if (pace == Pace.Busy && chance.Next(12) == 0)
                Collect(chance.Next(2));
            if (fullEveryMs > 0 && clock.ElapsedMilliseconds >= nextFullMs)
                CollectFully();
        }

        /// <summary>Only a collection that compacts puts the survivors into gaps. Mono has one young generation.</summary>
        static void Collect(int generation)
        {
            Cohorts.DropAgedSpacers();
            GC.Collect(Math.Min(generation, GC.MaxGeneration - 1), GCCollectionMode.Forced, true, true);
        }

        static void CollectFully()
        {
            bool compacts = fullKind == "compacting";
            if (compacts)
                GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
            GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, fullKind != "background", compacts);
            PlanFull();
        }

        static void PlanFull() => nextFullMs = clock.ElapsedMilliseconds + chance.Next(2 * fullEveryMs);
    }
}
