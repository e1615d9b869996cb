// Objects that no ordinary root holds. Asked "collect", it says which of them survive.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Threading;

class InStackWord { }
class Wrapped { }
class Dropped { }

class Box<T>
{
    public object Content = null;
}

unsafe class Wrappers : ComWrappers
{
    protected override ComInterfaceEntry* ComputeVtables(object obj, CreateComInterfaceFlags flags, out int count)
    {
        count = 0;
        return null;
    }

    protected override object CreateObject(IntPtr externalComObject, CreateObjectFlags flags) => null;
    protected override void ReleaseObjects(IEnumerable objects) { }
}

static unsafe class Program
{
    static readonly Dictionary<string, WeakReference> watched = new();
    static readonly Wrappers wrappers = new();
    static readonly object[] kept = new object[1];
    static long literal;

    // Its caller looks like a thread in the allocator: in native code, and yet cooperative.
    [DllImport("libc"), SuppressGCTransition]
    static extern int pause();

    static long Watch(object item)
    {
        watched[item.GetType().Name] = new WeakReference(item);
        return *(long*)Unsafe.AsPointer(ref item);
    }

    // So that no stale word of a stack holds what it makes.
    static void OnPassingThread(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void HoldAsNumber()
    {
        long* word = stackalloc long[1];
        OnPassingThread(() => *word = Watch(new InStackWord()));
        Park.Here();
        GC.KeepAlive(*word);
    }

    // A large array in boxes within boxes, each of a type of its own.
    static void Nest(int depth)
    {
        kept[0] = new byte[1 << 20];
        Type[] tags = typeof(object).Assembly.GetExportedTypes()
            .Where(type => type.IsClass && !type.IsGenericType && !type.IsAbstract).ToArray();
        foreach (Type tag in tags[..depth])
        {
            object box = Activator.CreateInstance(typeof(Box<>).MakeGenericType(tag));
            box.GetType().GetField("Content").SetValue(box, kept[0]);
            kept[0] = box;
        }
    }

    // The address of an array's first element.
    static long MakeArray(bool keep)
    {
        var array = new byte[100];
        if (keep)
            kept[0] = array;
        GCHandle pin = GCHandle.Alloc(array, GCHandleType.Pinned);
        long address = (long)pin.AddrOfPinnedObject();
        pin.Free();
        return address;
    }

    static string Answer(string request)
    {
        if (request == "live array" || request == "dead array")
        {
            long address = 0;
            OnPassingThread(() => address = MakeArray(keep: request == "live array"));
            return address.ToString();
        }
        if (request.StartsWith("nest "))
        {
            OnPassingThread(() => Nest(int.Parse(request[5..])));
            return "done";
        }
        if (request == "spin")
        {
            new Thread(() => { while (true) pause(); }) { IsBackground = true }.UnsafeStart();
            return "done";
        }
        if (request == "wrap")
            OnPassingThread(() =>
            {
                var item = new Wrapped();
                Watch(item);
                wrappers.GetOrCreateComInterfaceForObject(item, CreateComInterfaceFlags.None);
            });
        else
            GC.Collect();
        return JsonSerializer.Serialize(watched.Where(pair => pair.Value.IsAlive).Select(pair => pair.Key));
    }

    static void Main()
    {
        OnPassingThread(() => literal = Watch("a literal that only code refers to"));
        OnPassingThread(() => Watch(new Dropped()));
        Park.Start("holder", HoldAsNumber);
        Park.Ready(new { literal });
        Park.Serve(Answer);
    }
}
