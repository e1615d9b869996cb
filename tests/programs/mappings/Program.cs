using System;
using System.IO;
using System.Runtime.InteropServices;

namespace Mappings;

/// <summary>Has each kind of memory that a core treats in its own way, most of it never touched.</summary>
static unsafe class Program
{
    const int ReadWrite = 3, Shared = 1, Private = 2, Anonymous = 0x20;
    const long Megabyte = 1 << 20, Mark = 0x1122334455667788;

    [DllImport("libc")]
    static extern byte* mmap(void* address, long size, int protection, int flags, int fd, long offset);

    [DllImport("libc")]
    static extern int munmap(void* address, long size);

    [DllImport("libc")]
    static extern int memfd_create(string name, int flags);

    [DllImport("libc")]
    static extern int ftruncate(int fd, long size);

    static byte[] untouchedArray;
    static string secret;

    static string Marked(byte* start)
    {
        *(long*)(start + 5 * Megabyte) = Mark;
        return $"0x{(ulong)start:x}";
    }

    static int Descriptor(FileStream file) => (int)file.SafeFileHandle.DangerousGetHandle();

    static void Main()
    {
        string anonymous = Marked(mmap(null, 1024 * Megabyte, ReadWrite, Private | Anonymous, -1, 0));

        // Written through one mapping, and seen only through another.
        int memory = memfd_create("mappings", 0);
        ftruncate(memory, 64 * Megabyte);
        byte* writer = mmap(null, 64 * Megabyte, ReadWrite, Shared, memory, 0);
        Marked(writer);
        string shared = $"0x{(ulong)mmap(null, 64 * Megabyte, ReadWrite, Shared, memory, 0):x}";
        munmap(writer, 64 * Megabyte);

        using var data = new FileStream("data", FileMode.Create);
        data.SetLength(256 * Megabyte);
        string file = Marked(mmap(null, data.Length, ReadWrite, Private, Descriptor(data), 0));

        untouchedArray = new byte[32 * Megabyte];
        secret = new string('q', 100_000);
        Park.Start("handling", () =>
        {
            try
            {
                throw new InvalidOperationException("outer " + secret.Length, new FormatException("inner " + untouchedArray.Length));
            }
            catch (InvalidOperationException)
            {
                Park.Here();
            }
        });
        Park.Ready(new { anonymous, shared, file });
        Park.Serve();
    }
}
