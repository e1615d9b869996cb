using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Rewire
{
    class Upper { public volatile Lower Gate; }
    class Lower { public volatile Prize Gate; }
    class Prize { }
    class Detour { public Detour Next; public Lower[] Lowers; public Prize[] Prizes; }

    /// <summary>
    /// Pairs of edges that are never both set: one into a Lower, from an Upper or a handle, and one
    /// from it to its Prize. Every true path to a prize takes a long detour, so a reader that mixes
    /// two instants finds the false path the shortest.
    /// </summary>
    static class Gates
    {
        public const int Count = 240;
        const int DetourLength = 6;

        public const int Entries = 4;
        enum Entry { OldUpper, YoungUpper, Handle, HandleOfYoungUpper }

        static readonly Upper[] uppers = new Upper[Count];
        static readonly GCHandle[] handles = new GCHandle[Count];
        static readonly Detour start = Lengthen(new Detour
        {
            Lowers = new Lower[Count],
            Next = Lengthen(new Detour { Prizes = new Prize[Count] }),
        });

        static Detour Lengthen(Detour end)
        {
            for (int i = 0; i < DetourLength; i++)
                end = new Detour { Next = end };
            return end;
        }

        static Detour Find(Func<Detour, bool> isSought)
        {
            Detour detour = start;
            while (!isSought(detour))
                detour = detour.Next;
            return detour;
        }

        static Lower[] Lowers => Find(detour => detour.Lowers != null).Lowers;
        static Prize[] Prizes => Find(detour => detour.Prizes != null).Prizes;

        public static IEnumerable<Action> Makers()
        {
            for (int i = 0; i < Count; i++)
            {
                int index = i;
                handles[index] = GCHandle.Alloc(null);
                yield return () => uppers[index] = new Upper();
                yield return () => Lowers[index] = new Lower();
                yield return () => Prizes[index] = new Prize();
            }
        }

        [MethodImpl(Park.NoInlining)]
        public static void Flip(int index)
        {
            Lower lower = Lowers[index];
            var entry = (Entry)(index % Entries);
            if (lower.Gate == null)
            {
                uppers[index].Gate = null;
                if (handles[index].Target is Upper)
                    ((Upper)handles[index].Target).Gate = null;
                handles[index].Target = null;
                lower.Gate = Prizes[index];
                return;
            }
            lower.Gate = null;
            if (entry == Entry.YoungUpper)
                uppers[index] = new Upper();
            if (entry == Entry.Handle)
                handles[index].Target = lower;
            else if (entry == Entry.HandleOfYoungUpper)
                handles[index].Target = new Upper { Gate = lower };
            else
                uppers[index].Gate = lower;
        }
    }
}
