using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

class Parcel
{
    public readonly byte[] Content = new byte[1000];
}

class Shelf
{
    public readonly List<Parcel> Parcels = new();
}

/// <summary>
/// A heap with MADV_DONTDUMP marks of both origins. With memory short, the collector marks the gaps
/// of gen2 and then fills them. On request, the program marks a key in each place that cannot move.
/// </summary>
static unsafe class Program
{
    const int Page = 4096, DontDump = 16;

    [DllImport("libc")]
    static extern int madvise(byte* start, long size, int advice);

    static readonly Shelf shelf = new();
    static readonly List<byte[]> keys = new();

    static void MakeGaps()
    {
        var parcels = new List<Parcel>();
        for (int i = 0; i < 8000; i++)
            parcels.Add(new Parcel());
        GC.Collect();
        GC.Collect();
        // Whether it sweeps or compacts, the collector must leave gaps between these.
        for (int i = 0; i < parcels.Count; i += 400)
            GCHandle.Alloc(parcels[i].Content, GCHandleType.Pinned);
        parcels.Clear();
    }

    static long Hide(byte[] key)
    {
        keys.Add(key);
        fixed (byte* start = key)
        {
            byte* page = (byte*)(((long)start + Page) & -Page);
            for (int i = 0; i < Page; i++)
                page[i] = (byte)(i * i + 7 * i + 1);
            return madvise(page, Page, DontDump) == 0 ? (long)page : 0;
        }
    }

    static byte[] Pinned(byte[] array)
    {
        GCHandle.Alloc(array, GCHandleType.Pinned);
        return array;
    }

    static void Main()
    {
        MakeGaps();
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        for (int i = 0; i < 4000; i++)
            shelf.Parcels.Add(new Parcel());
        GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
        Park.Ready();
        Park.Serve(_ => string.Join(" ", Hide(GC.AllocateArray<byte>(3 * Page, pinned: true)),
            Hide(new byte[100_000]), Hide(Pinned(new byte[3 * Page]))));
    }
}
