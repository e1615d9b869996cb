using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Rewire
{
    class Traveller { public Luggage Luggage; public int Number; }
    class Luggage { public int Number; }
    /// <summary>The element of one large, pinned array, which can be asked for by its address.</summary>
    struct Beacon { public long Number; }

    /// <summary>An old holder, on a page that seldom changes.</summary>
    class Shelf { public object Item; public Tray Tray; }
    /// <summary>A young holder.</summary>
    class Tray { public object Item; }

    /// <summary>A thread that keeps one item in a thread static, and ends when it has handed it back.</summary>
    static class Courier
    {
        static readonly SemaphoreSlim taken = new SemaphoreSlim(0), recalled = new SemaphoreSlim(0);
        static Thread thread;
        static object parcel;
        [ThreadStatic] static object carried;

        public static object Exchange(object item)
        {
            if (item == null)
            {
                recalled.Release();
                thread.Join();
                return Interlocked.Exchange(ref parcel, null);
            }
            parcel = item;
            (thread = new Thread(Carry) { Name = "courier", IsBackground = true }).Start();
            taken.Wait();
            return null;
        }

        static void Carry()
        {
            carried = Interlocked.Exchange(ref parcel, null);
            taken.Release();
            recalled.Wait();
            parcel = carried;
        }
    }

    /// <summary>Survivors with one reference each, which moves between every kind of holder and root.</summary>
    static class Movers
    {
        public const int Travellers = 64;
        // A chain of each living cohort, the beacon, and the travellers.
        const int Count = Cohorts.Living + 1 + Travellers, ShelvesEach = 40;

        enum Kind { Shelf, Tray, Large, Pinned, Handle, Dependent, Static, ThreadStatic, Stack, Courier }
        struct Place { public Kind Kind; public int Shelf; }

        static readonly Shelf[] shelves = new Shelf[Count * ShelvesEach];
        static readonly GCHandle[] handles = new GCHandle[Count];
        static readonly ConditionalWeakTable<Shelf, Tray> table = new ConditionalWeakTable<Shelf, Tray>();
        static readonly Place[] places = new Place[Count], homes = new Place[Count];
        static object shared;
        [ThreadStatic] static object own;
        public static long BeaconData;

        public static IEnumerable<Action> Makers()
        {
            for (int i = 0; i < shelves.Length; i++)
            {
                int index = i;
                yield return () => shelves[index] = new Shelf();
            }
        }

        [MethodImpl(Park.NoInlining)]
        public static unsafe void Build()
        {
            for (int i = 0; i < Count; i++)
            {
                handles[i] = GCHandle.Alloc(null);
                places[i].Shelf = i * ShelvesEach;
            }
            Beacon[] beacon = Old.Pinned<Beacon>(Old.LargeLength);
            fixed (long* data = &beacon[0].Number)
                BeaconData = (long)data;
            Replace(Cohorts.Living, beacon);
            for (int i = 0; i < Travellers; i++)
                Replace(Count - 1 - i, new Traveller { Number = i, Luggage = new Luggage { Number = i } });
        }

        /// <summary>The stack is no place for a cohort, so this needs no pocket.</summary>
        public static void Replace(int mover, object item)
        {
            object none = null;
            Exchange(mover, places[mover], item, ref none);
        }

        /// <summary>The pocket is a local variable of the thread that rewires.</summary>
        public static void MoveOne(Random chance, bool mayStartThread, ref object pocket)
        {
            int mover = chance.Next(Count);
            Kind last = mayStartThread ? Kind.Courier : Kind.Stack;
            var kind = (Kind)Math.Max(0, chance.Next(-3, (int)(mover < Cohorts.Living ? Kind.ThreadStatic : last) + 1));
            bool isTaken = kind >= Kind.Static && Array.Exists(places, place => place.Kind == kind);
            Move(mover, AnyPlace(mover, isTaken ? Kind.Shelf : kind, chance), ref pocket);
        }

        /// <summary>Sends all to other shelves. Return then leaves the old pages just as they were.</summary>
        public static void Leave(Random chance, ref object pocket)
        {
            places.CopyTo(homes, 0);
            for (int mover = 0; mover < Count; mover++)
                Move(mover, AnyPlace(mover, Kind.Shelf, chance), ref pocket);
        }

        /// <summary>Only after Leave, when there is no other courier.</summary>
        public static void SendCourier(ref object pocket) =>
            Move(Count - 1, new Place { Kind = Kind.Courier, Shelf = places[Count - 1].Shelf }, ref pocket);

        public static void Return(ref object pocket)
        {
            for (int mover = 0; mover < Count; mover++)
                Move(mover, homes[mover], ref pocket);
        }

        static Place AnyPlace(int mover, Kind kind, Random chance) =>
            new Place { Kind = kind, Shelf = mover * ShelvesEach + chance.Next(ShelvesEach) };

        [MethodImpl(Park.NoInlining)]
        static void Move(int mover, Place to, ref object pocket)
        {
            Exchange(mover, to, Exchange(mover, places[mover], null, ref pocket), ref pocket);
            places[mover] = to;
        }

        static object Swap(ref object slot, object item)
        {
            object old = slot;
            slot = item;
            return old;
        }

        static object Exchange(int mover, Place place, object item, ref object pocket)
        {
            Shelf shelf = shelves[place.Shelf];
            Tray tray;
            switch (place.Kind)
            {
                case Kind.Shelf: return Swap(ref shelf.Item, item);
                case Kind.Large: return Swap(ref Old.slabs[place.Shelf % Old.Slabs][place.Shelf].Item, item);
                case Kind.Pinned: return Swap(ref Old.pegs[mover][place.Shelf % 16].Item, item);
                case Kind.Static: return Swap(ref shared, item);
                case Kind.ThreadStatic: return Swap(ref own, item);
                case Kind.Stack: return Swap(ref pocket, item);
                case Kind.Courier: return Courier.Exchange(item);
                case Kind.Handle:
                    object old = handles[mover].Target;
                    handles[mover].Target = item;
                    return old;
                case Kind.Tray:
                    tray = shelf.Tray;
                    shelf.Tray = item == null ? null : new Tray { Item = item };
                    break;
                default:
                    if (table.TryGetValue(shelf, out tray))
                        table.Remove(shelf);
                    if (item != null)
                        table.Add(shelf, new Tray { Item = item });
                    break;
            }
            return tray == null ? null : Swap(ref tray.Item, null);
        }
    }
}
