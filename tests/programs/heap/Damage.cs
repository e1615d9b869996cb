using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Heap;

class Victim
{
    public object Reference = "intact";
    public long Number;
}

class Owner
{
    public Victim Victim;
    public int[] Numbers;
}

/// <summary>Harms the heap as native code would. No collection may follow.</summary>
static unsafe class Damage
{
    const int BufferSize = 64, Count = 20, Stride = 4;

    // Buffer, victim, array and owner, over and over. They are made in a row, and stay so.
    static object[] row;
    static int used;

    [DllImport("libc")]
    static extern void memset(void* start, int value, nuint size);

    static byte* Start(object value) => (byte*)Unsafe.As<object, nuint>(ref value);

    public static void Prepare()
    {
        row = new object[Count * Stride];
        for (int i = 0; i < row.Length; i += Stride)
        {
            row[i] = new byte[BufferSize];
            row[i + 1] = new Victim();
            row[i + 2] = new int[4];
            row[i + 3] = new Owner { Victim = (Victim)row[i + 1], Numbers = (int[])row[i + 2] };
        }
    }

    /// <summary>The next four that the collector has left side by side.</summary>
    static object[] TakeNeighbours()
    {
        while (true)
        {
            object[] four = row[(Stride * ++used)..][..Stride];
            if (Start(four[3]) - Start(four[0]) == (24 + BufferSize) + 32 + 40)
                return four;
        }
    }

    /// <summary>Sets the count by which the collector of .NET 10 says that it is moving objects.</summary>
    public static void PretendToCollect(bool on)
    {
        nint runtime = NativeLibrary.Load(RuntimeEnvironment.GetRuntimeDirectory() + "libcoreclr.so");
        int** variables = *((int****)NativeLibrary.GetExport(runtime, "g_dacTable"))[19];
        *variables[24] = on ? 1 : 0;
    }

    public static string Do(string kind)
    {
        object[] four = TakeNeighbours();
        string[] addresses = four.Select(Program.AddressOf).ToArray();
        byte* buffer = Start(four[0]) + 16;
        nint handle = 0;
        switch (kind)
        {
            case "overrun": // through the victim's header and type word
                memset(buffer, 'A', BufferSize + 16);
                break;
            case "zeros": // through the victim and the array
                memset(buffer, 0, BufferSize + 32 + 32);
                break;
            case "length":
                *(int*)(Start(four[2]) + 8) = int.MaxValue;
                break;
            case "wild":
                memset(Start(four[1]) + 8, 'B', 8);
                break;
            case "interior":
                *(byte**)(Start(four[1]) + 8) = buffer;
                break;
            case "root":
                handle = GCHandle.ToIntPtr(GCHandle.Alloc(four[0]));
                *(byte**)handle = buffer;
                break;
            case "free": // to the filler that the collector puts before each large object
                handle = GCHandle.ToIntPtr(GCHandle.Alloc(new byte[100_000]));
                *(byte**)handle -= 32;
                break;
        }
        Array.Clear(four);
        return JsonSerializer.Serialize(new
        {
            buffer = addresses[0], victim = addresses[1], array = addresses[2], owner = addresses[3],
            handle = $"0x{handle:x}",
        });
    }
}
