// A little of everything that the commands read, for Mono and .NET. Nothing is deadlocked or
// corrupt, and every Parcel is alive, each through another kind of root.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

enum Colour { Red, Green }

struct Label<T>
{
    public T Text;
    public Colour Colour;
}

class Parcel
{
    public Label<string> Label = new Label<string> { Text = "fragile".ToUpper(), Colour = Colour.Green };
    public decimal? Price = 1.5m;

    public void Open() { }

    ~Parcel() { }
}

class Shelf
{
    public List<Parcel> List = new List<Parcel> { new Parcel() };
    public Dictionary<string, Parcel> Map = new Dictionary<string, Parcel> { ["one"] = new Parcel() };
    public Queue<int> Queue = new Queue<int>(new[] { 1, 2 });
    public Label<Parcel>[,] Grid = { { new Label<Parcel> { Text = new Parcel() } } };
    public object[] Large = new object[12000];
    public Action Callback = new Parcel().Open;
    public Exception Failure;
    public DateTime Date = new DateTime(2020, 1, 2);
}

static class Cache<T>
{
    public static T Value;
}

static class Program
{
    static readonly Shelf shelf = new Shelf();
    static readonly ConditionalWeakTable<Shelf, Parcel> attached = new ConditionalWeakTable<Shelf, Parcel>();
    static readonly TaskCompletionSource<int> never = new TaskCompletionSource<int>();
    static readonly ReaderWriterLockSlim slim = new ReaderWriterLockSlim();
    [ThreadStatic] static Parcel mine;

    static async Task<int> Inner(Parcel parcel) => await never.Task + parcel.GetHashCode();

    static async Task Outer() => await Task.WhenAll(Inner(new Parcel()), Inner(new Parcel()));

    [MethodImpl(Park.NoInlining)]
    static void Hold<T>(T item, Label<T> label, double weight)
    {
        mine = new Parcel();
        slim.EnterWriteLock();
        try
        {
            throw new InvalidOperationException("held");
        }
        catch (InvalidOperationException failure)
        {
            lock (shelf)
            {
                Volatile.Write(ref shelf.Failure, failure);
                Park.Here();
            }
        }
        GC.KeepAlive(item);
        GC.KeepAlive(mine);
        GC.KeepAlive(label.Text);
    }

    static void Through(Action action)
    {
        var method = new DynamicMethod("Relay", null, new[] { typeof(Action) }, typeof(Program));
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
        il.Emit(OpCodes.Nop);
        il.Emit(OpCodes.Ret);
        ((Action<Action>)method.CreateDelegate(typeof(Action<Action>)))(action);
    }

    static void Main()
    {
        Cache<Parcel>.Value = new Parcel();
        attached.Add(shelf, new Parcel());
        GCHandle.Alloc(new Parcel());
        GCHandle.Alloc(shelf, GCHandleType.Weak);
        Task pending = Outer();

        Park.Start("holder", () => Through(() => Hold(new Parcel(), new Label<Parcel>(), 2.5)));
        SpinWait.SpinUntil(() => Volatile.Read(ref shelf.Failure) != null);
        Park.Start("locker", () => { Park.Record(); lock (shelf) { } });
        Park.Start("reader", () => { Park.Record(); slim.EnterReadLock(); });
        Park.Start("waiter", () => { Park.Record(); pending.Wait(); });
        Park.Ready();
        Park.Serve();
    }
}
