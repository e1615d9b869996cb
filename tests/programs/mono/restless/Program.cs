// Changes its memory as it is told. A request is the four arguments of change() in restless.c, or
// "ballast MEGABYTES" to grow the large heap, or "elders MEGABYTES" to grow gen2, or "name LENGTH"
// to start a thread whose name is pinned. Each of those three gives an address in a pinned object.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    static readonly List<byte[]> ballast = new List<byte[]>();

    [DllImport("restless")]
    static extern long change(string how, long start, long size, int number);

    static long Grow(int megabytes)
    {
        // This leaves room behind the threads' objects, so their mapping is plainly not one object.
        for (int i = 0; i < 1000; i++)
            ballast.Add(new byte[1000]);
        ballast.Clear();
        GC.Collect(2, GCCollectionMode.Forced, true, true);

        for (int i = 0; i < megabytes; i++)
        {
            ballast.Add(new byte[1 << 20]);
            for (int at = 0; at < 1 << 20; at += 4096)
                ballast[ballast.Count - 1][at] = 1;
        }
        return GCHandle.Alloc(ballast[megabytes / 2], GCHandleType.Pinned).AddrOfPinnedObject().ToInt64();
    }

    static long Age(int megabytes)
    {
        const int size = 1 << 15;
        for (int i = 0; i < (megabytes << 20) / size; i++)
        {
            ballast.Add(new byte[size]);
            for (int at = 0; at < size; at += 4096)
                ballast[ballast.Count - 1][at] = 1;
        }
        GC.Collect();
        GC.Collect();
        return GCHandle.Alloc(ballast[ballast.Count / 2], GCHandleType.Pinned).AddrOfPinnedObject().ToInt64();
    }

    static long StartNamed(int length)
    {
        string name = new string('n', length);
        long address = GCHandle.Alloc(name, GCHandleType.Pinned).AddrOfPinnedObject().ToInt64();
        new Thread(() => Thread.Sleep(Timeout.Infinite)) { Name = name, IsBackground = true }.Start();
        return address;
    }

    static long Answer(string[] words)
    {
        if (words[0] == "ballast")
            return Grow(int.Parse(words[1]));
        if (words[0] == "elders")
            return Age(int.Parse(words[1]));
        if (words[0] == "name")
            return StartNamed(int.Parse(words[1]));
        return change(words[0], long.Parse(words[1]), long.Parse(words[2]), int.Parse(words[3]));
    }

    static void Main()
    {
        Park.Ready();
        Park.Serve(request => Answer(request.Split(' ')).ToString());
    }
}
