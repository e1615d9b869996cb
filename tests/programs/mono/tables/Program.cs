// Weak tables in a heap that is too deep for the first, breadth-first part of the search for them.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

class Link { public object Next; }
class InFarTable { }
class InTableInFarTable { }
class InGrownTable { }
class InOldArray { }
class InDeadTable { public object Table; }

static class Program
{
    static readonly List<KeyValuePair<string, WeakReference>> watched = new List<KeyValuePair<string, WeakReference>>();
    static readonly object[] keys = Enumerable.Range(0, 100).Select(_ => new object()).ToArray();
    static readonly ConditionalWeakTable<object, object> grown = new ConditionalWeakTable<object, object>();
    static object chain;

    static object Watch(object item)
    {
        watched.Add(new KeyValuePair<string, WeakReference>(item.GetType().Name, new WeakReference(item)));
        return item;
    }

    static void Fill(bool hasDeadCycle)
    {
        var inner = new ConditionalWeakTable<object, object>();
        inner.Add(keys[0], Watch(new InTableInFarTable()));
        var far = new ConditionalWeakTable<object, object>();
        far.Add(keys[0], Watch(new InFarTable()));
        far.Add(keys[1], inner);
        chain = far;
        for (int i = 0; i < 400000; i++)
            chain = new Link { Next = chain };

        // The array that the table outgrows still has this entry.
        grown.Add(keys[0], Watch(new InOldArray()));
        grown.Add(keys[1], Watch(new InGrownTable()));
        foreach (object key in keys.Skip(2))
            grown.Add(key, "");
        grown.Remove(keys[0]);

        if (hasDeadCycle)
        {
            var dead = new ConditionalWeakTable<object, object>();
            dead.Add(keys[0], Watch(new InDeadTable { Table = dead }));
        }
    }

    static void Main(string[] arguments)
    {
        // So that no stale word of a stack holds what it makes.
        var thread = new Thread(() => Fill(arguments[0] == "cycle"));
        thread.Start();
        thread.Join();
        Park.Ready();
        Park.Serve(_ =>
        {
            GC.Collect();
            return $"[{string.Join(", ", watched.Where(pair => pair.Value.IsAlive).Select(pair => Park.Quote(pair.Key)))}]";
        });
    }
}
