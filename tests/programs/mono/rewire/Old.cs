using System;
using System.Collections.Generic;
using System.Reflection;

namespace Rewire
{
    // These two and a member of a cohort have one size, so that they share blocks on Mono.
    class Elder { public Elder Next, Other; public long Number; }
    class Filler { public Filler Next; public long A = -1, B = -1; }

    /// <summary>The element of large arrays that live for ever.</summary>
    struct Slab { public object Item; }
    /// <summary>The element of pinned arrays that live for ever.</summary>
    struct Peg { public object Item; }
    /// <summary>The element of large and pinned arrays that come and go.</summary>
    struct Bulk { public object Item; }

    /// <summary>The old generation: survivors, with free gaps between them in every kind of space.</summary>
    static class Old
    {
        public const int Slabs = 48, Pegs = 200, Copies = 500, LargeLength = 11000;
        const int ChainLength = 100, LongestGap = 36;

        static readonly MethodInfo allocate = typeof(GC).GetMethod("AllocateArray");
        static Elder[] chains;
        static Filler fillers;
        static List<Bulk[]> bulk = new List<Bulk[]>();
        static readonly string[] copies = new string[Copies];
        public static readonly Slab[][] slabs = new Slab[Slabs][];
        public static readonly Peg[][] pegs = new Peg[Pegs][];

        static class Allocator<T>
        {
            public static readonly Func<int, bool, T[]> Allocate = allocate == null
                ? (length, pinned) => new T[length]
                : (Func<int, bool, T[]>)allocate.MakeGenericMethod(typeof(T)).CreateDelegate(typeof(Func<int, bool, T[]>));
        }

        /// <summary>An array in the pinned heap, or on Mono, which has none, an ordinary one.</summary>
        public static T[] Pinned<T>(int length) => Allocator<T>.Allocate(length, true);

        /// <summary>Runs the makers in a random order, evenly spread among the elders.</summary>
        public static void Build(int elders, List<Action> makers, Random chance)
        {
            chains = new Elder[elders / ChainLength];
            int total = makers.Count;
            for (int i = 0; i < chains.Length; i++)
            {
                Elder head = null, other = i > 0 ? chains[i - 1] : null;
                for (int j = 0; j < ChainLength; j++)
                    head = new Elder { Next = head, Other = j % 10 == 0 ? other : null, Number = j };
                chains[i] = head;
                for (int j = chance.Next(LongestGap); j > 0; j--)
                    fillers = new Filler { Next = fillers };
                while (makers.Count > (long)total * (chains.Length - 1 - i) / chains.Length)
                {
                    int chosen = chance.Next(makers.Count);
                    makers[chosen]();
                    makers.RemoveAt(chosen);
                }
            }
            for (int i = 0; i < Slabs; i++)
            {
                bulk.Add(new Bulk[LargeLength * (1 + i % 4)]);
                slabs[i] = new Slab[LargeLength];
            }
            for (int i = 0; i < Pegs; i++)
            {
                bulk.Add(Pinned<Bulk>(chance.Next(1000)));
                pegs[i] = Pinned<Peg>(16);
            }
            for (int i = 0; i < Copies; i++)
                copies[i] = new string("an old survivor".ToCharArray());
        }

        /// <summary>The gaps are too small a part of the heap for the collector to compact it.</summary>
        public static void OpenGaps()
        {
            GC.Collect(1);
            GC.Collect(1);
            // A word on a stack that Mono takes for a reference must not keep all of them.
            while (fillers != null)
            {
                Filler first = fillers;
                fillers = first.Next;
                first.Next = null;
            }
            bulk.Clear();
            GC.Collect(2, GCCollectionMode.Forced, true, false);
        }
    }
}
