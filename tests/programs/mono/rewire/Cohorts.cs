using System;
using System.Collections.Generic;

namespace Rewire
{
    class Member { public Member Next; public string Name; public int Serial, Number; }
    /// <summary>The three digits of its serial number give each cohort a type of its own.</summary>
    class Cohort<A, B, C> : Member { }
    /// <summary>The element of a cohort's large and pinned arrays.</summary>
    struct Kit<A, B, C> { public Member Head; }
    class D0 { } class D1 { } class D2 { } class D3 { } class D4 { }
    class D5 { } class D6 { } class D7 { } class D8 { } class D9 { }

    /// <summary>An old holder of a young chain, so a collection rewrites it when the chain moves.</summary>
    class Lodge { public Member Head; }

    /// <summary>Survivors of all ages. Only the newest few cohorts live; the others are known garbage.</summary>
    static class Cohorts
    {
        public const int Living = 8, Members = Chains * ChainLength, Names = Chains, Kits = 2;
        const int Chains = 40, ChainLength = 60;

        static readonly Lodge[] lodges = new Lodge[Living * Chains];
        static readonly Array[] kits = new Array[Living * Kits];
        // Live neighbours move as one, and only a short run fits in a gap. These keep the runs apart
        // through their first collection.
        static Filler spacers;
        public static int Born;

        public static IEnumerable<Action> Makers()
        {
            for (int i = 0; i < lodges.Length; i++)
            {
                int index = i;
                yield return () => lodges[index] = new Lodge();
            }
        }

        public static void DropAgedSpacers()
        {
            Filler last = null;
            for (Filler spacer = spacers; spacer != null && GC.GetGeneration(spacer) == 0; spacer = spacer.Next)
                last = spacer;
            if (last == null)
                spacers = null;
            else
                last.Next = null;
        }

        public static void Bear()
        {
            if (Born == 1000)
                throw new InvalidOperationException("There are no more types for cohorts.");
            Type[] digits = Array.ConvertAll(Born.ToString("000").ToCharArray(), digit => Type.GetType("Rewire.D" + digit));
            typeof(Cohorts).GetMethod(nameof(Fill)).MakeGenericMethod(digits).Invoke(null, null);
            Born++;
        }

        public static void Fill<A, B, C>()
        {
            int slot = Born % Living;
            var large = new Kit<A, B, C>[Old.LargeLength];
            Kit<A, B, C>[] pinned = Old.Pinned<Kit<A, B, C>>(8);
            kits[slot * Kits] = large;
            kits[slot * Kits + 1] = pinned;
            char[] name = ("cohort " + Born).ToCharArray();
            for (int chain = 0; chain < Chains; chain++)
            {
                Member head = null;
                for (int i = 0; i < ChainLength; i++)
                {
                    head = new Cohort<A, B, C> { Next = head, Serial = Born, Number = chain * ChainLength + i };
                    if (i % 4 == 0)
                        spacers = new Filler { Next = spacers };
                }
                head.Name = new string(name);
                if (chain == 0)
                    Movers.Replace(slot, head);
                else if (chain == 1)
                    large[large.Length - 1].Head = head;
                else if (chain == 2)
                    pinned[0].Head = head;
                else
                    lodges[slot * Chains + chain].Head = head;
            }
        }
    }
}
