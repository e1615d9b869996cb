// Objects that no ordinary root holds. Asked "collect", it says which of them survive.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class StrongToggle { }
class WeakToggle { }
class InVectorRegister { }
class InInnerTable { }
class InDeadTable { public object Table; }

static class Program
{
    static readonly Dictionary<string, WeakReference> watched = new Dictionary<string, WeakReference>();
    static readonly object[] kept = new object[1];
    static readonly object key = new object();
    static readonly ConditionalWeakTable<object, object> outer = new ConditionalWeakTable<object, object>();

    [DllImport("holders")] static extern void add_toggle_ref(IntPtr handle);
    [DllImport("holders")] static extern void hide_address(IntPtr handle);
    [DllImport("holders")] static extern void spin_with_address();
    [DllImport("holders")] static extern int is_spinning();

    static object Watch(object item)
    {
        watched[item.GetType().Name] = new WeakReference(item);
        return item;
    }

    // So that no stale word of a stack holds what it makes.
    static void OnPassingThread(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    static void Lend(object item, Action<IntPtr> borrower)
    {
        GCHandle handle = GCHandle.Alloc(Watch(item));
        borrower(GCHandle.ToIntPtr(handle));
        handle.Free();
    }

    static void FillTables()
    {
        var inner = new ConditionalWeakTable<object, object>();
        inner.Add(key, Watch(new InInnerTable()));
        outer.Add(key, inner);
        var dead = new ConditionalWeakTable<object, object>();
        dead.Add(key, Watch(new InDeadTable { Table = dead }));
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
        if (request == "spin")
        {
            OnPassingThread(() => Lend(new InVectorRegister(), hide_address));
            new Thread(spin_with_address) { IsBackground = true }.Start();
            SpinWait.SpinUntil(() => is_spinning() != 0);
            return "done";
        }
        GC.Collect();
        var survivors = watched.Where(pair => pair.Value.IsAlive).Select(pair => Park.Quote(pair.Key));
        return $"[{string.Join(", ", survivors)}]";
    }

    static void Main()
    {
        // The thread that collects asks after each in turn, and so has the last one on its stack.
        OnPassingThread(() => Lend(new WeakToggle(), add_toggle_ref));
        OnPassingThread(() => Lend(new StrongToggle(), add_toggle_ref));
        OnPassingThread(FillTables);
        Park.Ready();
        Park.Serve(Answer);
    }
}
